#pragma once

#include <string>

#include "output/report/report.h"

namespace forerun {

struct TextOptions {
  size_t rows = 10;    // Of each table.
  size_t width = 100;  // Chains of callers are cut to fit.
  bool has_inlined_frames = false;
};

std::string format_report_text(const Report& report, const TextOptions& options);

}  // namespace forerun
