#include "daemon/capture/sample_decoder.h"

#include <algorithm>

namespace forerun {
namespace {

// Periods are about a million nanoseconds or events. This keeps three digits of them.
constexpr int kPeriodBitsDropped = 10;
constexpr size_t kMaxKeptSites = 100'000;  // About 3 MB.

uint64_t key_of(code_location location) { return uint64_t{location.file} << 32 | location.offset; }

}  // namespace

RawSample::RawSample(Bytes record) {
  ByteReader reader(record, "a sample record");
  header = reader.fixed<sample_header>();
  const auto locations = [&](size_t count) {
    return std::span(
        reinterpret_cast<const code_location*>(reader.bytes(count * sizeof(code_location)).data()),
        count);
  };
  frames = locations(header.frame_count);
  branch_ends = locations(2 * header.branch_count);
  kernel_frames = {reinterpret_cast<const uint64_t*>(locations(header.kernel_frame_count).data()),
                   header.kernel_frame_count};
}

std::optional<Sample> SampleDecoder::decode(const RawSample& raw, BranchRecordCounts& defects) {
  stack_.clear();
  for (const code_location frame : raw.frames) stack_.push_back(files_.resolve(frame));
  branches_.clear();
  const bool is_hardware = source_ == SOURCE_LBR;
  std::span<const code_location> ends = raw.branch_ends;
  if (is_hardware && has_repeated_entry(raw)) {
    ends = ends.first(ends.size() - 2);
    ++defects.repeated_entries;
  }
  bool is_in_thunk = false;
  for (size_t index = 0; index < ends.size(); index += 2) {
    // Hardware also records a thunk's own branches. With its entry, they stand for one branch.
    if (is_in_thunk) {
      branches_.back().to = files_.resolve(ends[index + 1]);
    } else if (!add_branch(ends[index], ends[index + 1], raw)) {
      return std::nullopt;
    }
    is_in_thunk = is_hardware && enters_thunk(ends[index], raw);
  }
  // The CPU stops recording before the interrupt arrives. If it called or returned in between, the
  // stack is not that of the newest branch.
  if (is_hardware && !ends.empty() && !stack_.empty() &&
      !runs_straight(ends.back(), stack_.front(), raw)) {
    stack_.assign(1, branches_.back().to);
    ++defects.truncated_stacks;
  }
  return Sample{stack_, branches_,
                is_hardware ? StackTime::kAfterBranches : StackTime::kBeforeBranches,
                std::max<uint64_t>(raw.header.period >> kPeriodBitsDropped, 1)};
}

// Skylake often repeats the newest entry. Only a branch that its target falls through to can really
// be taken twice in a row.
bool SampleDecoder::has_repeated_entry(const RawSample& raw) {
  if (raw.branch_ends.size() < 4) return false;
  const auto ends = raw.branch_ends.last<4>();
  return key_of(ends[0]) == key_of(ends[2]) && key_of(ends[1]) == key_of(ends[3]) &&
         !runs_straight(ends[3], files_.resolve(ends[2]), raw);
}

bool SampleDecoder::enters_thunk(code_location source, const RawSample& raw) {
  const CodeSite* site =
      files_.resolve(source).binary != kNoBinary ? site_at(source, raw) : nullptr;
  return site != nullptr && site->enters_thunk;
}

void SampleDecoder::forget_cold_sites() {
  erase_if(sites_, [this](const auto& site) {
    const CodeFile* file = files_.find(site.first >> 32);
    return file == nullptr || !file->fd();
  });
  if (sites_.size() > kMaxKeptSites) sites_.clear();
  sites_.rehash(0);
}

bool SampleDecoder::add_branch(code_location source, code_location target, const RawSample& raw) {
  Branch& branch = branches_.emplace_back(Branch{files_.resolve(source), files_.resolve(target)});
  if (branch.from.binary == kNoBinary) return true;
  const CodeSite* from = site_at(source, raw);
  if (from == nullptr) return false;
  branch.return_address = branch.from.address + from->length;
  if (from->flow == ControlFlow::kCall) branch.kind = BranchKind::kCall;
  if (from->flow == ControlFlow::kReturn) branch.kind = BranchKind::kReturn;

  // longjmp and exceptions jump into the middle of another function, where a tail call cannot.
  if (source_ != SOURCE_RUN_AHEAD || !from->is_indirect_jump || branch.to.binary == kNoBinary ||
      (branch.to.binary == branch.from.binary &&
       from->function_around(branch.from.address).contains(branch.to.address))) {
    return true;
  }
  if (const CodeSite* to = site_at(target, raw); to != nullptr && to->bytes_into_function != 0) {
    branch.kind = BranchKind::kLongJump;
    branch.landing_function = to->function_around(branch.to.address);
  }
  return true;
}

// The result is valid until the next call.
const CodeSite* SampleDecoder::site_at(code_location location, const RawSample& raw) {
  auto site = sites_.find(key_of(location));
  if (site == sites_.end()) {
    learn_sites(location, raw);
    site = sites_.find(key_of(location));
  }
  return site != sites_.end() ? &site->second : nullptr;
}

// One request to the sandbox serves all of the sample's new branches in that file.
void SampleDecoder::learn_sites(code_location needed, const RawSample& raw) {
  std::vector<uint32_t> offsets{needed.offset};
  for (size_t index = 0; index < raw.branch_ends.size(); index += 2) {
    const code_location source = raw.branch_ends[index];
    if (source.file == needed.file && !sites_.contains(key_of(source)))
      offsets.push_back(source.offset);
  }
  std::ranges::sort(offsets);
  offsets.erase(std::ranges::unique(offsets).begin(), offsets.end());
  const auto sites = files_.read(needed.file, [&](CodeReader& reader, CodeReader::File file) {
    return reader.inspect_sites(file, offsets, source_ == SOURCE_LBR);
  });
  for (size_t index = 0; sites && index < offsets.size(); ++index)
    sites_.emplace(key_of({needed.file, offsets[index]}), (*sites)[index]);
}

bool SampleDecoder::runs_straight(code_location from, CodeAddress to, const RawSample& raw) {
  const CodeAddress at = files_.resolve(from);
  if (at.binary != to.binary || at.binary == kNoBinary) return at.binary == to.binary;
  const CodeSite* site = site_at(from, raw);
  return site != nullptr && to.address - at.address <= site->straight_bytes;
}

}  // namespace forerun
