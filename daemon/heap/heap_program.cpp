#include "daemon/heap/heap_program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>

#include "base/error.h"
#include "base/handle.h"
#include "base/text.h"
#include "daemon/capture/bpf_loading.h"
#include "daemon/capture/perf_event.h"
#include "heap.skeleton.h"

namespace forerun {
namespace {

// The sampler numbers its files from 1.
constexpr uint32_t kFirstFileId = 1 << 30;
// For threads that are preempted while they hold one.
constexpr int kSpareWorkspaces = 16;

constexpr uint64_t kBytesPerBucket = 16;

// From Linux 6.6, and so absent from older headers and from libbpf 1.1.
constexpr auto kUprobeMulti = 48;
struct MultiLinkRequest {
  uint32_t program, target = 0, type = kUprobeMulti, link_flags = 0;
  const char* path;
  const uint64_t *offsets, *semaphores, *cookies;
  uint32_t count, is_at_return;
  pid_t pid;
  uint32_t padding = 0;
};

FileDescriptor create_link(const MultiLinkRequest& request) {
  return FileDescriptor(
      static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)));
}

// Old kernels load such a program, and fail only to link it. Those that accept a negative pid have
// the bug of reporting only one thread of a process.
bool has_multi_links() {
  const bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  bpf_prog_load_opts options{.sz = sizeof options,
                             .expected_attach_type = static_cast<bpf_attach_type>(kUprobeMulti)};
  const FileDescriptor program(
      bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", code, std::size(code), &options));
  const auto error_with = [&](pid_t pid) {
    const uint64_t offset = 0;
    create_link({.program = static_cast<uint32_t>(program.get()),
                 .path = "/",
                 .offsets = &offset,
                 .count = 1,
                 .pid = pid});
    return errno;
  };
  return program && error_with(getpid()) == EBADF && error_with(-1) == EINVAL;
}

}  // namespace

struct HeapProgram::Objects {
  Handle<heap_bpf, heap_bpf__destroy> skeleton;
  Handle<ring_buffer, ring_buffer__free> alarms;
};

HeapProgram::HeapProgram(const Sampler& sampler, uint64_t sample_interval,
                         uint32_t max_live_objects)
    : has_multi_links_(has_multi_links()), objects_(std::make_unique<Objects>()) {
  objects_->skeleton.reset(heap_bpf__open_opts(&kBpfOpenOptions));
  heap_bpf* skeleton = objects_->skeleton.get();
  if (skeleton == nullptr) fail_errno("cannot open the BPF program for heap profiles");
  skeleton->rodata->pid_namespace_inode = own_pid_namespace();
  skeleton->rodata->sample_interval = sample_interval;
  skeleton->rodata->workspace_count = libbpf_num_possible_cpus() + kSpareWorkspaces;
  skeleton->bss->last_file_id = kFirstFileId;
  bpf_map__set_max_entries(skeleton->maps.workspaces, skeleton->rodata->workspace_count);
  bpf_map__set_max_entries(skeleton->maps.live_objects, max_live_objects);
  for (bpf_map* map :
       {skeleton->maps.records, skeleton->maps.new_files, skeleton->maps.announced_files,
        skeleton->maps.tables, skeleton->maps.unparsed_files, skeleton->maps.text_answers,
        skeleton->maps.text_blocks})
    bpf_map__reuse_fd(map, sampler.map_fd(bpf_map__name(map)));
  if (has_multi_links_) {
    bpf_program__set_expected_attach_type(skeleton->progs.on_probe,
                                          static_cast<bpf_attach_type>(kUprobeMulti));
  }
  // The sampler's copies of the other programs keep the process scope current.
  bpf_map__reuse_fd(skeleton->maps.process_scopes, sampler.map_fd("process_scopes"));
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton->obj)
      bpf_program__set_autoload(program, program == skeleton->progs.on_probe);
  require_loaded(heap_bpf__load(skeleton));
  objects_->alarms.reset(ring_buffer__new(
      bpf_map__fd(skeleton->maps.alarms), [](void*, void*, size_t) { return 0; }, nullptr,
      nullptr));
  if (!objects_->alarms) fail_errno("cannot open a BPF ring buffer");
}

HeapProgram::~HeapProgram() = default;

uint64_t HeapProgram::memory_bytes() const {
  return bpf_map__max_entries(objects_->skeleton->maps.workspaces) *
             uint64_t{bpf_map__value_size(objects_->skeleton->maps.workspaces)} +
         bpf_map__max_entries(objects_->skeleton->maps.live_objects) * kBytesPerBucket;
}

void HeapProgram::attach(const FileDescriptor& file, std::span<const ProbeSite> sites, pid_t pid,
                         const std::function<bool(FileDescriptor)>& keep) const {
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  if (!has_multi_links_) {
    for (const ProbeSite& site : sites) {
      if (!keep(attach_one(path, site, pid))) return;
    }
    return;
  }
  for (const bool at_return : {false, true}) {
    FileDescriptor link = attach_many(path, sites, pid, at_return);
    if (link && !keep(std::move(link))) return;
  }
}

FileDescriptor HeapProgram::attach_many(const std::string& path, std::span<const ProbeSite> sites,
                                        pid_t pid, bool at_return) const {
  std::vector<uint64_t> offsets, semaphores, cookies;
  for (const ProbeSite& site : sites) {
    if ((site.cookie.role == PROBE_RETURN) != at_return) continue;
    offsets.push_back(site.offset.value);
    semaphores.push_back(site.semaphore.value);
    cookies.push_back(std::bit_cast<uint64_t>(site.cookie));
  }
  if (offsets.empty()) return {};
  FileDescriptor link = create_link(
      {.program = static_cast<uint32_t>(bpf_program__fd(objects_->skeleton->progs.on_probe)),
       .path = path.c_str(),
       .offsets = offsets.data(),
       .semaphores = semaphores.data(),
       .cookies = cookies.data(),
       .count = static_cast<uint32_t>(offsets.size()),
       .is_at_return = at_return,
       .pid = pid == kAnyProcess ? 0 : pid});
  if (!link) fail_errno("the kernel refused the uprobes");
  return link;
}

FileDescriptor HeapProgram::attach_one(const std::string& path, const ProbeSite& site,
                                       pid_t pid) const {
  const std::string type = read_file("/sys/bus/event_source/devices/uprobe/type");
  std::string_view lines = type;
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = parse_number<uint32_t>(take_line(lines)).value_or(0);
  event.config = site.semaphore.value << 32 | (site.cookie.role == PROBE_RETURN ? 1 : 0);
  event.uprobe_path = reinterpret_cast<uintptr_t>(path.c_str());
  event.probe_offset = site.offset.value;
  const FileDescriptor probe =
      try_open_perf_event(event, {.pid = pid, .cpu = pid == kAnyProcess ? 0 : -1});
  if (!probe && (errno == EACCES || errno == EPERM))
    fail("on this kernel, uprobes take CAP_SYS_ADMIN");
  if (!probe) fail_errno("the kernel refused a uprobe");
  bpf_link_create_opts options{.sz = sizeof options};
  options.perf_event.bpf_cookie = std::bit_cast<uint64_t>(site.cookie);
  FileDescriptor link(bpf_link_create(bpf_program__fd(objects_->skeleton->progs.on_probe),
                                      probe.get(), BPF_PERF_EVENT, &options));
  if (!link) fail_errno("cannot attach the BPF program to a uprobe");
  return link;
}

volatile probe_account& HeapProgram::account(size_t index) const {
  return objects_->skeleton->bss->accounts[index];
}

probe_budget& HeapProgram::budget() const { return objects_->skeleton->bss->budget; }

uint64_t HeapProgram::losses(heap_loss cause) const {
  return objects_->skeleton->bss->losses[cause];
}

int HeapProgram::alarms_fd() const { return ring_buffer__epoll_fd(objects_->alarms.get()); }

void HeapProgram::clear_alarms() const { ring_buffer__consume(objects_->alarms.get()); }

void HeapProgram::forget_objects_unless(const std::function<bool(uint32_t)>& is_wanted) const {
  constexpr uint32_t kBatch = 1024;
  const int map = bpf_map__fd(objects_->skeleton->maps.live_objects);
  std::vector<live_key> keys(kBatch);
  std::vector<uint32_t> attachments(kBatch);
  uint64_t position = 0;
  for (int error = 0; error == 0;) {
    uint32_t count = kBatch;
    error = bpf_map_lookup_batch(map, &position, &position, keys.data(), attachments.data(), &count,
                                 nullptr);
    for (uint32_t index = 0; index < count && (error == 0 || error == -ENOENT); ++index) {
      if (!is_wanted(attachments[index])) bpf_map_delete_elem(map, &keys[index]);
    }
  }
}

}  // namespace forerun
