#include "daemon/import/perf_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "base/error.h"
#include "daemon/import/event_layouts.h"
#include "daemon/import/record_stream.h"

namespace forerun::perf {
namespace {

constexpr std::string_view kMagic = "PERFILE2";
constexpr uint64_t kPipeHeaderSize = 16;
constexpr uint64_t kLongestPreamble = 1 << 28;
constexpr unsigned kBuildIdFeature = 2;
constexpr size_t kBuildIdBytes = 20;
constexpr uint16_t kBuildIdHasSize = 1 << 15;

// Record types that the perf tool adds to the kernel's.
constexpr uint32_t kEventAttributes = 64;
constexpr uint32_t kBuildId = 67;
constexpr uint32_t kFinishedRound = 68;

constexpr size_t kBatchSamples = 256;
// Bounds the memory that reordering takes in a file without rounds. A real round can hold a buffer
// of 512 KiB for each CPU, and perf drains them when the first is half full.
constexpr size_t kLongestRoundBytes = 64 << 20;

struct FileSection {
  uint64_t offset;
  uint64_t size;
};

struct FileHeader {
  uint64_t magic;
  uint64_t size;
  uint64_t event_size;
  FileSection events;
  FileSection data;
  FileSection unused;
  uint64_t features;  // The first 64 of them.
};

Bytes slice(Bytes bytes, FileSection section) {
  ByteReader reader(bytes, "the header");
  reader.bytes(section.offset);
  return reader.bytes(section.size);
}

std::string hex(Bytes id, size_t size) {
  return fmt::format("{:02x}", fmt::join(id.first(std::min(size, kBuildIdBytes)), ""));
}

class PerfData : public Recording {
 public:
  explicit PerfData(InputStream& input) : input_(input) {
    if (input.peek(kMagic.size()) != kMagic) {
      fail("{} is not a perf.data file; pass perf script's text with --perfscript", input.name());
    }
    guarded([this] { read_header(); });
  }

  Batch next_batch(std::vector<ProcessEvent>& events) override {
    std::vector<RecordedSample> samples;
    const size_t enough_events = events.size() + kBatchEvents;
    while (samples.size() < kBatchSamples) {
      if (events.size() == enough_events) return no_samples;
      if (ready_.empty() && records_) guarded([this] { read_round(); });
      if (ready_.empty() && !records_) break;
      if (ready_.empty()) continue;
      auto& item = ready_.front().item;
      if (auto* sample = std::get_if<RecordedSample>(&item)) {
        samples.push_back(std::move(*sample));
      } else if (samples.empty()) {
        events.push_back(std::move(std::get<ProcessEvent>(item)));
      } else {
        break;
      }
      ready_.pop_front();
    }
    if (samples.empty()) return nullptr;
    return [samples = std::move(samples)](SampleSink& sink) {
      for (const RecordedSample& sample : samples) sink.add(sample);
    };
  }

 private:
  struct Timed {
    uint64_t time;
    std::variant<RecordedSample, ProcessEvent> item;
  };

  void guarded(const std::function<void()>& step) const {
    try {
      step();
    } catch (const Error& error) {
      fail("{} is damaged near byte {}: {}", input_.name(), input_.position(), error.what());
    }
  }

  void read_header() {
    const Bytes start = as_bytes(input_.peek(sizeof(FileHeader)));
    if (ByteReader(slice(start, {8, 8}), "the header").fixed<uint64_t>() == kPipeHeaderSize) {
      input_.skip(kPipeHeaderSize);
      records_.emplace(input_, std::nullopt);
      return;
    }
    const auto header = ByteReader(start, "the header").fixed<FileHeader>();
    if (header.data.offset > kLongestPreamble || header.event_size <= sizeof(FileSection)) {
      fail("the header is not valid");
    }
    const Bytes preamble = as_bytes(input_.peek(header.data.offset));
    for (ByteReader events(slice(preamble, header.events), "the header"); !events.at_end();) {
      const Bytes attributes = events.bytes(header.event_size - sizeof(FileSection));
      layouts_.add(attributes, slice(preamble, events.fixed<FileSection>()));
    }
    input_.skip(header.data.offset);
    // perf fills in the size, and appends the features, only when it ends in good order.
    const uint64_t end = header.data.offset + header.data.size;
    records_.emplace(input_, header.data.size > 0 ? std::optional(end) : std::nullopt);
    if (header.data.size > 0) read_build_id_feature(header.features, end);
  }

  void read_build_id_feature(uint64_t features, uint64_t table) {
    if ((features >> kBuildIdFeature & 1) == 0) return;
    const size_t earlier = std::popcount(features & ((1U << kBuildIdFeature) - 1));
    const auto entry = input_.read_at(table + earlier * sizeof(FileSection), sizeof(FileSection));
    if (!entry) return;
    const auto section = ByteReader(as_bytes(*entry), "the header").fixed<FileSection>();
    const std::string stored = input_.read_at(section.offset, section.size).value_or("");
    Bytes rest = as_bytes(stored);
    while (const std::optional<Record> record = take_record(rest)) read_build_id(*record);
  }

  void read_build_id(const Record& record) {
    ByteReader reader(record.body, "a build id");
    reader.fixed<Pid>();
    const Bytes id = reader.bytes(kBuildIdBytes + 4);
    const auto [known, is_new] = build_ids_.try_emplace(std::string(reader.c_string()));
    const std::string text = hex(id, record.misc & kBuildIdHasSize ? id[kBuildIdBytes] : id.size());
    // If one path had several builds, only the mappings themselves could tell them apart.
    known->second = is_new || known->second == text ? text : "";
  }

  // Each CPU's records are in order, and in a round perf drains each CPU once. So after a round,
  // nothing older than the newest record of the round before can still come.
  void read_round() {
    uint64_t settled = newest_time_;
    for (size_t bytes = 0; bytes < kLongestRoundBytes;) {
      const std::optional<Record> record = records_->next();
      if (!record) {
        finish();
        settled = UINT64_MAX;
      }
      if (!record || record->type == kFinishedRound) break;
      read_record(*record);
      bytes += sizeof(Timed) + record->body.size();
    }
    const auto unsettled = std::ranges::stable_partition(
        pending_, [settled](const Timed& each) { return each.time <= settled; });
    ready_.assign(std::move_iterator(pending_.begin()), std::move_iterator(unsettled.begin()));
    pending_.erase(pending_.begin(), unsettled.begin());
    std::ranges::stable_sort(ready_, {}, &Timed::time);
  }

  void finish() {
    if (records_->is_cut_short()) {
      warnings.push_back(fmt::format("{} is cut short at byte {}; what came before was used",
                                     input_.name(), input_.position()));
    }
    if (lost_records_ > 0) {
      warnings.push_back(fmt::format("perf lost {} records while recording", lost_records_));
    }
    records_.reset();
  }

  void read_record(const Record& record) {
    ByteReader reader(record.body, "a record");
    if (record.type == PERF_RECORD_SAMPLE) {
      RecordedSample sample;
      const uint64_t time = layouts_.read_sample(record.body, sample);
      queue({time, std::move(sample)});
    } else if (record.type == PERF_RECORD_LOST) {
      reader.bytes(sizeof(uint64_t));
      lost_records_ += reader.fixed<uint64_t>();
    } else if (record.type == kBuildId) {
      read_build_id(record);
    } else if (record.type == kEventAttributes) {
      const Bytes size = slice(record.body, {offsetof(perf_event_attr, size), sizeof(uint32_t)});
      const Bytes attributes = reader.bytes(ByteReader(size, "an event").fixed<uint32_t>());
      layouts_.add(attributes, reader.bytes(reader.remaining()));
    } else if (std::optional<ProcessEvent> event = read_process_event(record, reader)) {
      queue({layouts_.time_of(record.body), std::move(*event)});
    }
  }

  std::optional<ProcessEvent> read_process_event(const Record& record, ByteReader& reader) const {
    if (record.type == PERF_RECORD_COMM && (record.misc & PERF_RECORD_MISC_COMM_EXEC)) {
      return ProgramReplaced{reader.fixed<Pid>()};
    }
    if (record.type == PERF_RECORD_FORK) {
      const auto child = reader.fixed<Pid>();
      const auto parent = reader.fixed<Pid>();
      if (child != parent) return Forked{parent, child};
    }
    if (record.type != PERF_RECORD_MMAP && record.type != PERF_RECORD_MMAP2) return std::nullopt;
    CodeMapped mapping{static_cast<Pid>(reader.fixed<uint64_t>()), reader.fixed<RuntimeAddress>(),
                       reader.fixed<uint64_t>(), reader.fixed<FileOffset>()};
    if (record.type == PERF_RECORD_MMAP2) {
      const Bytes identity = reader.bytes(4 + kBuildIdBytes);  // Or the device and inode.
      if (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        mapping.build_id = hex(identity.subspan(4), identity[0]);
      }
      reader.bytes(2 * sizeof(uint32_t));  // Protection and flags.
    }
    if (record.misc & PERF_RECORD_MISC_MMAP_DATA) return std::nullopt;
    mapping.path = reader.c_string();
    if (const auto listed = build_ids_.find(mapping.path);
        mapping.build_id.empty() && listed != build_ids_.end()) {
      mapping.build_id = listed->second;
    }
    return mapping;
  }

  void queue(Timed timed) {
    newest_time_ = std::max(newest_time_, timed.time);
    pending_.push_back(std::move(timed));
  }

  InputStream& input_;
  std::optional<RecordStream> records_;  // Until they end.
  EventLayouts layouts_;
  HashMap<std::string, std::string> build_ids_;  // By path.
  std::vector<Timed> pending_;
  std::deque<Timed> ready_;
  uint64_t newest_time_ = 0;
  uint64_t lost_records_ = 0;
};

}  // namespace

std::unique_ptr<Recording> open_perf_data(InputStream& input) {
  return std::make_unique<PerfData>(input);
}

}  // namespace forerun::perf
