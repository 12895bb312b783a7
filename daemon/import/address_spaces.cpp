#include "daemon/import/address_spaces.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace forerun::perf {
namespace {

// By default the kernel allows a process 65,530 mappings of all kinds.
constexpr size_t kMostRegionsInProcess = 1 << 16;
constexpr size_t kMostRegions = 1 << 24;

}  // namespace

AddressSpaces::AddressSpaces(const Binary& binary, const TargetOptions& options)
    : binary_(binary), options_(options) {
  // perf records a file's real name, and libraries are usually named through a link.
  const std::filesystem::path& path = binary.paths().binary;
  names_ = {path.filename(), std::filesystem::weakly_canonical(path).filename()};
}

void AddressSpaces::apply(const ProcessEvent& event) {
  if (const auto* mapping = std::get_if<CodeMapped>(&event)) {
    map(*mapping);
  } else if (const auto* fork = std::get_if<Forked>(&event)) {
    replace(fork->child, processes_[fork->parent]);
  } else {
    replace(std::get<ProgramReplaced>(event).pid, {});
  }
  if (region_count_ > kMostRegions) {
    fail("the recorded processes have more than {} code mappings; record fewer", kMostRegions);
  }
  selected_ = nullptr;
  last_ = {};
}

bool AddressSpaces::select(std::optional<Pid> pid) {
  const auto process = pid ? processes_.find(*pid) : processes_.end();
  const Regions* regions = process != processes_.end() ? &process->second : nullptr;
  if (regions != std::exchange(selected_, regions)) last_ = {};
  return regions == nullptr || !options_.pid || pid == options_.pid;
}

bool AddressSpaces::is_binary_path(std::string_view path) const {
  if (options_.is_kernel) return path.starts_with("[kernel.kallsyms]");
  constexpr std::string_view kDeleted = " (deleted)";
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  return std::ranges::find(names_, path.substr(path.rfind('/') + 1)) != names_.end();
}

void AddressSpaces::replace(Pid pid, Regions regions) {
  Regions& own = processes_[pid];
  region_count_ += regions.size() - own.size();
  own = std::move(regions);
}

void AddressSpaces::map(const CodeMapped& mapping) {
  const RuntimeAddress end = mapping.start + std::min(mapping.length, ~mapping.start.value);
  const Region region{mapping.start, end, is_binary(mapping) ? bias_of(mapping) : std::nullopt};
  Regions& own = processes_[mapping.pid];
  const bool evicts_binary = !region.bias && holds_binary(own, region);
  region_count_ -= own.size();
  overwrite(own, region);
  region_count_ += own.size();
  if (own.size() > kMostRegionsInProcess) {
    fail("process {} has more than {} code mappings", static_cast<int>(mapping.pid),
         kMostRegionsInProcess);
  }
  if (evicts_binary && std::ranges::none_of(processes_, [&](const auto& process) {
        return holds_binary(process.second, region);
      })) {
    overwrite(anywhere_, region);
  }
  if (region.bias && (options_.is_kernel || !options_.pid || options_.pid == mapping.pid)) {
    overwrite(anywhere_, region);
  }
}

bool AddressSpaces::is_binary(const CodeMapped& mapping) {
  const std::string& own_id = binary_.elf().gnu_build_id();
  if (own_id.empty() || mapping.build_id.empty()) return is_binary_path(mapping.path);
  // perf pads or cuts ids to 20 bytes.
  if (own_id.starts_with(mapping.build_id) || mapping.build_id.starts_with(own_id)) return true;
  if (is_binary_path(mapping.path)) other_build_id_ = mapping.build_id;
  return false;
}

std::optional<uint64_t> AddressSpaces::bias_of(const CodeMapped& mapping) const {
  if (options_.is_kernel) return mapping.start.value - code_base(binary_.elf()).value;
  // Segments can share a page of the file, so the one that the mapping holds most of wins.
  std::optional<uint64_t> bias;
  uint64_t most = 0;
  for (const CodeSegment& segment : binary_.elf().code().segments) {
    const FileOffset begin = std::max(segment.offset, mapping.offset);
    const FileOffset end =
        std::min(segment.offset + segment.bytes.size(), mapping.offset + mapping.length);
    if (begin >= end || end - begin <= most) continue;
    most = end - begin;
    bias = mapping.start.value + (segment.offset - mapping.offset) - segment.address.value;
  }
  return bias;
}

bool AddressSpaces::holds_binary(const Regions& regions, const Region& within) {
  auto region = std::ranges::upper_bound(regions, within.begin, {}, &Region::end);
  while (region != regions.end() && region->begin < within.end && !region->bias) ++region;
  return region != regions.end() && region->begin < within.end;
}

void AddressSpaces::overwrite(Regions& regions, const Region& region) {
  if (region.begin == region.end) return;
  const auto first = std::ranges::upper_bound(regions, region.begin, {}, &Region::end);
  const auto last = std::ranges::lower_bound(regions, region.end, {}, &Region::begin);
  Regions pieces;
  if (first != last && first->begin < region.begin) {
    pieces.push_back({first->begin, region.begin, first->bias});
  }
  pieces.push_back(region);
  if (first != last && last[-1].end > region.end) {
    pieces.push_back({region.end, last[-1].end, last[-1].bias});
  }
  regions.insert(regions.erase(first, last), pieces.begin(), pieces.end());
}

AddressSpaces::Region AddressSpaces::region_or_gap(const Regions& regions, RuntimeAddress address,
                                                   bool& is_mapped) {
  const auto next = std::ranges::upper_bound(regions, address, {}, &Region::end);
  is_mapped = next != regions.end() && next->contains(address);
  if (is_mapped) return *next;
  return {next != regions.begin() ? next[-1].end : RuntimeAddress{0},
          next != regions.end() ? next->begin : RuntimeAddress{UINT64_MAX}};
}

// The widest region around `address` that translates alike.
AddressSpaces::Region AddressSpaces::find(RuntimeAddress address) const {
  bool is_mapped = false;
  const Regions none;
  const Region own = region_or_gap(selected_ ? *selected_ : none, address, is_mapped);
  if (is_mapped) return own;
  const Region any = region_or_gap(anywhere_, address, is_mapped);
  // Until a mapping says otherwise, the binary is where it was linked to be.
  return {std::max(own.begin, any.begin), std::min(own.end, any.end),
          has_seen_binary() ? any.bias : 0};
}

}  // namespace forerun::perf
