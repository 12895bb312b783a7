// The formats that are made from one binary's allocation contexts.
#pragma once

#include "daemon/commands/export_job.h"

namespace forerun {

void export_memprof(ExportJob& job);
void export_memprof_yaml(ExportJob& job);

}  // namespace forerun
