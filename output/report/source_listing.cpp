#include "output/report/source_listing.h"

#include <algorithm>
#include <set>

namespace forerun {
namespace {

constexpr size_t kMaxContexts = 8;
constexpr uint32_t kLinesAround = 3;

HashMap<Place, uint64_t> time_by_line(const Report& report) {
  HashMap<Place, uint64_t> times;
  for (const StackRow& row : report.profile().rows) {
    std::vector<Place> places = report.names().places_in(row.key.stack);
    std::erase_if(places,
                  [&](const Place& place) { return !report.lines().contains(place.function); });
    std::ranges::sort(places);
    places.erase(std::unique(places.begin(), places.end()), places.end());  // Recursion.
    for (const Place& place : places) times[place] += row[Measure::kCpuTime];
  }
  return times;
}

// A function can include part of its body from another file.
SourceFileId main_file_of(const ContextLines& counts) {
  std::map<SourceFileId, size_t> sizes{{kNoSourceFile, 0}};
  for (const auto& [place, line] : counts.lines) sizes[place.file] += place.line != 0;
  return std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second; })->first;
}

std::set<uint32_t> lines_to_show(const SourceListing& listing, uint32_t first_line,
                                 size_t file_lines) {
  std::set<uint32_t> numbers;
  const auto show_around = [&](uint32_t line, uint32_t before) {
    numbers.insert(line);
    for (uint64_t near = line - std::min(line - 1, before);
         near <= std::min<uint64_t>(line + kLinesAround, file_lines); ++near)
      numbers.insert(near);
  };
  if (first_line > 0 && file_lines > 0) show_around(first_line, 0);
  for (const auto& [place, line] : listing.all.lines) {
    if (place.file == listing.file && place.line > 0)
      show_around(place.line, std::min(kLinesAround, place.line - first_line));
  }
  return numbers;
}

}  // namespace

std::vector<SourceListing> list_sources(const Report& report, SourceTexts* sources) {
  const CodeNames& names = report.names();
  HashMap<Place, uint64_t> times = time_by_line(report);
  const SourceText left_out{.note = "This page was made with --no-source."};
  std::vector<SourceListing> listings;
  for (const auto& [function, by_callers] : report.lines()) {
    SourceListing listing{function};
    for (const auto& [callers, counts] : by_callers) {
      listing.all.add(counts);
      listing.contexts.push_back({callers, counts});
    }
    listing.file = main_file_of(listing.all);
    if (listing.file == kNoSourceFile) continue;
    std::ranges::stable_sort(listing.contexts, std::greater(),
                             [](const auto& each) { return each.counts.instructions; });
    listing.contexts.resize(std::min(listing.contexts.size(), kMaxContexts));

    const Binary& binary = *names.module(names.function(function).module).binary;
    const SourceText& text = sources != nullptr
                                 ? sources->text_of(names.file(listing.file), binary.paths().binary)
                                 : left_out;
    listing.note = text.note;
    for (const uint32_t number :
         lines_to_show(listing, names.function(function).first_line, text.lines.size())) {
      listing.lines.push_back({number, number <= text.lines.size() ? text.lines[number - 1] : "",
                               times[{function, listing.file, number}]});
    }
    listings.push_back(std::move(listing));
  }
  return listings;
}

}  // namespace forerun
