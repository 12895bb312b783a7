// The programs that run at each perf sample: a stack, then branches from the configured source.

#include <linux/bpf_perf_event.h>

#include "bpf/kernel_target.h"

#include "bpf/executable_filter.h"
#include "bpf/hardware_branches.h"
#include "bpf/heap/accesses.h"
#include "bpf/process_tracking.h"
#include "bpf/sample_labels.h"
#include "bpf/trace_verification.h"
#include "bpf/x86/interpreter.h"
#include "bpf/x86/stack_walk.h"
#include "bpf/x86/thread_capture.h"

// The kernel offers its memory-reading helpers only to programs with a GPL-compatible licence.
char program_license[] SEC("license") = "Dual MIT/GPL";

// Fixed before loading, so that the verifier drops the unused sources.
const volatile u32 source;
const volatile u32 branch_limit;
const volatile u32 instruction_limit;
const volatile u64 time_limit_ns;
const volatile bool reports_accesses;

// Set while the daemon would rather save time than load a missing table at once.
bool batches_requests;

u64 losses[LOSS_COUNT];
// How often the program ran, and for how long in all.
u64 run_count;
u64 run_ns;
u64 wrong_path_branch_count;

struct workspace {
  struct machine machine;
  struct thread_state thread;
  struct stack_walk walk;
  struct hardware_branches hardware;
  struct cgroup_names cgroup_names;
  struct access_record accesses;
  u64 deadline_ns;
};

// One per CPU, as the daemon sizes it: a per-CPU map cannot hold values this large. The kernel
// never nests perf programs on a CPU.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(u32));
  __uint(value_size, sizeof(struct workspace));
} workspaces SEC(".maps");

struct loop_context {
  struct workspace* work;
  const struct code_tables* tables;
};

static long walk_next_frame(u32 index __attribute__((unused)), struct loop_context* loop) {
  const int end = walk_frame(&loop->work->walk, &loop->work->machine, loop->tables);
  loop->work->machine.sample.header.stack_end = end;
  return end != STACK_RUNNING;
}

#define BATCHES_PER_CLOCK_READ 16
#define MAX_BATCHES 4096

static long run_next_batch(u32 index, struct loop_context* loop) {
  struct machine* machine = &loop->work->machine;
  int end = run_batch(machine, loop->tables);
  if (!end) {
    if (machine->sample.header.instructions >= instruction_limit) {
      end = TRACE_COMPLETE;
    } else if (index + 1 == MAX_BATCHES || ((index + 1) % BATCHES_PER_CLOCK_READ == 0 &&
                                            bpf_ktime_get_ns() > loop->work->deadline_ns)) {
      end = TRACE_TIME_LIMIT;
    } else {
      return false;
    }
    stop_at(machine, uop_at(loop->tables, machine->next_uop), end);
  }
  machine->sample.header.trace_end = end;
  return true;
}

SUBPROGRAM int capture_thread(struct workspace* work) {
  if (!work || !capture_thread_state(&work->thread)) return false;
  work->walk.thread = work->thread;
  return true;
}

INLINE void run_ahead(struct loop_context* loop) {
  struct machine* machine = &loop->work->machine;
  // The innermost frames' lines are worth keeping, but a deep stack must not fill the buffer.
  if (machine->memory.line_count > MAX_LINES / 4) clear_shadow_memory(&machine->memory);
  if (reports_accesses) start_counting_accesses(&machine->memory);
  machine->branch_limit = branch_limit;
  machine->sample.header.trace_end = start_trace(machine, loop->tables, &loop->work->thread);
  if (!machine->sample.header.trace_end) bpf_loop(MAX_BATCHES, run_next_batch, loop, 0);
  verify_trace(&machine->sample, &machine->memory.target, loop->work->thread.ip);
}

INLINE int lose_sample(enum sample_loss cause) {
  __sync_fetch_and_add(&losses[cause], 1);
  return 0;
}

// An NMI cannot wait for the ring buffer's lock, so its output fails while another CPU holds it.
#define NMI_OUTPUT_ATTEMPTS 16

INLINE int send_sample(struct sample_record* sample, int attempt_count) {
  const struct sample_header* header = &sample->header;
  const u64 size = opaque(record_size(header));
  // Waking the daemon costs an interrupt, so it polls, unless a table is missing.
  const bool lacks_table =
      header->stack_end == STACK_NOT_LOADED || header->trace_end == TRACE_NOT_LIFTED;
  const bool is_urgent =
      (lacks_table && !batches_requests) || bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
                                                bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 2;
  const u64 flags = is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
  NO_UNROLL
  for (int attempt = 0; attempt < attempt_count && size <= sizeof *sample; attempt++) {
    if (!bpf_ringbuf_output(&records, sample, size, flags)) return 0;
  }
  return lose_sample(LOSS_RING_FULL);
}

INLINE void read_hardware_branches(struct workspace* work, struct bpf_perf_event_data* event) {
  const long size = bpf_read_branch_records(event, &work->hardware, sizeof work->hardware, 0);
  __sync_fetch_and_add(
      &wrong_path_branch_count,
      append_hardware_branches(&work->machine.sample, &work->machine.memory.target, &work->hardware,
                               size > 0 ? (u64)size / sizeof work->hardware.entries[0] : 0));
}

// `is_timer` is a constant. The branch event's program must not contain bpf_get_stack(), or the
// kernel refuses to attach it to a precise event.
INLINE int take_sample(struct bpf_perf_event_data* event, u64 start_ns, bool is_timer) {
  if (!admit_sample(is_timer ? event->sample_period : 0)) return 0;
  const struct task_struct* task = bpf_get_current_task_btf();
  const bool has_user_stack = task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER));
  const u32 zero = 0, cpu = bpf_get_smp_processor_id();
  struct loop_context loop = {bpf_map_lookup_elem(&workspaces, &cpu),
                              bpf_map_lookup_elem(&tables, &zero)};
  struct workspace* work = loop.work;
  if (!work || !loop.tables || (!is_timer && !has_user_stack)) return 0;
  const volatile u64* epoch = &loop.tables->epoch;
  const u64 epoch_at_start = *epoch;

  struct sample_record* sample = &work->machine.sample;
  struct sample_header* header = &sample->header;
  // The branch event counts in user mode only, even if its interrupt arrives in the kernel.
  const bool is_in_kernel = is_timer && (event->regs.cs & 3) != 3;
  *header = (struct sample_header){
      .type = RECORD_SAMPLE,
      .period = event->sample_period,
      .flags = (is_in_kernel ? SAMPLE_IN_KERNEL : 0) | (is_timer ? 0 : SAMPLE_ON_BRANCH_EVENT)};
  work->machine.memory.target.regions_seen = 0;
  if (!may_be_selected(&work->machine.memory.target, &header->executable)) return 0;
  if (has_user_stack && !capture_thread(work)) return lose_sample(LOSS_32_BIT);
  identify_thread(&header->pid, &header->tid);
  // The files of a process outside the daemon's PID namespace cannot be opened.
  if (has_user_stack && !header->pid) return lose_sample(LOSS_HIDDEN);
  label_sample(header, &work->cgroup_names);
  if (is_timer && !has_user_stack) {
    header->stack_end = STACK_COMPLETE;
    append_kernel_frames(sample, event);
    // io_uring's threads access the memory of their process.
    if (reports_accesses && task->mm && (task->flags & PF_IO_WORKER))
      send_accesses(&work->accesses, &work->machine, &work->thread);
    return send_sample(sample, 1);
  }
  work->deadline_ns = start_ns + time_limit_ns;
  clear_shadow_memory(&work->machine.memory);

  const u64 stack_start_ns = bpf_ktime_get_ns();
  start_stack_walk(&work->walk);
  bpf_loop(MAX_FRAMES + 1, walk_next_frame, &loop, 0);
  if (is_in_kernel) append_kernel_frames(sample, event);
  header->stack_ns = bpf_ktime_get_ns() - stack_start_ns;

  if (is_timer) {
    // In a system call, rax does not hold the result yet, so run-ahead would take the error path.
    if ((source == SOURCE_RUN_AHEAD || reports_accesses) && !is_in_kernel) run_ahead(&loop);
    if (reports_accesses) {
      send_accesses(&work->accesses, &work->machine, &work->thread);
      if (source != SOURCE_RUN_AHEAD) forget_trace(header);
    }
  } else {
    read_hardware_branches(work, event);
  }
  header->trace_ns = bpf_ktime_get_ns() - start_ns - header->stack_ns;

  if ((epoch_at_start & 1) || *epoch != epoch_at_start) return lose_sample(LOSS_TABLES_RESET);
  return send_sample(sample, is_timer ? 1 : NMI_OUTPUT_ATTEMPTS);
}

INLINE int take_timed_sample(struct bpf_perf_event_data* event, bool is_timer) {
  const u64 start_ns = bpf_ktime_get_ns();
  take_sample(event, start_ns, is_timer);
  __sync_fetch_and_add(&run_count, 1);
  __sync_fetch_and_add(&run_ns, bpf_ktime_get_ns() - start_ns);
  return 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data* event) { return take_timed_sample(event, true); }

SEC("perf_event")
int on_branch_sample(struct bpf_perf_event_data* event) { return take_timed_sample(event, false); }
