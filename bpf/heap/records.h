// What heap profiling's BPF code and the daemon tell each other.
#pragma once

#include "bpf/records.h"

// They share the sampler's ring buffer, which keeps allocations, accesses and frees in order.
enum heap_record_type { RECORD_ALLOCATION = 16, RECORD_FREE, RECORD_ACCESSES };

struct heap_header {
  u32 type;
  u32 pid;
  u64 time_ns;
  u64 space;        // The kernel's id for an address space: new after fork and exec, never reused.
  u64 stack_start;  // The same after fork, and visible in /proc/PID/stat.
  u64 start_ns;     // Of the process.
};

// A word of a stack that may be a return address or a saved frame pointer.
#define IN_STACK 0xffffffff
struct stack_word {
  u32 position;  // In bytes above the stack pointer of the last frame that was walked.
  struct code_location value;  // If its file is IN_STACK, its offset is such a position.
};

#define CGROUP_LEVELS 12

struct allocation_header {
  struct heap_header heap;
  u64 address;
  u64 size;
  u64 weighted_bytes;
  u64 cgroups[CGROUP_LEVELS];  // From the root down to the thread's own, then zeros.
  u32 attachment;              // Zero from a sampler's probe.
  u32 executable;
  // If the walk lacked a table, the daemon finishes it from the words that follow the frames.
  struct code_location frame_pointer;
  u16 frame_count;
  u16 word_count;  // The frames included.
  u8 stack_end;
  u8 is_operator_new;
};

#define MAX_STACK_WORDS 2048
struct allocation_record {
  struct allocation_header header;
  struct stack_word words[MAX_STACK_WORDS];  // Frames are return addresses, innermost first.
};

struct free_record {
  struct heap_header heap;
  u64 address;
};

// Allocators align to a quarter of a cache line, so neighbours in one line are told apart.
#define ACCESS_GRAIN_BYTES 16
enum line_flags {
  // The kernel or a device accesses the buffer later or without CPU time, at an unknown rate.
  LINE_IS_ASYNCHRONOUS = 1,
  LINE_IS_REMOTE = 2,      // The address belongs to some other process.
  LINE_IF_UNLIFTABLE = 4,  // It counts only if the code at `not_lifted` cannot be lifted.
  LINE_FLAGS_MASK = 63,
};
struct accessed_line {
  u64 address;  // Its low bits are line_flags.
  union {
    u16 by_grain[4];
    u64 all;  // Zero stands for code that may touch the line's objects at any rate.
  } counts;
};

enum access_flags {
  ACCESSES_IN_KERNEL = 1,
  ACCESSES_ANY_OBJECT = 2,       // At any rate, for this sampling period.
  ACCESSES_UNKNOWN_BUFFERS = 4,  // As LINE_IS_ASYNCHRONOUS, for every object of the process.
};

#define MAX_ACCESSED_LINES 1024
// Its line_count lines follow it.
struct access_header {
  struct heap_header heap;
  struct code_location not_lifted;  // Where the trace stopped for want of code, if it did.
  u32 executable;
  u32 instructions;
  u16 line_count;
  u16 flags;  // access_flags
};

enum heap_loss {
  HEAP_LOSS_RING_FULL,
  HEAP_LOSS_MAP_FULL,
  HEAP_LOSS_NO_WORKSPACE,
  HEAP_LOSS_SAMPLER_FULL,
  HEAP_LOSS_COUNT,
};

// One program serves every probe. The probe's cookie says what it means.
enum probe_role {
  PROBE_SAMPLED_ALLOCATION,  // Operands: pointer, size, weighted bytes.
  PROBE_SAMPLED_FREE,        // Pointer.
  PROBE_SAMPLER_FULL,
  PROBE_ALLOCATE,           // Size, count, a pointer that it frees.
  PROBE_ALLOCATE_INDIRECT,  // Size, count, where it stores its result.
  PROBE_FREE,               // Pointer.
  PROBE_EXIT,               // On a ret instruction, or on a tail call with the result.
  PROBE_RETURN,             // The kernel's return probe.
  PROBE_FORKED,             // On a ret instruction of fork().
  PROBE_NOTHING,
};

enum probe_flags {
  PROBE_IS_STEPPED = 1,  // The kernel cannot emulate the instruction, and single-steps it.
  PROBE_HAS_RETURN_PROBE = 2,
  PROBE_IS_OPERATOR_NEW = 4,
  PROBE_CHECKS_SCOPE = 8,  // It is attached to a file, not to a process.
};

struct probe_operand {
  u16 is_present : 1;
  u16 base : 4;  // A uop_register.
  u16 is_in_memory : 1;
  s16 offset_words : 10;
};

struct probe_cookie {
  u8 role : 4;
  u8 flags : 4;
  u8 account;
  struct probe_operand operands[3];
};

// What allocator probes cost one process.
#define MAX_ACCOUNTS 64
struct probe_account {
  u64 paid_until_ns;  // When the budget will have covered all hits so far.
  u64 spent_ns;
  u32 attachment;  // A number that is never reused, or zero unless all the probes are in place.
  u32 is_over_budget;
  u64 has_forked;
  u64 own_cache_line[4];
};

struct probe_budget {
  u64 emulated_hit_ns;
  u64 stepped_hit_ns;
  u64 wall_ns_per_cost_ns;
  u64 max_debt_ns;  // These two are in wall time.
  u64 max_credit_ns;
};

struct live_key {
  u64 space;
  u64 address;
};
