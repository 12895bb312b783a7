// What `forerun report` shows, before it becomes text or a page.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "output/heap/coldness.h"
#include "output/report/call_tree.h"
#include "output/report/indirect_calls.h"
#include "output/report/line_counts.h"

namespace forerun {

// A line about the recording's quality.
struct Fact {
  std::string subject;
  std::string text;
  bool is_warning = false;
};

struct NamedShare {
  std::string name;
  std::string detail;
  uint64_t cpu_ns = 0;
};

struct HeapSite {
  std::vector<Place> callers;  // Innermost first, without the standard library's own layers.
  HeapAmount allocated;
  HeapAmount live;
  std::optional<double> mean_lifetime_seconds;
  bool is_cold = false;
  std::string verdict;  // Why it is cold, or why not.
};

// It borrows the profile and the names.
class Report {
 public:
  Report(const StackProfile& profile, CodeNames& names) : profile_(profile), names_(names) {}

  // Adds one binary's indirect calls and, for its functions among `hot_functions`, line counts.
  void add_execution(ModuleId module, const ExecutionCounts& counts,
                     const HashSet<FunctionId>& hot_functions = {});

  const StackProfile& profile() const { return profile_; }
  CodeNames& names() const { return names_; }

  // These are sorted by falling weight.
  std::vector<NamedShare> binaries() const;
  std::vector<NamedShare> processes() const;
  std::vector<HeapSite> heap_sites() const;
  const std::vector<IndirectCall>& indirect_calls() const { return indirect_calls_; }
  const std::map<FunctionId, FunctionLines>& lines() const { return lines_; }

  // The `count` functions that take the most time, by each of three ways of counting it.
  HashSet<FunctionId> hot_functions(size_t count) const;

  std::vector<Fact> facts;
  std::chrono::duration<double> cold_lifetime = kColdLifetime;

 private:
  const StackProfile& profile_;
  CodeNames& names_;
  std::vector<IndirectCall> indirect_calls_;
  std::map<FunctionId, FunctionLines> lines_;
};

}  // namespace forerun
