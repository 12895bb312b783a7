// The BPF program's interpreter and stack walk, compiled for the host.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/handle.h"
#include "bpf/code_tables.h"
#include "bpf/hardware_branches.h"
#include "bpf/x86/machine.h"

namespace forerun::testing {

// What the kernel would answer.
struct HostTarget {
  std::vector<region> regions;
  std::function<bool(void* bytes, size_t size, uint64_t address)> read;
};

class HostMachine {
 public:
  explicit HostMachine(const HostTarget& target);

  machine& state() { return *machine_; }
  code_tables& tables() { return *tables_; }
  const sample_header& header() const { return machine_->sample.header; }
  // As the ring buffer would deliver it.
  std::span<const uint8_t> record() const;

  // Each of these begins a new sample.
  trace_end start_trace(const thread_state& thread, uint32_t branch_limit = MAX_BRANCHES);
  stack_end walk_stack(const thread_state& thread);
  void add_hardware_sample(const std::vector<uint64_t>& stack, const hardware_branches& branches,
                           size_t count);

  trace_end run_uop();
  trace_end run_to_end();

 private:
  void begin_sample();

  const HostTarget& target_;
  std::unique_ptr<machine> machine_ = std::make_unique<machine>();
  Handle<code_tables, free> tables_;
};

}  // namespace forerun::testing
