#pragma once

#include <string>
#include <vector>

#include "output/report/report.h"
#include "output/report/source_texts.h"

namespace forerun {

// A function's source beside its counts.
struct SourceListing {
  struct Line {
    uint32_t number = 0;
    std::string text;
    uint64_t cpu_ns = 0;  // With the line's callees, in all contexts.
  };
  struct Context {
    Callers callers;
    ContextLines counts;
  };

  FunctionId function{};
  SourceFileId file{};
  std::string note;
  std::vector<Line> lines;  // Those that ran, and a few around them.
  ContextLines all;
  std::vector<Context> contexts;  // The busiest ones, in that order.
};

// One for each function of the report that has line counts. `sources` may be null.
std::vector<SourceListing> list_sources(const Report& report, SourceTexts* sources);

}  // namespace forerun
