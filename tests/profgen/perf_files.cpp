#include "tests/profgen/perf_files.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "daemon/import/perf_data.h"
#include "daemon/import/perf_script.h"

namespace forerun::testing {
namespace {

struct Collector : perf::SampleSink {
  void add(const perf::RecordedSample& sample) override { loaded.samples.push_back(sample); }
  void note_bad_line(std::string_view, uint64_t, std::string_view) override {}

  LoadedRecording loaded;
};

LoadedRecording load(const std::filesystem::path& path, const auto& open) {
  InputStream input(path);
  const std::unique_ptr<perf::Recording> recording = open(input);
  Collector collector;
  std::vector<perf::ProcessEvent> events;
  while (const perf::Batch batch = recording->next_batch(events)) batch(collector);
  for (const perf::ProcessEvent& event : events) {
    const auto* mapping = std::get_if<perf::CodeMapped>(&event);
    if (mapping != nullptr) collector.loaded.mappings.push_back(*mapping);
  }
  return std::move(collector.loaded);
}

void write_words(ByteWriter& out, std::initializer_list<uint64_t> words) {
  for (const uint64_t word : words) out.fixed(word);
}

uint64_t pid_and_tid(perf::Pid pid) { return static_cast<uint64_t>(pid) * 0x1'0000'0001; }

void write_record(ByteWriter& out, uint32_t type, const ByteWriter& body) {
  const auto size = static_cast<uint16_t>(sizeof(perf_event_header) + body.size());
  out.fixed(perf_event_header{type, PERF_RECORD_MISC_USER, size});
  out.raw(body.data());
}

void write_sample(ByteWriter& out, const perf::RecordedSample& sample, uint64_t time) {
  ByteWriter body;
  write_words(body, {sample.stack.at(0).address.value, pid_and_tid(*sample.pid), time, 1000,
                     sample.stack.size() + 1, PERF_CONTEXT_USER});
  for (const perf::StackFrame& frame : sample.stack) body.fixed(frame.address);
  body.fixed<uint64_t>(sample.branches.size());
  for (const auto& [from, to] : sample.branches) write_words(body, {from.value, to.value, 2});
  write_record(out, PERF_RECORD_SAMPLE, body);
}

void write_mapping(ByteWriter& out, const perf::CodeMapped& mapping) {
  ByteWriter body;
  write_words(body, {pid_and_tid(mapping.pid), mapping.start.value, mapping.length,
                     mapping.offset.value, 0, 0, 0});
  body.fixed<uint32_t>(PROT_READ | PROT_EXEC);
  body.fixed<uint32_t>(MAP_PRIVATE);
  body.raw(mapping.path + std::string(8 - mapping.path.size() % 8, '\0'));
  write_words(body, {pid_and_tid(mapping.pid), 1});
  write_record(out, PERF_RECORD_MMAP2, body);
}

}  // namespace

LoadedRecording LoadedRecording::from_script(const std::filesystem::path& path) {
  return load(path, perf::open_perf_script);
}

LoadedRecording LoadedRecording::from_data(const std::filesystem::path& path) {
  return load(path, perf::open_perf_data);
}

LoadedRecording LoadedRecording::in_process(int pid, uint64_t distance) const {
  LoadedRecording moved = *this;
  for (perf::CodeMapped& mapping : moved.mappings) {
    mapping.pid = perf::Pid{pid};
    mapping.start.value += distance;
  }
  for (perf::RecordedSample& sample : moved.samples) {
    sample.pid = perf::Pid{pid};
    for (perf::StackFrame& frame : sample.stack) frame.address.value += distance;
    for (auto& branch : sample.branches) branch = {branch.from + distance, branch.to + distance};
  }
  return moved;
}

void LoadedRecording::append(const LoadedRecording& other) {
  mappings.append_range(other.mappings);
  // Alternating, as when both processes run at once.
  const std::vector<perf::RecordedSample> own = std::exchange(samples, {});
  for (size_t index = 0; index < std::max(own.size(), other.samples.size()); ++index) {
    if (index < own.size()) samples.push_back(own[index]);
    if (index < other.samples.size()) samples.push_back(other.samples[index]);
  }
}

std::string LoadedRecording::as_perf_data() const {
  ByteWriter data;
  for (uint64_t time = 1'000'000; const perf::RecordedSample& sample : samples) {
    write_sample(data, sample, time += 1000);
  }
  for (const perf::CodeMapped& mapping : mappings) write_mapping(data, mapping);

  perf_event_attr event{};
  event.size = PERF_ATTR_SIZE_VER7;  // The headers may be newer than perf.
  event.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                      PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK;
  event.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
  event.sample_id_all = 1;

  constexpr uint64_t kHeaderSize = 104;
  constexpr uint64_t kEventSize = PERF_ATTR_SIZE_VER7 + 16;
  ByteWriter file;
  file.raw("PERFILE2");
  write_words(file, {kHeaderSize, kEventSize, kHeaderSize, kEventSize, kHeaderSize + kEventSize,
                     data.size(), 0, 0, 0, 0, 0, 0});
  file.raw(std::string_view(reinterpret_cast<const char*>(&event), event.size));
  write_words(file, {0, 0});
  file.raw(data.data());
  return std::move(file).data();
}

}  // namespace forerun::testing
