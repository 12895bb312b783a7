#include "tests/support/host_machine.h"

#include <algorithm>

#include "bpf/x86/interpreter.h"
#include "bpf/x86/stack_walk.h"

namespace {

// The hooks have no argument for it, as in the kernel there is only the current process.
const forerun::testing::HostTarget* current_target = nullptr;

}  // namespace

void begin_region_lookups() {}

// A HostTarget has no files to compare its code with.
int verify_code(region*, u64) { return 0; }

int describe_region(region* result, u64 address) {
  const auto found = std::ranges::find_if(current_target->regions, [&](const region& r) {
    return r.start <= address && address < r.end;
  });
  if (found == current_target->regions.end()) return 0;
  *result = *found;
  return 1;
}

bool read_target(void* bytes, u32 size, u64 address) {
  return current_target->read(bytes, size, address);
}

namespace forerun::testing {

HostMachine::HostMachine(const HostTarget& target)
    : target_(target), tables_(static_cast<code_tables*>(calloc(1, sizeof(code_tables)))) {}

std::span<const uint8_t> HostMachine::record() const {
  return {reinterpret_cast<const uint8_t*>(&machine_->sample), record_size(&header())};
}

void HostMachine::begin_sample() {
  current_target = &target_;
  machine_->sample.header = {.type = RECORD_SAMPLE};
  machine_->memory.target.regions_seen = 0;
  clear_shadow_memory(&machine_->memory);
}

trace_end HostMachine::start_trace(const thread_state& thread, uint32_t branch_limit) {
  begin_sample();
  machine_->branch_limit = branch_limit;
  return static_cast<trace_end>(::start_trace(machine_.get(), tables_.get(), &thread));
}

stack_end HostMachine::walk_stack(const thread_state& thread) {
  begin_sample();
  stack_walk walk{thread};
  start_stack_walk(&walk);
  int end = STACK_RUNNING;
  while (end == STACK_RUNNING) end = walk_frame(&walk, machine_.get(), tables_.get());
  machine_->sample.header.stack_end = end;
  return static_cast<stack_end>(end);
}

void HostMachine::add_hardware_sample(const std::vector<uint64_t>& stack,
                                      const hardware_branches& branches, size_t count) {
  begin_sample();
  sample_record& sample = machine_->sample;
  for (const uint64_t address : stack) {
    sample.locations[sample.header.frame_count++] =
        location_in(find_region(&machine_->memory.target, address), address);
  }
  append_hardware_branches(&sample, &machine_->memory.target, &branches, count);
}

trace_end HostMachine::run_uop() {
  return static_cast<trace_end>(::run_uop(machine_.get(), tables_.get()));
}

trace_end HostMachine::run_to_end() {
  int end = TRACE_RUNNING;
  while (end == TRACE_RUNNING) end = run_batch(machine_.get(), tables_.get());
  machine_->sample.header.trace_end = end;
  return static_cast<trace_end>(end);
}

}  // namespace forerun::testing
