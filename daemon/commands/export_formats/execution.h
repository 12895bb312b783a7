// The formats that are made from one binary's execution counts.
#pragma once

#include "daemon/commands/export_job.h"

namespace forerun {

void export_extbinary(ExportJob& job);
void export_text(ExportJob& job);
void export_bolt(ExportJob& job);
void export_counts(ExportJob& job);

}  // namespace forerun
