#include "output/report/report_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/first_of.h"
#include "base/sizes.h"

namespace forerun {
namespace {

constexpr size_t kTargetsPerCall = 3;

std::string percent(double part, double whole) {
  return fmt::format("{:5.1f}%", 100 * part / whole);
}

class TextWriter {
 public:
  TextWriter(const Report& report, const TextOptions& options)
      : report_(report),
        names_(report.names()),
        options_(options),
        tree_(report.profile(), names_, Measure::kCpuTime,
              {.has_inlined_frames = options.has_inlined_frames}) {}

  std::string write() && {
    for (const Fact& fact : report_.facts)
      line("{:9} {}{}", fact.subject + ":", fact.is_warning ? "warning: " : "", fact.text);
    if (tree_.total > 0) {
      if (const auto processes = report_.processes(); processes.size() > 1)
        write_shares("Processes", processes);
      write_shares("Binaries", report_.binaries());
      write_functions();
      write_contexts();
    }
    write_indirect_calls();
    write_heap();
    return std::move(text_);
  }

 private:
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
    text_.erase(text_.find_last_not_of(' ') + 1) += '\n';
  }

  std::string name_of(FunctionId function) const { return names_.display_name(function); }
  std::string share(uint64_t cpu_ns) const { return percent(cpu_ns, tree_.total); }

  // At least two of the frames, and as many more as fit after `indent` columns.
  std::string chain(const std::vector<std::string>& frames, size_t indent) const {
    std::string text;
    for (size_t depth = 0; depth < frames.size(); ++depth) {
      if (depth > 1 && indent + text.size() + frames[depth].size() + 7 > options_.width)
        return text + " < …";
      text += (depth > 0 ? " < " : "") + frames[depth];
    }
    return text;
  }

  void write_shares(std::string_view title, const std::vector<NamedShare>& all) {
    line("\n{}", title);
    size_t width = 0;
    for (const NamedShare& each : first_of(all, options_.rows))
      width = std::max(width, each.name.size());
    for (const NamedShare& each : first_of(all, options_.rows))
      line(" {}  {:{}}  {}", share(each.cpu_ns), each.name, width, each.detail);
  }

  void write_functions() {
    std::vector<FunctionShare> functions = rank_functions(tree_, names_);
    std::erase_if(functions, [](const FunctionShare& each) { return each.self == 0; });
    const auto binary_of = [&](const FunctionShare& each) -> const std::string& {
      return names_.module(names_.function(each.function).module).name;
    };
    size_t width = std::string_view("binary").size();
    for (const FunctionShare& each : first_of(functions, options_.rows))
      width = std::max(width, binary_of(each).size());
    line("\nFunctions\n   self   total  {:{}}  function", "binary", width);
    for (const FunctionShare& each : first_of(functions, options_.rows))
      line(" {}  {}  {:{}}  {}", share(each.self), share(each.total), binary_of(each), width,
           name_of(each.function));
  }

  void write_contexts() {
    std::vector<uint32_t> leaves;
    for (uint32_t node = 1; node < tree_.nodes.size(); ++node) {
      if (tree_.nodes[node].self > 0) leaves.push_back(node);
    }
    std::ranges::stable_sort(leaves, std::greater(),
                             [&](uint32_t node) { return tree_.nodes[node].self; });
    line("\nContexts (function < caller < …)");
    for (const uint32_t leaf : first_of(leaves, options_.rows)) {
      std::vector<std::string> frames;
      for (const CallTree::Node* node : tree_.path_to(leaf))
        frames.push_back(name_of(node->function));
      line(" {}  {}", share(tree_.nodes[leaf].self), chain(frames, 9));
    }
  }

  void write_indirect_calls() {
    uint64_t total = 0;
    for (const IndirectCall& call : report_.indirect_calls()) total += call.count;
    if (total > 0) line("\nIndirect calls (share of all, then each target's share of the call)");
    for (const IndirectCall& call : first_of(report_.indirect_calls(), options_.rows)) {
      line(" {}  {} {}{}", percent(call.count, total), name_of(call.site.function),
           names_.file_and_line(call.site),
           call.holder == call.site.function ? "" : ", inlined in " + name_of(call.holder));
      for (const IndirectCall::Target& target : first_of(call.targets, kTargetsPerCall))
        line("{:9}{}  {}", "", percent(target.count, call.count),
             target.function ? name_of(*target.function) : "[another binary]");
      if (call.targets.size() > kTargetsPerCall)
        line("{:17}and {} more", "", call.targets.size() - kTargetsPerCall);
    }
  }

  void write_heap() {
    std::vector<HeapSite> sites = report_.heap_sites();
    write_heap_sites("Heap contexts", sites);
    std::erase_if(sites, [](const HeapSite& site) { return !site.is_cold; });
    write_heap_sites("Cold allocations", sites);
  }

  void write_heap_sites(std::string_view title, const std::vector<HeapSite>& sites) {
    if (!sites.empty()) line("\n{}\n  allocated   in use  context", title);
    for (const HeapSite& site : first_of(sites, options_.rows)) {
      std::vector<std::string> frames;
      frames.reserve(site.callers.size());
      for (const Place& place : site.callers) frames.push_back(name_of(place.function));
      if (!frames.empty()) frames[0].append(" ").append(names_.file_and_line(site.callers[0]));
      line("{:>11}{:>9}  {}", describe_bytes(site.allocated.bytes), describe_bytes(site.live.bytes),
           chain(frames, 22));
      line("{:22}{:.0f} object{}; {}", "", site.allocated.objects,
           site.allocated.objects < 1.5 ? "" : "s", site.verdict);
    }
  }

  const Report& report_;
  CodeNames& names_;
  TextOptions options_;
  CallTree tree_;
  std::string text_;
};

}  // namespace

std::string format_report_text(const Report& report, const TextOptions& options) {
  return TextWriter(report, options).write();
}

}  // namespace forerun
