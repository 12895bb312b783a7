#include "symbolize/dwarf/debug_info.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/input_files.h"
#include "base/parallel.h"
#include "symbolize/debug_file.h"
#include "symbolize/dwarf/split_file.h"
#include "symbolize/section_reader.h"

namespace forerun::dwarf {
namespace {

namespace fs = std::filesystem;

std::span<const ElfAddress> within(std::span<const ElfAddress> sorted, AddressSpan span) {
  return {std::ranges::lower_bound(sorted, span.begin), std::ranges::lower_bound(sorted, span.end)};
}

Sections read_sections(SectionReader& reader) {
  return {reader.read(".debug_info"),        reader.read(".debug_abbrev"),
          reader.read(".debug_str"),         reader.read(".debug_line_str"),
          reader.read(".debug_str_offsets"), reader.read(".debug_addr"),
          reader.read(".debug_ranges"),      reader.read(".debug_rnglists")};
}

// Leaves `body` without spans unless it is the function that `spans_by_name` locates.
void relocate_by_name(Scope& body, const HashMap<std::string_view, AddressSpan>& spans_by_name) {
  const auto found = spans_by_name.find(body.function.name);
  const bool matches =
      found != spans_by_name.end() && (body.spans.empty() || body.spans.front() == found->second);
  body.spans.clear();
  if (matches) body.spans.push_back(found->second);
}

// Gives a subprogram whose address starts several `sequences` the one that begins nearest after its
// declaration.
void assign_folded_lines(std::span<Subprogram> subprograms,
                         const HashMap<ElfAddress, std::vector<std::vector<LineRow>>>& sequences) {
  for (Subprogram& subprogram : subprograms) {
    const Scope& body = subprogram.scopes.front();
    const auto candidates = sequences.find(body.spans.front().begin);
    if (candidates == sequences.end() || candidates->second.size() < 2) continue;
    subprogram.folded_lines = *std::ranges::min_element(
        candidates->second, {},
        [&](const auto& rows) { return rows[0].line - body.function.line; });
  }
}

class DebugInfo {
 public:
  DebugInfo(const Binary& binary, const Query& query)
      : binary_(binary), query_(query), file_(binary.file_with(".debug_info")) {
    Sections sections = read_sections(reader_);
    if (supplement_) {
      const Sections shared = read_sections(supplement_reader_.emplace(*supplement_));
      for (const UnitHeader& header : read_unit_headers(shared.info)) {
        supplement_units_.emplace_back(shared, header);
      }
      sections.supplement_strings = shared.strings;
    }
    if (query.wants_lines) line_programs_ = reader_.read(".debug_line");
    for (const UnitHeader& header : read_unit_headers(sections.info)) {
      const Unit& unit = units_.emplace_back(sections, header);
      // A compiler gives its first abbreviation to its first unit. dwz, which merges the tables of
      // separate objects, gives it to the commonest kind of entry.
      auto& sharers = units_by_abbreviations_[header.abbreviations];
      if (sharers > 0 || unit.reader_at(header.first_entry).uleb() == 1) ++sharers;
    }
    open_package();
  }

  ~DebugInfo() { file_.evict(file_.bytes()); }

  // Some linkers let every unit that defined an inline function claim the one copy that they kept.
  // The first claim wins.
  std::vector<size_t> wanted_units() const {
    std::vector<size_t> wanted;
    std::vector<bool> is_claimed(query_.addresses ? query_.addresses->size() : 0);
    for (size_t index = 0; index < units_.size(); ++index) {
      bool is_wanted = !query_.addresses;
      for (const AddressSpan span : units_[index].spans(units_[index].root())) {
        if (!query_.addresses || !binary_.is_code(span)) continue;
        for (const ElfAddress& address : within(*query_.addresses, span)) {
          auto claimed = is_claimed[&address - query_.addresses->data()];
          is_wanted |= !claimed;
          claimed = true;
        }
      }
      if (is_wanted) wanted.push_back(index);
    }
    return wanted;
  }

  void read_unit(size_t index, const std::function<void(const UnitFunctions&)>& visit) const {
    const Unit& unit = units_[index];
    UnitFunctions result{.unit_index = index};
    std::optional<SplitFile> split_file;
    std::unique_ptr<Unit> split_unit;
    if (unit.root()[Field::kSplitName]) {
      split_unit = open_split_unit(unit, split_file);
      if (!split_unit) result.missing_split_file = unit.string(unit.root()[Field::kSplitName]);
    }
    const std::deque<Unit> no_units;
    SubprogramReader reader(split_unit ? *split_unit : unit, split_unit ? no_units : units_,
                            supplement_units_);
    std::vector<Subprogram> all = reader.list();
    if (query_.wants_definitions) {
      for (const Subprogram& each : all)
        result.definitions.push_back(each.scopes.front().function.name);
    }
    result.shares_object_file = units_by_abbreviations_.at(unit.header().abbreviations) > 1;
    result.subprograms = select(std::move(all));
    if (query_.wants_inlined_scopes) {
      for (Subprogram& subprogram : result.subprograms) reader.add_inlined_scopes(subprogram);
    }
    if (query_.wants_lines) result.lines = read_lines(unit, result.subprograms);
    if (query_.wants_files)
      result.files =
          std::make_shared<std::vector<SourceFile>>(read_source_files(line_programs_, unit));
    visit(result);
    file_.evict(unit.bytes());
  }

 private:
  void open_package() {
    const BinaryPaths& paths = binary_.paths();
    if (!paths.dwarf_package.empty()) {
      package_.emplace(paths.dwarf_package);
      return;
    }
    for (const std::string& beside : {file_.name(), paths.binary.string()}) {
      if (!package_ && is_input_file(beside + ".dwp")) package_.emplace(beside + ".dwp");
    }
  }

  std::unique_ptr<Unit> open_split_unit(const Unit& skeleton,
                                        std::optional<SplitFile>& file) const {
    if (auto unit = package_ ? package_->unit_for(skeleton) : nullptr) return unit;
    const fs::path name = skeleton.string(skeleton.root()[Field::kSplitName]);
    const fs::path build_folder = skeleton.string(skeleton.root()[Field::kFolder]);
    const fs::path binary_folder = binary_.paths().binary.parent_path();
    for (const fs::path& path :
         {build_folder / name, binary_folder / name, binary_folder / name.filename()}) {
      if (auto unit = is_input_file(path) ? file.emplace(path).unit_for(skeleton) : nullptr)
        return unit;
    }
    return nullptr;
  }

  // Subprograms of one name, such as a coroutine's pieces, share a profile and are kept together.
  std::vector<Subprogram> select(std::vector<Subprogram> subprograms) const {
    HashSet<std::string_view> wanted;
    for (Subprogram& subprogram : subprograms) {
      Scope& body = subprogram.scopes.front();
      std::erase_if(body.spans, [this](AddressSpan span) { return !binary_.is_code(span); });
      if (query_.spans_by_name != nullptr) relocate_by_name(body, *query_.spans_by_name);
      for (const AddressSpan span : body.spans) {
        if (!query_.addresses || !within(*query_.addresses, span).empty()) {
          wanted.insert(body.function.name);
        }
      }
    }
    std::erase_if(subprograms, [&](const Subprogram& subprogram) {
      const Scope& body = subprogram.scopes.front();
      return body.spans.empty() || body.function.name.empty() ||
             !wanted.contains(body.function.name);
    });
    return subprograms;
  }

  std::vector<LineRow> read_lines(const Unit& unit, std::span<Subprogram> subprograms) const {
    std::vector<AddressSpan> spans;
    for (const Subprogram& subprogram : subprograms) {
      const std::vector<AddressSpan>& own = subprogram.scopes.front().spans;
      spans.append_range(own);
    }
    std::ranges::sort(spans);
    spans.erase(std::ranges::unique(spans).begin(), spans.end());
    HashMap<ElfAddress, std::vector<std::vector<LineRow>>> shared_sequences;
    std::vector<LineRow> lines;
    const auto keep_rows_in_spans = [&](std::span<const LineRow> rows) {
      const AddressSpan covered{rows.front().address, rows.back().address};
      if (!binary_.is_code(covered)) return;
      if (std::ranges::binary_search(spans, covered) &&
          binary_.symbols().starting_in({covered.begin, covered.begin + 1}).size() > 1) {
        shared_sequences[covered.begin].emplace_back(rows.begin(), rows.end() - 1);
      }
      for (auto span = std::ranges::upper_bound(spans, covered.begin, {}, &AddressSpan::end);
           span != spans.end() && span->begin < covered.end; ++span) {
        const ElfAddress begin = std::max(span->begin, covered.begin);
        for (auto row = std::ranges::upper_bound(rows, begin, {}, &LineRow::address) - 1;
             row->address < std::min(span->end, covered.end); ++row) {
          lines.emplace_back(*row).address = std::max(row->address, begin);
        }
      }
    };
    if (const Value& program = unit.root()[Field::kLineProgram]; program && !spans.empty()) {
      for_each_line_sequence(line_programs_, program.number, keep_rows_in_spans);
    }
    std::ranges::stable_sort(lines, {}, &LineRow::address);
    assign_folded_lines(subprograms, shared_sequences);
    return lines;
  }

  const Binary& binary_;
  const Query& query_;
  const ElfFile& file_;
  SectionReader reader_{file_};
  const std::optional<ElfFile> supplement_ = open_supplement(file_);
  std::optional<SectionReader> supplement_reader_;
  std::deque<Unit> supplement_units_;
  Bytes line_programs_;
  std::deque<Unit> units_;
  HashMap<uint64_t, size_t> units_by_abbreviations_;  // An object file has one table of them.
  std::optional<SplitFile> package_;
};

}  // namespace

void read_functions(const Binary& binary, const Query& query,
                    const std::function<void(const UnitFunctions&)>& visit) {
  try {
    const DebugInfo debug_info(binary, query);
    const std::vector<size_t> wanted = debug_info.wanted_units();
    std::mutex visit_mutex;
    parallel_for(wanted.size(), query.threads, [&](size_t index) {
      debug_info.read_unit(wanted[index], [&](const UnitFunctions& functions) {
        const std::scoped_lock lock(visit_mutex);
        visit(functions);
      });
    });
  } catch (const Error& error) {
    fail("cannot read the debug info of {}: {}", binary.elf().name(), error.what());
  }
}

}  // namespace forerun::dwarf
