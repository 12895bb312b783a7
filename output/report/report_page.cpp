#include "output/report/report_page.h"

#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "base/first_of.h"
#include "base/printable.h"
#include "output/report/source_listing.h"

namespace forerun {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kPlaceholder = "REPORT_DATA";
constexpr size_t kMaxRows = 200;
constexpr size_t kMaxTargets = 8;
constexpr size_t kMaxHeapCallers = 32;

// Builds what page/page.js reads. Functions and binaries are named by their index in two tables.
class PageData {
 public:
  explicit PageData(const Report& report) : report_(report), names_(report.names()) {}

  Json build(SourceTexts* sources) {
    Json data = {{"facts", list(report_.facts, kMaxRows,
                                [](const Fact& fact) {
                                  return Json{{"subject", fact.subject},
                                              {"text", fact.text},
                                              {"isWarning", fact.is_warning}};
                                })},
                 {"binaries", shares(report_.binaries())},
                 {"processes", shares(report_.processes())},
                 {"indirectCalls", indirect_calls()},
                 {"views", Json::object()},
                 {"listings", Json::object()}};
    for (const Measure measure :
         {Measure::kCpuTime, Measure::kAllocatedBytes, Measure::kLiveBytes}) {
      if (report_.profile().total(measure) > 0)
        data["views"][kMeasureNames[index_of(measure)].type] = view(measure);
    }
    for (const SourceListing& each : list_sources(report_, sources))
      data["listings"][std::to_string(index_of(each.function))] = listing(each);
    add_heap(data);
    add_names(data);  // Last, since the steps above find new names.
    return data;
  }

 private:
  template <typename Item>
  static Json list(const std::vector<Item>& items, size_t limit, const auto& convert) {
    Json array = Json::array();
    for (const Item& item : first_of(items, limit)) array.push_back(convert(item));
    return array;
  }

  static Json shares(const std::vector<NamedShare>& all) {
    return list(all, kMaxRows, [](const NamedShare& share) {
      return Json{{"name", share.name}, {"detail", share.detail}, {"time", share.cpu_ns}};
    });
  }

  Json place(const Place& at) const {
    return {{"function", at.function}, {"line", names_.file_and_line(at)}};
  }
  Json places(const std::vector<Place>& all, size_t limit) const {
    return list(all, limit, [this](const Place& at) { return place(at); });
  }

  Json ranking(const CallTree& tree) const {
    return list(rank_functions(tree, names_), kMaxRows, [](const FunctionShare& share) {
      return Json{{"function", share.function}, {"self", share.self}, {"total", share.total}};
    });
  }

  // The tree goes by columns, which a browser parses many times faster than nested objects.
  Json view(Measure measure) {
    const StackProfile& profile = report_.profile();
    const bool has_labels = report_.processes().size() > 1;
    const CallTree tree(
        profile, names_, measure,
        {.has_inlined_frames = true, .has_units = has_labels, .has_processes = has_labels});
    std::vector<uint64_t> distances, frames, amounts;
    for (size_t index = 0; const CallTree::Node& node : tree.nodes) {
      distances.push_back(index++ - node.parent);
      frames.push_back(index_of(node.function) * 2 + node.is_inlined);
      amounts.push_back(node.self);
    }
    return {{"total", tree.total},
            {"parentDistance", distances},
            {"frame", frames},
            {"self", amounts},
            {"functions", ranking(CallTree(profile, names_, measure, {}))},
            {"functionsWithInlined",
             ranking(CallTree(profile, names_, measure, {.has_inlined_frames = true}))}};
  }

  Json indirect_calls() const {
    uint64_t total = 0;
    for (const IndirectCall& call : report_.indirect_calls()) total += call.count;
    return list(report_.indirect_calls(), kMaxRows, [&](const IndirectCall& call) {
      const Json targets = list(call.targets, kMaxTargets, [&](const IndirectCall::Target& target) {
        return Json{{"function", target.function ? Json(*target.function) : Json()},
                    {"share", static_cast<double>(target.count) / call.count}};
      });
      return Json{{"site", place(call.site)},
                  {"holder", call.holder},
                  {"share", static_cast<double>(call.count) / total},
                  {"targets", targets},
                  {"targetCount", call.targets.size()}};
    });
  }

  static Json line_counts(const ContextLines& counts, SourceFileId file) {
    Json lines = Json::object();
    for (const auto& [at, line] : counts.lines) {
      if (at.file != file) continue;
      Json branches = Json::array();
      for (const auto& [ways, branch] : line.branches)
        branches.push_back({ways.first, ways.second, branch.taken, branch.executed});
      lines[std::to_string(at.line)] = {{"count", line.count}, {"branches", std::move(branches)}};
    }
    return {{"instructions", counts.instructions}, {"lines", std::move(lines)}};
  }

  Json listing(const SourceListing& source) const {
    return {
        {"file", printable(names_.file(source.file).path)},
        {"note", source.note},
        {"lines", list(source.lines, SIZE_MAX,
                       [](const SourceListing::Line& line) {
                         return Json{line.number, line.text, line.cpu_ns};
                       })},
        {"all", line_counts(source.all, source.file)},
        {"contexts", list(source.contexts, SIZE_MAX, [&](const SourceListing::Context& context) {
           Json counts = line_counts(context.counts, source.file);
           counts["callers"] = places(context.callers, SIZE_MAX);
           return counts;
         })}};
  }

  void add_heap(Json& data) const {
    const auto convert = [this](const HeapSite& site) {
      return Json{
          {"callers", places(site.callers, kMaxHeapCallers)},
          {"allocated", site.allocated.bytes},
          {"objects", site.allocated.objects},
          {"live", site.live.bytes},
          {"lifetime", site.mean_lifetime_seconds ? Json(*site.mean_lifetime_seconds) : Json()},
          {"verdict", site.verdict}};
    };
    std::vector<HeapSite> sites = report_.heap_sites();
    data["heapSites"] = list(sites, kMaxRows, convert);
    std::erase_if(sites, [](const HeapSite& site) { return !site.is_cold; });
    data["coldSites"] = list(sites, kMaxRows, convert);
  }

  void add_names(Json& data) const {
    constexpr std::string_view kKinds[] = {"binary", "kernel", "unknown", "label"};
    Json &modules = data["modules"] = Json::array(), &functions = data["functions"] = Json::array();
    for (const Module& module : names_.modules())
      modules.push_back({{"name", module.name}, {"kind", kKinds[index_of(module.kind)]}});
    for (uint32_t index = 0; index < names_.function_count(); ++index) {
      const Function& function = names_.function(FunctionId{index});
      functions.push_back(
          {names_.display_name(FunctionId{index}), function.signature, function.module});
    }
  }

  const Report& report_;
  CodeNames& names_;
};

}  // namespace

std::string format_report_page(const Report& report, SourceTexts* sources) {
  // Without a "<", nothing in the data can end the script element that holds it.
  const std::string data =
      boost::replace_all_copy(PageData(report).build(sources).dump(), "<", "\\u003c");
  std::string page(kPageTemplate);
  return page.replace(page.find(kPlaceholder), kPlaceholder.size(), data);
}

}  // namespace forerun
