// The program that runs at a sampler's USDT probes and at probes in an allocator. It shares the
// ring buffer, the announced files and the tables with bpf/sampler.bpf.c.

#include <asm/ptrace.h>

#define IS_PREEMPTIBLE
#include "bpf/heap/allocation_stack.h"
#include "bpf/heap/threads.h"
#include "bpf/process_tracking.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

// The mean bytes between samples at allocator probes.
const volatile u64 sample_interval;

u64 losses[HEAP_LOSS_COUNT];
struct probe_budget budget;
struct probe_account accounts[MAX_ACCOUNTS];

// Wakes the thread that removes probes.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 1 << 12);
} alarms SEC(".maps");

// The attachment that sampled each live object.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1);
  __type(key, struct live_key);
  __type(value, u32);
} live_objects SEC(".maps");

#define NS_PER_FORK 1000000
// No allocator's own frames are larger.
#define MAX_NESTING_BYTES (64 << 10)

INLINE int lose(enum heap_loss cause) {
  __sync_fetch_and_add(&losses[cause], 1);
  return 0;
}

// A probe on a whole file runs in every process that maps it.
SUBPROGRAM int is_in_scope(void) {
  struct process_scope* scope = get_process_scope();
  const u32 pid = get_process_id(bpf_get_current_task_btf());
  return scope && pid != 0 && (!scope->is_enabled || contains_pid(scope, pid));
}

INLINE u64 read_user_word(u64 address) {
  u64 word = 0;
  read_target(&word, sizeof word, address);
  return word;
}

#define WORD_OF(name) (__builtin_offsetof(struct pt_regs, name) / 8)
static const u8 saved_as[16] = {WORD_OF(rax), WORD_OF(rcx), WORD_OF(rdx), WORD_OF(rbx),
                                WORD_OF(rsp), WORD_OF(rbp), WORD_OF(rsi), WORD_OF(rdi),
                                WORD_OF(r8),  WORD_OF(r9),  WORD_OF(r10), WORD_OF(r11),
                                WORD_OF(r12), WORD_OF(r13), WORD_OF(r14), WORD_OF(r15)};

SUBPROGRAM long read_operand(u64 cookie, u64 index, u64 if_absent) {
  const union {
    u16 bits;
    struct probe_operand fields;
  } operand = {cookie >> (16 + 16 * index)};
  if (!operand.fields.is_present) return (long)if_absent;
  u64 value = 0;
  const u64* regs = (const u64*)bpf_task_pt_regs(bpf_get_current_task_btf());
  bpf_probe_read_kernel(&value, sizeof value, regs + saved_as[operand.fields.base]);
  return (long)(operand.fields.is_in_memory
                    ? read_user_word(value + 8L * operand.fields.offset_words)
                    : value);
}

// Returns the attachment, or zero if its probes are not all in place.
SUBPROGRAM int charge(u64 index, u64 cost_ns) {
  struct probe_account* account = &accounts[wrap(index, MAX_ACCOUNTS)];
  const u64 now = bpf_ktime_get_ns();
  if (account->paid_until_ns + budget.max_credit_ns < now)
    account->paid_until_ns = now - budget.max_credit_ns;
  __sync_fetch_and_add(&account->spent_ns, cost_ns);
  __sync_fetch_and_add(&account->paid_until_ns, cost_ns * budget.wall_ns_per_cost_ns);
  if (account->is_over_budget) return 0;
  if (account->paid_until_ns <= now + budget.max_debt_ns) return (int)account->attachment;
  account->is_over_budget = true;
  bpf_ringbuf_output(&alarms, &index, sizeof index, BPF_RB_FORCE_WAKEUP);
  return 0;
}

// A child inherits the breakpoints, and would pay for them with no account to show it.
INLINE int note_fork(u64 index) {
  charge(index, NS_PER_FORK);
  accounts[wrap(index, MAX_ACCOUNTS)].has_forked = true;
  bpf_ringbuf_output(&alarms, &index, sizeof index, BPF_RB_FORCE_WAKEUP);
  return 0;
}

SUBPROGRAM int send_free(u64 address) {
  struct free_record* record = bpf_ringbuf_reserve(&records, sizeof *record, 0);
  if (!record) return lose(HEAP_LOSS_RING_FULL);
  fill_heap_header(&record->heap, RECORD_FREE, 0);
  record->address = address;
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
  return 0;
}

// What an earlier attachment sampled may have been freed, and its address reused, in the gap.
SUBPROGRAM int note_free(u64 address, u32 attachment) {
  const struct live_key key = {current_space(), address};
  const u32* sampled_by = bpf_map_lookup_elem(&live_objects, &key);
  if (!sampled_by) return 0;
  const bool was_watched = *sampled_by == attachment;
  bpf_map_delete_elem(&live_objects, &key);
  return was_watched ? send_free(address) : 0;
}

SUBPROGRAM int note_live(u64 address, u32 attachment) {
  const struct live_key key = {current_space(), address};
  return !bpf_map_update_elem(&live_objects, &key, &attachment, BPF_ANY) ||
         lose(HEAP_LOSS_MAP_FULL);
}

// An exception leaves a call without passing an exit. Its return address is soon overwritten then.
// With the same stack pointer, another function is the target of a tail call.
INLINE bool is_nested(const struct pending_call* outer, const struct pt_regs* regs,
                      u32 attachment) {
  return outer->attachment == attachment && outer->stack_pointer - regs->rsp < MAX_NESTING_BYTES &&
         (outer->stack_pointer != regs->rsp || outer->site != regs->rip) &&
         ((outer->flags & PROBE_HAS_RETURN_PROBE) ||
          read_user_word(outer->stack_pointer) == outer->return_address);
}

union cookie {
  u64 bits;
  struct probe_cookie probe;
};

INLINE int enter_allocator(const struct pt_regs* regs, union cookie cookie, u32 attachment) {
  const u64 third = read_operand(cookie.bits, 2, 0);
  const bool is_indirect = cookie.probe.role == PROBE_ALLOCATE_INDIRECT;
  if (third && !is_indirect) note_free(third, attachment);
  struct pending_call* call = pending_call_of_thread();
  if (!call) return lose(HEAP_LOSS_NO_WORKSPACE);
  if (is_nested(call, regs, attachment)) return 0;
  const u64 size = (u64)read_operand(cookie.bits, 0, 0) * (u64)read_operand(cookie.bits, 1, 1);
  call->stack_pointer = regs->rsp;
  call->return_address = read_user_word(regs->rsp);
  call->site = regs->rip;
  call->size = bpf_get_prandom_u32() * sample_interval >> 32 < size ? size : 0;
  call->result_address = is_indirect ? third : 0;
  call->attachment = attachment;
  call->flags = cookie.probe.flags;
  return 0;
}

// Returns the call that ends here, if it is sampled.
INLINE const struct pending_call* leave_allocator(u64 entry_stack_pointer, u32 attachment) {
  struct pending_call* call = pending_call_of_thread();
  if (!call || call->stack_pointer != entry_stack_pointer || call->attachment != attachment)
    return 0;
  call->stack_pointer = 0;
  return call->size ? call : 0;
}

INLINE u64 result_of(const struct pending_call* call, const struct pt_regs* regs, u64 cookie) {
  if (!call->result_address) return read_operand(cookie, 0, regs->rax);
  return (u32)regs->rax == 0 ? read_user_word(call->result_address) : 0;
}

// Apart from its caller, whose frame lies under the whole stack walk and so must stay small.
SUBPROGRAM int begin_allocation(struct allocation_header* header, u64 address) {
  if (!header) return 0;
  *header = (struct allocation_header){.address = address};
  fill_heap_header(&header->heap, RECORD_ALLOCATION, get_process_id(bpf_get_current_task_btf()));
  for (int level = 0; level < CGROUP_LEVELS; level++)
    header->cgroups[level] = bpf_get_current_ancestor_cgroup_id(level);
  return 0;
}

SEC("uprobe")
int on_probe(struct pt_regs* regs) {
  const union cookie cookie = {bpf_get_attach_cookie(regs)};
  const u32 role = cookie.probe.role;
  const struct pending_call* call = 0;
  u64 address = 0;
  if (role == PROBE_NOTHING) return 0;
  if (role <= PROBE_SAMPLER_FULL) {
    address = read_operand(cookie.bits, 0, 0);
    if (role == PROBE_SAMPLED_FREE) return send_free(address);
    if ((cookie.probe.flags & PROBE_CHECKS_SCOPE) && !is_in_scope()) return 0;
    if (role == PROBE_SAMPLER_FULL) return lose(HEAP_LOSS_SAMPLER_FULL);
  } else {
    const u32 attachment = charge(cookie.probe.account, cookie.probe.flags & PROBE_IS_STEPPED
                                                            ? budget.stepped_hit_ns
                                                            : budget.emulated_hit_ns);
    if (role == PROBE_FORKED) return note_fork(cookie.probe.account);
    if (!attachment) return 0;
    if (role == PROBE_FREE) return note_free(read_operand(cookie.bits, 0, 0), attachment);
    if (role < PROBE_FREE) return enter_allocator(regs, cookie, attachment);
    call = leave_allocator(regs->rsp - (role == PROBE_RETURN ? 8 : 0), attachment);
    if (!call) return 0;
    address = result_of(call, regs, cookie.bits);
    if (!address || !note_live(address, attachment)) return 0;
  }

  const u32 zero = 0;
  struct loop_context loop = {.tables = bpf_map_lookup_elem(&tables, &zero)};
  if (!loop.tables) return 0;
  struct workspace* work = loop.work = take_workspace();
  if (!work) return lose(HEAP_LOSS_NO_WORKSPACE);
  struct allocation_header* header = &work->record.header;
  struct thread_state* thread = &work->walk.thread;
  begin_allocation(header, address);
  thread->registers[R_BP] = regs->rbp;
  thread->registers[R_BX] = regs->rbx;
  if (call) {
    header->size = call->size;
    header->weighted_bytes = call->size > sample_interval ? call->size : sample_interval;
    header->attachment = call->attachment;
    header->is_operator_new = call->flags & PROBE_IS_OPERATOR_NEW;
    thread->ip = call->return_address;
    thread->registers[R_SP] = regs->rsp + (role == PROBE_RETURN ? 0 : 8);
  } else {
    header->size = read_operand(cookie.bits, 1, 0);
    header->weighted_bytes = read_operand(cookie.bits, 2, 0);
    thread->ip = regs->rip + 1;  // As if the probe were a call.
    thread->registers[R_SP] = regs->rsp;
  }
  if (!send_allocation(&loop)) lose(HEAP_LOSS_RING_FULL);
  if (header->attachment) charge(cookie.probe.account, bpf_ktime_get_ns() - header->heap.time_ns);
  __sync_lock_test_and_set(&work->is_taken, false);
  return 0;
}
