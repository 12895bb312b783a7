// What reports need beyond a user stack: who ran, and where in the kernel.
#pragma once

#include <linux/bpf_perf_event.h>

#include "bpf/kernel_target.h"

// The daemon looks ids up here, so a cgroup keeps its name after it is gone.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1024);
  __type(key, u64);
  __type(value, struct cgroup_names);
} cgroups SEC(".maps");

#define MAX_CGROUP_DEPTH 16

SUBPROGRAM int read_cgroup_names(struct cgroup_names* names) {
  if (!names) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  struct cgroup* cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
  names->size = 0;
  NO_UNROLL
  for (int depth = 0; depth < MAX_CGROUP_DEPTH && names->size < MAX_CGROUP_PATH; depth++) {
    struct cgroup_subsys_state* parent = BPF_CORE_READ(cgroup, self.parent);
    if (!parent) break;
    const long size = bpf_probe_read_kernel_str(&names->text[wrap(names->size, MAX_CGROUP_PATH)],
                                                MAX_CGROUP_NAME, BPF_CORE_READ(cgroup, kn, name));
    if (size < 0) break;
    names->size += size;
    cgroup = BPF_CORE_READ(parent, cgroup);
  }
  return 0;
}

INLINE void label_sample(struct sample_header* header, struct cgroup_names* scratch) {
  struct task_struct* task = bpf_get_current_task_btf();
  BPF_CORE_READ_INTO(&header->process_name, task, group_leader, comm);
  const u64 cgroup = header->cgroup = bpf_get_current_cgroup_id();
  if (bpf_map_lookup_elem(&cgroups, &cgroup)) return;
  read_cgroup_names(scratch);
  bpf_map_update_elem(&cgroups, &cgroup, scratch, BPF_NOEXIST);
}

// The sample must have its user frames already, and no branches.
INLINE void append_kernel_frames(struct sample_record* sample, struct bpf_perf_event_data* event) {
  const long size =
      bpf_get_stack(event, &sample->locations[wrap(sample->header.frame_count, 2 * MAX_FRAMES)],
                    MAX_KERNEL_FRAMES * sizeof(u64), 0);
  sample->header.kernel_frame_count = size > 0 ? (u64)size / sizeof(u64) : 0;
}

char kernel_symbol[MAX_KERNEL_SYMBOL];

// Never attached: the daemon runs it for each new address. Unlike a copy of /proc/kallsyms, this
// takes no memory, needs no CAP_SYSLOG and knows the modules that were loaded since.
SEC("raw_tp")
int name_kernel_address(struct bpf_raw_tracepoint_args* request) {
  static const char format[] = "%ps";
  u64 address = request->args[0];
  return bpf_snprintf(kernel_symbol, sizeof kernel_symbol, format, &address, sizeof address) < 0;
}
