// Usage: replay_branch_records BINARY PERF_SCRIPT
//
// Passes recorded branch records through the code that `record --branches lbr` runs in BPF and in
// the daemon, and prints the flat text profile. This tests that code on machines without LBR.

#include <fcntl.h>

#include <ranges>

#include "base/tell.h"
#include "daemon/capture/sample_decoder.h"
#include "daemon/import/perf_script.h"
#include "output/sample_profile.h"
#include "tests/support/host_machine.h"
#include "unwind/backward_unwinder.h"

namespace forerun::testing {
namespace {

constexpr uint32_t kFile = 1;

class Replay : public perf::SampleSink {
 public:
  explicit Replay(const std::filesystem::path& binary) : name_(binary.filename()) {
    files_.add(kFile, FileDescriptor(open(binary.c_str(), O_RDONLY | O_CLOEXEC)), binary);
    // Until the recording says otherwise, the binary is where it was linked to be.
    for (const SegmentPlace& segment : files_.find(kFile)->summary().segments)
      map({segment.address.value}, segment.size, segment.offset);
  }

  void follow(const perf::ProcessEvent& event) {
    const auto* mapped = std::get_if<perf::CodeMapped>(&event);
    if (mapped != nullptr && std::filesystem::path(mapped->path).filename() == name_)
      map(mapped->start, mapped->length, mapped->offset);
  }

  void add(const perf::RecordedSample& recorded) override {
    std::vector<uint64_t> stack;
    stack.reserve(recorded.stack.size());
    for (const perf::StackFrame& frame : recorded.stack) stack.push_back(frame.address.value);
    hardware_branches hardware{};
    size_t count = 0;
    for (const auto& [from, to] : recorded.branches | std::views::take(MAX_HARDWARE_BRANCHES))
      hardware.entries[count++] = {from.value, to.value};
    machine_.add_hardware_sample(stack, hardware, count);
    Sample sample = decoder_.decode(RawSample(machine_.record()), defects_).value();
    sample.weight = recorded.weight;
    unwinder_.add(sample);
  }

  void note_bad_line(std::string_view /*problem*/, uint64_t /*line*/,
                     std::string_view /*text*/) override {}

  const ExecutionCounts& counts() const { return counts_; }

 private:
  void map(RuntimeAddress start, uint64_t length, FileOffset offset) {
    target_.regions.insert(
        target_.regions.begin(),
        {start.value, start.value + length, start.value - offset.value, kFile, ACCESS_EXECUTE});
  }

  std::string name_;
  HostTarget target_;
  HostMachine machine_{target_};
  CodeFiles files_;
  SampleDecoder decoder_{files_, SOURCE_LBR};
  BranchRecordCounts defects_;
  ExecutionCounts counts_;
  BackwardUnwinder unwinder_{
      {.counts_of = [this](BinaryId) -> ExecutionCounts& { return counts_; }}};
};

std::string replay_profile(const std::filesystem::path& binary,
                           const std::filesystem::path& script) {
  Replay replay(binary);
  InputStream input(script);
  const auto recording = perf::open_perf_script(input);
  std::vector<perf::ProcessEvent> events;
  while (const perf::Batch batch = recording->next_batch(events)) {
    for (const perf::ProcessEvent& event : std::exchange(events, {})) replay.follow(event);
    batch(replay);
  }
  return make_sample_profile(
             Binary({binary}), replay.counts(),
             {.ignores_stacks = true, .smooths_counts = false, .encoding = {ProfileFormat::kText}})
      .bytes;
}

}  // namespace
}  // namespace forerun::testing

int main(int argc, char** argv) try {
  if (argc != 3) forerun::fail("usage: replay_branch_records BINARY PERF_SCRIPT");
  fmt::print("{}", forerun::testing::replay_profile(argv[1], argv[2]));
} catch (const std::exception& error) {
  forerun::tell("{}\n", error.what());
  return 1;
}
