#pragma once

#include <functional>
#include <memory>
#include <span>

#include "daemon/capture/attachment.h"
#include "daemon/heap/probe_sites.h"

namespace forerun {

// bpf/heap/heap.bpf.c, loaded beside a Sampler, whose ring buffer its records join.
class HeapProgram {
 public:
  static constexpr pid_t kAnyProcess = -1;

  HeapProgram(const Sampler& sampler, uint64_t sample_interval, uint32_t max_live_objects);
  HeapProgram(const HeapProgram&) = delete;
  HeapProgram& operator=(const HeapProgram&) = delete;
  ~HeapProgram();

  // Passes each link to `keep` as soon as it exists, and stops if that returns false.
  void attach(const FileDescriptor& file, std::span<const ProbeSite> sites, pid_t pid,
              const std::function<bool(FileDescriptor)>& keep) const;
  // Whether one link holds many probes. Otherwise each takes a tenth of a second to remove.
  bool detaches_quickly() const { return has_multi_links_; }

  // The kernel changes these while they are read.
  volatile probe_account& account(size_t index) const;
  probe_budget& budget() const;
  uint64_t losses(heap_loss cause) const;
  // What the kernel holds for the maps that it does not share.
  uint64_t memory_bytes() const;

  // Becomes readable when an account has gone over its budget or forked, until the alarms are
  // cleared.
  int alarms_fd() const;
  void clear_alarms() const;

  void forget_objects_unless(const std::function<bool(uint32_t attachment)>& is_wanted) const;

 private:
  struct Objects;

  FileDescriptor attach_many(const std::string& path, std::span<const ProbeSite> sites, pid_t pid,
                             bool at_return) const;
  FileDescriptor attach_one(const std::string& path, const ProbeSite& site, pid_t pid) const;

  bool has_multi_links_;
  std::unique_ptr<Objects> objects_;
};

}  // namespace forerun
