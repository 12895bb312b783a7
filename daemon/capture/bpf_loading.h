// What loading any of forerun's BPF programs takes.
#pragma once

#include <bpf/libbpf.h>

#include <cstdint>

namespace forerun {

// Limits CO-RE to the kernel's own BTF. Otherwise libbpf searches the modules for a type that this
// kernel lacks, and fails without CAP_SYS_ADMIN.
inline constexpr bpf_object_open_opts kBpfOpenOptions{.sz = sizeof(bpf_object_open_opts),
                                                      .btf_custom_path = "/sys/kernel/btf/vmlinux"};

// libbpf has one log for the whole process. It is shown only if loading fails.
void keep_libbpf_log();
// Takes what a skeleton's load function returned.
void require_loaded(int error);

uint32_t own_pid_namespace();

}  // namespace forerun
