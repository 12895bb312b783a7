#pragma once

#include <string>

#include "output/report/report.h"
#include "output/report/source_texts.h"

namespace forerun {

// One HTML file that needs nothing else. With null `sources`, it has line numbers but no code.
std::string format_report_page(const Report& report, SourceTexts* sources);

// The page, with a placeholder for its data. The build makes it from page/.
extern const std::string_view kPageTemplate;

}  // namespace forerun
