#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "base/file.h"
#include "bpf/file_records.h"
#include "snapshot/snapshot.h"

struct code_tables;

namespace forerun {

// The BPF program, loaded for one method, with its maps.
class Sampler {
 public:
  static constexpr uint32_t kDefaultRingBytes = 8 << 20;
  using RecordHandler = std::function<void(Bytes record)>;

  // Throws, with the cause and the fix, if this kernel or these privileges do not allow it.
  // `ring_bytes`, a power of two, is the room for records that wait.
  // Heap profiles need the accesses, for which it runs ahead whatever the method.
  explicit Sampler(const Method& method, uint32_t ring_bytes = kDefaultRingBytes,
                   bool reports_accesses = false);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // The program for `trigger` runs at each sample of `perf_event` while the result is open.
  FileDescriptor attach(const FileDescriptor& perf_event, Trigger trigger) const;
  // Forks and cgroup changes update the process_scope while the results are open.
  std::vector<FileDescriptor> attach_process_tracking() const;

  // Becomes readable when a record should not wait for the next periodic drain().
  int urgent_records_fd() const;
  // Makes samples that lack a table wait too. Serving many at once costs much less.
  void batch_requests(bool batches) const;
  // Returns false if it stopped early, because records come faster than they are handled.
  bool drain(const RecordHandler& handle);

  code_tables& tables() const { return *static_cast<code_tables*>(tables_.data()); }
  // Each makes the next sample in this file announce it again: under the same id, or a new one.
  void announce_again(const file_identity& identity, uint32_t id) const;
  void forget_file(const file_identity& identity, uint32_t id) const;

  // See bpf/executable_filter.h.
  void set_selection(uint32_t selection) const;
  void skip_executable(uint32_t id) const;

  uint64_t losses(sample_loss cause) const;
  uint64_t lost_access_records() const;
  uint64_t get_wrong_path_branch_count() const;
  uint64_t run_count() const;
  std::chrono::nanoseconds run_time() const;
  // What the kernel holds for the maps.
  uint64_t memory_bytes() const;
  // For another program to share a map.
  int map_fd(const char* name) const;

  // These are empty for what the kernel does not know. A module's function is "name [module]".
  std::string kernel_function_at(uint64_t address) const;
  std::string cgroup_path(uint64_t id) const;

 private:
  struct Objects;

  static int on_record(void* sampler, void* data, size_t size);
  static int after_new_files(void* sampler, void* data, size_t size);
  bool is_announced_as(const file_identity& identity, uint32_t id) const;

  std::unique_ptr<Objects> objects_;
  MemoryMapping tables_;
  const RecordHandler* handler_ = nullptr;
  std::chrono::steady_clock::time_point drain_deadline_;
  std::exception_ptr handler_failure_;
};

}  // namespace forerun
