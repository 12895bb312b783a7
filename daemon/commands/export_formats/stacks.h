// The formats that show time and memory as sampled, for other viewers.
#pragma once

#include "daemon/commands/export_job.h"

namespace forerun {

void export_pprof(ExportJob& job);
void export_folded(ExportJob& job);

}  // namespace forerun
