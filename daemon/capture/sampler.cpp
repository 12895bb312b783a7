#include "daemon/capture/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>

#include <string>

#include "base/error.h"
#include "base/handle.h"
#include "bpf/code_tables.h"
#include "daemon/capture/bpf_loading.h"
#include "daemon/capture/host.h"
#include "daemon/capture/sampling_plan.h"
#include "sampler.skeleton.h"

namespace forerun {
namespace {

// Run-ahead stops by then, whatever else is left to do.
constexpr uint64_t kTimeLimitNs = 60'000;
constexpr std::chrono::milliseconds kLongestDrain{100};

}  // namespace

struct Sampler::Objects {
  Handle<sampler_bpf, sampler_bpf__destroy> skeleton;
  Handle<ring_buffer, ring_buffer__free> ring;  // For all records.
  Handle<ring_buffer, ring_buffer__free> new_files;
};

Sampler::Sampler(const Method& method, uint32_t ring_bytes, bool reports_accesses)
    : objects_(std::make_unique<Objects>()) {
  require_usable_host();
  keep_libbpf_log();
  objects_->skeleton.reset(sampler_bpf__open_opts(&kBpfOpenOptions));
  sampler_bpf* skeleton = objects_->skeleton.get();
  if (skeleton == nullptr) fail_errno("cannot open the BPF program");
  skeleton->rodata->source = method.source;
  const bool is_run_ahead = method.source == SOURCE_RUN_AHEAD;
  skeleton->rodata->branch_limit = is_run_ahead ? method.branch_limit : MAX_BRANCHES;
  skeleton->rodata->instruction_limit =
      is_run_ahead ? method.instruction_limit : kInstructionsPerTrace;
  skeleton->rodata->reports_accesses = reports_accesses;
  skeleton->rodata->time_limit_ns = kTimeLimitNs;
  skeleton->rodata->pid_namespace_inode = own_pid_namespace();
  bpf_program__set_autoload(skeleton->progs.on_branch_sample, method.source == SOURCE_LBR);
  bpf_map__set_max_entries(skeleton->maps.workspaces, libbpf_num_possible_cpus());
  bpf_map__set_max_entries(skeleton->maps.records, ring_bytes);

  require_loaded(sampler_bpf__load(skeleton));
  tables_ = MemoryMapping(bpf_map__fd(skeleton->maps.tables), sizeof(code_tables),
                          PROT_READ | PROT_WRITE, "the BPF tables");
  const int new_files = bpf_map__fd(skeleton->maps.new_files);
  for (auto* ring : {&objects_->ring, &objects_->new_files}) {
    ring->reset(ring_buffer__new(new_files, on_record, this, nullptr));
    if (!*ring) fail_errno("cannot open the BPF ring buffer");
  }
  if (ring_buffer__add(objects_->ring.get(), bpf_map__fd(skeleton->maps.records), after_new_files,
                       this) != 0) {
    fail_errno("cannot open the BPF ring buffer");
  }
}

Sampler::~Sampler() = default;

FileDescriptor Sampler::attach(const FileDescriptor& perf_event, Trigger trigger) const {
  const auto& programs = objects_->skeleton->progs;
  const int program =
      bpf_program__fd(trigger == Trigger::kTimer ? programs.on_sample : programs.on_branch_sample);
  FileDescriptor link(bpf_link_create(program, perf_event.get(), BPF_PERF_EVENT, nullptr));
  if (!link) fail_errno("cannot attach the BPF program to a perf event");
  return link;
}

std::vector<FileDescriptor> Sampler::attach_process_tracking() const {
  const auto& programs = objects_->skeleton->progs;
  std::vector<FileDescriptor> links;
  for (const auto& [tracepoint, program] : {std::pair("sched_process_fork", programs.on_fork),
                                            {"cgroup_attach_task", programs.on_cgroup_attach}}) {
    if (!links.emplace_back(bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program))))
      fail_errno("cannot attach the BPF program to the tracepoint {}", tracepoint);
  }
  return links;
}

int Sampler::urgent_records_fd() const { return ring_buffer__epoll_fd(objects_->ring.get()); }

bool Sampler::drain(const RecordHandler& handle) {
  handler_ = &handle;
  drain_deadline_ = std::chrono::steady_clock::now() + kLongestDrain;
  const bool is_empty = ring_buffer__consume(objects_->ring.get()) >= 0;
  if (handler_failure_) std::rethrow_exception(std::exchange(handler_failure_, nullptr));
  return is_empty;
}

// Exceptions must not pass through libbpf's frames.
int Sampler::on_record(void* sampler, void* data, size_t size) {
  Sampler& self = *static_cast<Sampler*>(sampler);
  try {
    (*self.handler_)({static_cast<const uint8_t*>(data), size});
    return std::chrono::steady_clock::now() < self.drain_deadline_ ? 0 : -1;
  } catch (...) {
    self.handler_failure_ = std::current_exception();
    return -1;
  }
}

// The record may refer to any of them, so the deadline must not leave one behind.
int Sampler::after_new_files(void* sampler, void* data, size_t size) {
  const Sampler& self = *static_cast<Sampler*>(sampler);
  while (ring_buffer__consume(self.objects_->new_files.get()) < 0) {
    if (self.handler_failure_) return -1;
  }
  return on_record(sampler, data, size);
}

void Sampler::batch_requests(bool batches) const {
  objects_->skeleton->bss->batches_requests = batches;
}

// A file that two CPUs announced at once has a second id, which BPF does not keep.
bool Sampler::is_announced_as(const file_identity& identity, uint32_t id) const {
  uint32_t kept = NO_FILE;
  bpf_map_lookup_elem(bpf_map__fd(objects_->skeleton->maps.announced_files), &identity, &kept);
  return (kept & ~ANNOUNCE_AGAIN) == id;
}

void Sampler::announce_again(const file_identity& identity, uint32_t id) const {
  const uint32_t marked = id | ANNOUNCE_AGAIN;
  bpf_map_update_elem(bpf_map__fd(objects_->skeleton->maps.announced_files), &identity, &marked,
                      is_announced_as(identity, id) ? BPF_EXIST : BPF_NOEXIST);
}

void Sampler::forget_file(const file_identity& identity, uint32_t id) const {
  if (is_announced_as(identity, id))
    bpf_map_delete_elem(bpf_map__fd(objects_->skeleton->maps.announced_files), &identity);
}

void Sampler::set_selection(uint32_t selection) const {
  objects_->skeleton->bss->selection = selection;
}

void Sampler::skip_executable(uint32_t id) const {
  const sampler_bpf& skeleton = *objects_->skeleton;
  bpf_map_update_elem(bpf_map__fd(skeleton.maps.skipped_executables), &id, &skeleton.bss->selection,
                      BPF_ANY);
}

uint64_t Sampler::get_wrong_path_branch_count() const {
  return objects_->skeleton->bss->wrong_path_branch_count;
}

uint64_t Sampler::run_count() const { return objects_->skeleton->bss->run_count; }

std::chrono::nanoseconds Sampler::run_time() const {
  return std::chrono::nanoseconds(objects_->skeleton->bss->run_ns);
}

// Linux 6.1 reports no size for a ring buffer, and none of a hash table's own structure.
uint64_t Sampler::memory_bytes() const {
  constexpr uint64_t kBytesPerHashEntry = 64;
  uint64_t bytes = 0;
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, objects_->skeleton->obj) {
    uint64_t entry = bpf_map__value_size(map);
    switch (bpf_map__type(map)) {
      case BPF_MAP_TYPE_ARRAY:
        break;
      case BPF_MAP_TYPE_PERCPU_ARRAY:
        entry *= libbpf_num_possible_cpus();
        break;
      case BPF_MAP_TYPE_RINGBUF:
        entry = 1;
        break;
      default:
        entry += bpf_map__key_size(map) + kBytesPerHashEntry;
    }
    bytes += entry * bpf_map__max_entries(map);
  }
  return bytes;
}

int Sampler::map_fd(const char* name) const {
  return bpf_object__find_map_fd_by_name(objects_->skeleton->obj, name);
}

uint64_t Sampler::lost_access_records() const {
  return objects_->skeleton->bss->lost_access_records;
}

uint64_t Sampler::losses(sample_loss cause) const { return objects_->skeleton->bss->losses[cause]; }

std::string Sampler::kernel_function_at(uint64_t address) const {
  bpf_test_run_opts run{.sz = sizeof run, .ctx_in = &address, .ctx_size_in = sizeof address};
  const sampler_bpf& skeleton = *objects_->skeleton;
  if (bpf_prog_test_run_opts(bpf_program__fd(skeleton.progs.name_kernel_address), &run) != 0 ||
      run.retval != 0)
    return "";
  // Where there is no symbol, the kernel prints the address, which must not reach a snapshot.
  const std::string_view name = skeleton.bss->kernel_symbol;
  return name.starts_with("0x") ? "" : std::string(name);
}

std::string Sampler::cgroup_path(uint64_t id) const {
  cgroup_names names{};
  if (bpf_map_lookup_elem(bpf_map__fd(objects_->skeleton->maps.cgroups), &id, &names) != 0)
    return "";
  std::string path;
  for (ByteReader in(as_bytes({names.text, names.size}), "a cgroup's name"); !in.at_end();)
    path.insert(0, fmt::format("/{}", in.c_string()));
  return path.empty() ? "/" : path;
}

}  // namespace forerun
