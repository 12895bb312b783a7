// What the BPF programs send to the daemon. Only addresses leave the kernel, never memory contents.
#pragma once

#include "bpf/portable.h"

#define MAX_FRAMES 512
#define MAX_BRANCHES 512
#define MAX_KERNEL_FRAMES 127
#define MAX_KERNEL_SYMBOL 640

// Code is named by file and offset, so the daemon needs no map of any process.
#define NO_FILE 0
struct code_location {
  u32 file;  // As announced by a file_record.
  u32 offset;
};

enum record_type { RECORD_FILE = 1, RECORD_SAMPLE };

// Snapshots store the numbers in branch_source and trace_end, so those may only grow at the end.
enum branch_source { SOURCE_NONE, SOURCE_RUN_AHEAD, SOURCE_LBR };

enum trace_end {
  TRACE_RUNNING,  // In a record: there is no run-ahead trace.
  TRACE_COMPLETE,
  TRACE_NOT_LIFTED,
  TRACE_UNKNOWN_CONDITION,
  TRACE_UNKNOWN_TARGET,
  TRACE_UNKNOWN_ADDRESS,
  TRACE_SYSTEM_CALL,
  TRACE_UNSUPPORTED,
  TRACE_DEVICE_MEMORY,
  TRACE_FAULT,
  TRACE_FOREIGN_CODE,
  TRACE_MEMORY_LIMIT,
  TRACE_TIME_LIMIT,
  TRACE_END_COUNT,
};

enum stack_end {
  STACK_RUNNING,
  STACK_COMPLETE,
  STACK_NOT_LOADED,
  STACK_NO_RULE,
  STACK_UNREADABLE,
  STACK_BAD_FRAME,
  STACK_TOO_DEEP,
  STACK_END_COUNT,
};

// Samples that produced no record.
enum sample_loss { LOSS_RING_FULL, LOSS_32_BIT, LOSS_TABLES_RESET, LOSS_HIDDEN, LOSS_COUNT };

enum sample_flags {
  SAMPLE_IN_KERNEL = 1,        // The stack is where the thread entered the kernel.
  SAMPLE_ON_BRANCH_EVENT = 2,  // Triggered by a count of taken branches, not by the timer.
};

struct sample_header {
  u32 type;
  u32 pid;
  u32 tid;
  u32 instructions;  // How many run-ahead followed.
  u64 period;
  u16 frame_count;
  u16 branch_count;
  u8 flags;
  u8 stack_end;
  u8 trace_end;
  u8 kernel_frame_count;
  struct code_location trace_end_at;  // The last instruction known to run.
  u32 stack_ns;
  u32 trace_ns;
  u64 cgroup;
  char process_name[16];
  u32 executable;  // Its file id, if processes are chosen by that.
  u32 unused;
};

// The names of a cgroup and its ancestors, innermost first, each ended by a null byte.
#define MAX_CGROUP_PATH 512
#define MAX_CGROUP_NAME 256
struct cgroup_names {
  u64 size;
  char text[MAX_CGROUP_PATH + MAX_CGROUP_NAME];
};

// On the wire, only the used locations follow the header: the frames, innermost first, then each
// branch's source and target, oldest first. A sample in the kernel has kernel addresses, innermost
// first, in place of branches.
struct sample_record {
  struct sample_header header;
  struct code_location locations[MAX_FRAMES + 2 * MAX_BRANCHES];
};

INLINE u64 record_size(const struct sample_header* header) {
  return sizeof *header +
         (header->frame_count + 2ULL * header->branch_count + header->kernel_frame_count) *
             sizeof(struct code_location);
}

// The caller keeps branch_count below MAX_BRANCHES.
INLINE void append_branch(struct sample_record* sample, struct code_location from,
                          struct code_location to) {
  const u64 index = wrap(sample->header.branch_count++, MAX_BRANCHES);
  u64 frames = sample->header.frame_count;
  if (frames > MAX_FRAMES) frames = MAX_FRAMES;
  sample->locations[frames + 2 * index] = from;
  sample->locations[frames + 2 * index + 1] = to;
}
