#pragma once

#include <bitset>
#include <deque>
#include <map>

#include "daemon/heap/heap_options.h"
#include "daemon/heap/probe_guard.h"
#include "daemon/heap/site_finder.h"

namespace forerun {

// Decides which probes each process gets: a sampler's if it has one, and otherwise its allocator's,
// for as long as they fit the budget and again whenever the process has earned them. It learns of
// processes from the CPU samples, so it never reaches beyond their scope.
class ProbeKeeper {
 public:
  ProbeKeeper(const HeapProgram& program, SiteFinder& finder, const HeapOptions& options)
      : program_(program), finder_(finder), options_(options) {}

  // In every process of the program's scope, from its first allocation on.
  void probe_sampler(const std::filesystem::path& library);
  void probe_process(pid_t pid);
  bool has_own_allocator(const std::filesystem::path& program);
  // For a process that is about to exec such a program.
  void probe_from_exec(pid_t pid, const std::filesystem::path& program);

  void see(const heap_header& sampled);
  void tend();
  void release_processes();
  void stop();

  // Whether the attachment's probes missed nothing from its beginning until now or its end.
  bool is_whole(uint32_t attachment) const;
  bool is_active(uint32_t attachment) const { return account_of(attachment) != nullptr; }
  bool probes_allocator_of(pid_t pid) const;

  const std::map<std::string, uint64_t>& counters() const { return counters_; }
  std::vector<std::string> take_problems() { return std::exchange(problems_, {}); }

 private:
  using Clock = std::chrono::steady_clock;
  enum class Stage : uint8_t { kNew, kLeftAlone, kSampler, kAttached, kPaused };

  struct ProbedFile {
    std::shared_ptr<const FileDescriptor> fd;
    SiteFinder::Sites sites;
  };

  struct Target {
    pid_t pid = 0;
    uint64_t stack_start = 0;  // Zero until its exec.
    Clock::time_point first_seen = Clock::now();
    Clock::time_point last_seen = first_seen;
    Stage stage = Stage::kNew;
    std::vector<ProbedFile> files;
    Links sampler_links;
    std::optional<size_t> account;
    Clock::time_point paused_at;
    std::chrono::nanoseconds cpu_time_at_pause{};
  };

  const volatile probe_account* account_of(uint32_t attachment) const;
  void inspect(Target& target);
  void attach_sampler(Target& target);
  void attach_allocator(Target& target);
  std::function<Links()> duplicator_for(const Target& target) const;
  bool has_earned_window(const Target& target);
  void release(Target& target);
  void attempt(Target& target, void (ProbeKeeper::*step)(Target&));

  const HeapProgram& program_;
  SiteFinder& finder_;
  HeapOptions options_;
  std::optional<ProbeGuard> guard_;
  std::optional<file_identity> probed_sampler_;
  Links sampler_links_;
  std::vector<std::future<void>> removals_;
  std::map<pid_t, Target> targets_;
  std::bitset<MAX_ACCOUNTS> taken_accounts_;
  uint32_t last_attachment_ = 0;
  std::deque<uint32_t> finished_whole_;
  std::map<std::string, uint64_t> counters_;
  std::vector<std::string> problems_;
};

}  // namespace forerun
