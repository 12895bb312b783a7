#include "daemon/import/event_layouts.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"

namespace forerun::perf {
namespace {

constexpr std::string_view kRecord = "a record";
constexpr size_t kWord = sizeof(uint64_t);

// The size of those one-word `fields` that are present.
size_t size_of(uint64_t present, uint64_t fields) {
  return kWord * std::popcount(present & fields);
}

uint64_t word_at(Bytes body, size_t offset) {
  ByteReader reader(body, kRecord);
  reader.bytes(offset);
  return reader.fixed<uint64_t>();
}

uint64_t read_length(ByteReader& reader, size_t element_size) {
  const auto length = reader.fixed<uint64_t>();
  if (length > reader.remaining() / element_size) reader.fail_at("is cut short");
  return length;
}

void skip_counter_values(ByteReader& reader, uint64_t format) {
  const size_t value_size = kWord + size_of(format, PERF_FORMAT_ID | PERF_FORMAT_LOST);
  const uint64_t values = format & PERF_FORMAT_GROUP ? read_length(reader, value_size) : 1;
  reader.bytes(values * value_size +
               size_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

void read_stack(ByteReader& reader, RecordedSample& sample) {
  uint64_t left = read_length(reader, kWord);
  for (sample.stack.reserve(left); left > 0; --left) {
    const auto address = reader.fixed<RuntimeAddress>();
    if (address.value < PERF_CONTEXT_MAX) sample.stack.push_back({address});  // Else a marker.
  }
}

void read_branches(ByteReader& reader, const perf_event_attr& event, RecordedSample& sample) {
  uint64_t left = read_length(reader, sizeof(perf_branch_entry));
  if (event.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) reader.bytes(kWord);
  // Filtered records, such as calls only, leave out branches and so imply no ranges.
  if ((event.branch_sample_type & PERF_SAMPLE_BRANCH_ANY) == 0) return;
  for (sample.branches.reserve(left); left > 0; --left) {
    const auto entry = reader.fixed<perf_branch_entry>();
    sample.branches.push_back({{entry.from}, {entry.to}});
  }
}

}  // namespace

void EventLayouts::add(Bytes attributes, Bytes ids) {
  for (ByteReader reader(ids, "an event's list of ids"); !reader.at_end();) {
    by_id_[reader.fixed<uint64_t>()] = events_.size();
  }
  std::memcpy(&events_.emplace_back(), attributes.data(),
              std::min(attributes.size(), sizeof(perf_event_attr)));
}

uint64_t EventLayouts::read_sample(Bytes body, RecordedSample& sample) const {
  constexpr uint64_t kBeforeId =
      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
  const uint64_t common = first().sample_type;
  const perf_event_attr& event =
      by_id(body, common & PERF_SAMPLE_IDENTIFIER ? 0 : size_of(common, kBeforeId));
  const uint64_t fields = event.sample_type;

  ByteReader reader(body, kRecord);
  reader.bytes(size_of(fields, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
  if (fields & PERF_SAMPLE_TID) sample.pid = static_cast<Pid>(reader.fixed<uint64_t>());
  const uint64_t time = fields & PERF_SAMPLE_TIME ? reader.fixed<uint64_t>() : 0;
  reader.bytes(size_of(fields, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                   PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD));
  if (fields & PERF_SAMPLE_READ) skip_counter_values(reader, event.read_format);
  if (fields & PERF_SAMPLE_CALLCHAIN) read_stack(reader, sample);
  // --call-graph dwarf saves raw stack memory instead, and this chain holds only the kernel.
  if (event.exclude_callchain_user) sample.stack.clear();
  if (fields & PERF_SAMPLE_RAW) reader.bytes(reader.fixed<uint32_t>());
  if (fields & PERF_SAMPLE_BRANCH_STACK) read_branches(reader, event, sample);
  return time;
}

// These records end with the thread, time, id, stream, CPU and identifier, as far as present.
uint64_t EventLayouts::time_of(Bytes body) const {
  if (!first().sample_id_all) return 0;
  constexpr uint64_t kAfterId = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
  const uint64_t common = first().sample_type;
  const size_t after_id = common & PERF_SAMPLE_IDENTIFIER ? 0 : size_of(common, kAfterId);
  const uint64_t fields = by_id(body, body.size() - after_id - kWord).sample_type;
  if ((fields & PERF_SAMPLE_TIME) == 0) return 0;
  const size_t after_time = size_of(fields, PERF_SAMPLE_ID | kAfterId | PERF_SAMPLE_IDENTIFIER);
  return word_at(body, body.size() - after_time - kWord);
}

const perf_event_attr& EventLayouts::first() const {
  if (events_.empty()) fail("a record comes before the description of its event");
  return events_.front();
}

// perf makes all events of a recording agree on where the id is. Records that it made up have id 0.
const perf_event_attr& EventLayouts::by_id(Bytes body, size_t offset) const {
  if (events_.size() == 1 ||
      (first().sample_type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) == 0) {
    return first();
  }
  const auto found = by_id_.find(word_at(body, offset));
  return found != by_id_.end() ? events_[found->second] : first();
}

}  // namespace forerun::perf
