// Replays the defects of hardware branch records through the BPF code and the decoder.

#include <gmock/gmock.h>
#include <linux/perf_event.h>

#include <cstring>
#include <sstream>

#include "daemon/capture/branch_record_check.h"
#include "daemon/capture/sample_decoder.h"
#include "tests/support/host_machine.h"
#include "tests/support/shell.h"
#include "unwind/backward_unwinder.h"

namespace forerun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;

constexpr char kBranchingAssembly[] = R"(
  .globl _start
  _start: nop
  call_site: call callee
  returned: nop
  back_edge: jmp _start
  callee: nop
  skip: jz loop
  nop
  loop: dec %ecx
  loop_edge: jnz loop
  callee_return: ret
  thunk_call_site: call thunk
  thunk_returned: nop
  thunk: call trampoline
  capture: pause
  lfence
  jmp capture
  trampoline: mov %r11, (%rsp)
  thunk_return: ret
)";

class BranchRecords : public ::testing::Test, public Workspace {
 protected:
  struct Entry {
    std::string from, to;
    unsigned speculation = PERF_BR_SPEC_NA;
  };

  void SetUp() override {
    constexpr uint32_t kFile = 1;
    write("app.s", kBranchingAssembly);
    std::istringstream symbols(check("clang-22 -nostdlib -static app.s -o app && nm app"));
    for (std::string address, kind, name; symbols >> address >> kind >> name;) {
      addresses_[name] = std::stoull(address, nullptr, 16);
      if (kind == "t" || kind == "T") labels_[addresses_[name]] = name;
    }
    files_.add(kFile, open_for_reading(path("app")), path("app"));
    for (const SegmentPlace& segment : files_.find(kFile)->summary().segments) {
      const uint64_t start = segment.address.value;
      target_.regions.push_back(
          {start, start + segment.size, start - segment.offset.value, kFile, ACCESS_EXECUTE});
    }
  }

  // `entries` are newest first. Returns the decoded branches, oldest first.
  std::vector<std::string> replay(const std::vector<std::string>& stack,
                                  const std::vector<Entry>& entries) {
    std::vector<uint64_t> frames;
    frames.reserve(stack.size());
    for (const std::string& label : stack) frames.push_back(addresses_.at(label));
    hardware_branches hardware{};
    for (size_t index = 0; index < entries.size(); ++index) {
      perf_branch_entry entry{addresses_.at(entries[index].from), addresses_.at(entries[index].to)};
      entry.spec = entries[index].speculation;
      std::memcpy(&hardware.entries[index], &entry, sizeof entry);
    }
    machine_.add_hardware_sample(frames, hardware, entries.size());
    RawSample raw(machine_.record());
    raw.header.flags = SAMPLE_ON_BRANCH_EVENT;
    statistics.add(raw.header);
    const Sample sample = decoder_.decode(raw, statistics.branch_records).value();
    statistics.impossible_ranges += unwinder_.add(sample);
    stack_depth = sample.stack.size();
    std::vector<std::string> branches;
    for (const Branch& branch : sample.branches)
      branches.push_back(labels_[branch.from.address.value] + ">" +
                         labels_[branch.to.address.value]);
    return branches;
  }

  std::optional<std::string> find_defect_in_repetitions(const std::vector<std::string>& stack,
                                                        const std::vector<Entry>& entries) {
    statistics = {};
    while (!can_check_branch_records(statistics)) replay(stack, entries);
    return find_branch_record_defect(statistics);
  }

  Statistics statistics;
  size_t stack_depth = 0;

 private:
  std::map<std::string, uint64_t> addresses_;
  std::map<uint64_t, std::string> labels_;
  HostTarget target_;
  HostMachine machine_{target_};
  CodeFiles files_;
  SampleDecoder decoder_{files_, SOURCE_LBR};
  ExecutionCounts counts_;
  BackwardUnwinder unwinder_{
      {.counts_of = [this](BinaryId) -> ExecutionCounts& { return counts_; }}};
};

TEST_F(BranchRecords, ARepeatedNewestEntryIsDroppedAndCounted) {
  EXPECT_THAT(
      replay({"loop", "returned"}, {{"skip", "loop"}, {"skip", "loop"}, {"call_site", "callee"}}),
      ElementsAre("call_site>callee", "skip>loop"));
  // Backward, but a call lies between its target and its source.
  EXPECT_THAT(replay({"_start"}, {{"back_edge", "_start"}, {"back_edge", "_start"}}),
              ElementsAre("back_edge>_start"));
  EXPECT_EQ(statistics.branch_records.repeated_entries, 2);
  EXPECT_EQ(statistics.impossible_ranges, 0);
}

TEST_F(BranchRecords, ALoopOfOneBranchIsNoRepetition) {
  EXPECT_THAT(replay({"loop", "returned"}, {{"loop_edge", "loop"}, {"loop_edge", "loop"}}),
              ElementsAre("loop_edge>loop", "loop_edge>loop"));
  EXPECT_EQ(statistics.branch_records.repeated_entries, 0);
}

TEST_F(BranchRecords, WrongPathEntriesAreDropped) {
  EXPECT_THAT(
      replay({"loop", "returned"}, {{"callee_return", "returned", PERF_BR_SPEC_WRONG_PATH},
                                    {"skip", "loop", PERF_BR_SPEC_CORRECT_PATH},
                                    {"back_edge", "_start", PERF_BR_SPEC_WRONG_PATH},
                                    {"call_site", "callee", PERF_BR_NON_SPEC_CORRECT_PATH}}),
      ElementsAre("call_site>callee", "skip>loop"));
  EXPECT_EQ(stack_depth, 2);
  EXPECT_EQ(statistics.impossible_ranges, 0);
}

TEST_F(BranchRecords, TheBranchesOfARetpolineAreOneCall) {
  EXPECT_THAT(
      replay({"callee", "thunk_returned"},
             {{"thunk_return", "callee"}, {"thunk", "trampoline"}, {"thunk_call_site", "thunk"}}),
      ElementsAre("thunk_call_site>callee"));
  EXPECT_EQ(stack_depth, 2);
}

TEST_F(BranchRecords, AStackTakenAfterAnotherBranchIsTruncatedAndCounted) {
  replay({"callee_return", "returned"}, {{"skip", "loop"}});
  EXPECT_EQ(stack_depth, 2);
  replay({"callee", "returned"}, {{"back_edge", "_start"}});
  EXPECT_EQ(stack_depth, 1);
  EXPECT_EQ(Statistics::from_counters(statistics.counters()).branch_records.truncated_stacks, 1);
}

TEST_F(BranchRecords, TheFirstSamplesShowEachDefect) {
  EXPECT_EQ(
      find_defect_in_repetitions({"loop", "returned"}, {{"skip", "loop"}, {"call_site", "callee"}}),
      std::nullopt);
  EXPECT_THAT(find_defect_in_repetitions({"loop"}, {}), Optional(HasSubstr("have no branch")));
  EXPECT_THAT(find_defect_in_repetitions({"callee", "returned"}, {{"back_edge", "_start"}}),
              Optional(HasSubstr("skid")));
  EXPECT_THAT(find_defect_in_repetitions({"callee", "returned"},
                                         {{"call_site", "callee"}, {"skip", "loop"}}),
              Optional(HasSubstr("cannot follow")));
}

}  // namespace
}  // namespace forerun::testing
