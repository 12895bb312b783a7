#include "daemon/heap/probe_keeper.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "daemon/capture/mapped_file.h"
#include "daemon/heap/process_state.h"
#include "daemon/process_usage.h"

namespace forerun {
namespace {

using namespace std::chrono_literals;

// By then its libraries are loaded, and most short commands have ended.
constexpr auto kSettlingTime = 20ms;
constexpr auto kForgetUnprobedAfter = 60s;
// What placing and removing probes costs the target, in page faults and stalls.
constexpr std::chrono::nanoseconds kCostPerWindow = 1ms;
constexpr size_t kMaxFinishedAttachments = 1024;
constexpr size_t kMaxProblems = 20;

bool is_same_file(const file_identity& one, const file_identity& other) {
  return one.device == other.device && one.inode == other.inode;
}

}  // namespace

void ProbeKeeper::probe_sampler(const std::filesystem::path& library) {
  if (probed_sampler_) return;
  const FileDescriptor file = open_for_reading(library);
  std::vector<ProbeSite> sites = finder_.sites_in(file, library)->sampler;
  if (sites.empty()) fail("{} is not forerun's heap sampler: it has no probes", library.string());
  for (ProbeSite& site : sites) site.cookie.flags |= PROBE_CHECKS_SCOPE;
  program_.attach(file, sites, HeapProgram::kAnyProcess, [this](FileDescriptor link) {
    sampler_links_.push_back(std::move(link));
    return true;
  });
  struct stat status{};
  fstat(file.get(), &status);
  probed_sampler_ = identity_of(status);
}

void ProbeKeeper::probe_process(pid_t pid) {
  if (const std::optional<ProcessState> state = read_process_state(pid))
    attempt(targets_[pid] = {pid, state->stack_start}, &ProbeKeeper::inspect);
}

bool ProbeKeeper::has_own_allocator(const std::filesystem::path& program) {
  const FileDescriptor file(open(program.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return file && finder_.sites_in(file, program)->defines_malloc;
}

void ProbeKeeper::probe_from_exec(pid_t pid, const std::filesystem::path& program) {
  Target& target = targets_[pid] = {pid};
  FileDescriptor file = open_for_reading(program);
  const SiteFinder::Sites sites = finder_.sites_in(file, program);
  target.files.push_back({std::make_shared<FileDescriptor>(std::move(file)), sites});
  attempt(target,
          sites->sampler.empty() ? &ProbeKeeper::attach_allocator : &ProbeKeeper::attach_sampler);
}

void ProbeKeeper::see(const heap_header& sampled) {
  const auto pid = static_cast<pid_t>(sampled.pid);
  if (pid == 0 || pid == getpid()) return;
  Target& target = targets_.try_emplace(pid, pid).first->second;
  if (target.stack_start == 0) target.stack_start = sampled.stack_start;
  target.last_seen = Clock::now();
}

void ProbeKeeper::tend() {
  const Clock::time_point now = Clock::now();
  for (auto entry = targets_.begin(); entry != targets_.end();) {
    Target& target = entry->second;
    const std::optional<ProcessState> state = read_process_state(target.pid);
    const bool is_gone =
        target.stack_start != 0 && (!state || state->stack_start != target.stack_start);
    if (is_gone || (target.files.empty() && now - target.last_seen > kForgetUnprobedAfter)) {
      release(target);
      entry = targets_.erase(entry);
      continue;
    }
    ++entry;
    if (target.stage == Stage::kNew && target.last_seen - target.first_seen > kSettlingTime)
      attempt(target, &ProbeKeeper::inspect);
    if (target.stage == Stage::kAttached && program_.account(*target.account).is_over_budget != 0) {
      ++counters_["windows"];
      target.stage = Stage::kPaused;
      target.paused_at = now;
      target.cpu_time_at_pause = cpu_time_of(target.pid);
    }
    if (target.stage == Stage::kPaused && has_earned_window(target))
      attempt(target, &ProbeKeeper::attach_allocator);
  }
  drop_finished(removals_);
}

void ProbeKeeper::release_processes() {
  for (auto& [pid, target] : targets_) release(target);
  targets_.clear();
}

void ProbeKeeper::stop() {
  release_processes();
  removals_.push_back(close_in_background(std::exchange(sampler_links_, {})));
}

const volatile probe_account* ProbeKeeper::account_of(uint32_t attachment) const {
  for (size_t index = 0; index < MAX_ACCOUNTS; ++index) {
    if (program_.account(index).attachment == attachment) return &program_.account(index);
  }
  return nullptr;
}

bool ProbeKeeper::is_whole(uint32_t attachment) const {
  const volatile probe_account* account = account_of(attachment);
  return account != nullptr ? account->is_over_budget == 0
                            : std::ranges::contains(finished_whole_, attachment);
}

bool ProbeKeeper::probes_allocator_of(pid_t pid) const {
  const auto target = targets_.find(pid);
  return target != targets_.end() && target->second.account;
}

// A sampler that is preloaded sees nothing of an allocator that is linked into the executable.
void ProbeKeeper::inspect(Target& target) {
  target.stage = Stage::kLeftAlone;
  std::vector<std::pair<CodeMapping, SiteFinder::Sites>> samplers, allocators;
  bool bypasses_preloads = false;
  for (const CodeMapping& mapping : code_mappings_of(target.pid)) {
    const SiteFinder::Sites sites = finder_.sites_in(mapping);
    bypasses_preloads |= mapping.is_executable && sites->defines_malloc && sites->sampler.empty();
    auto& found = sites->sampler.empty() ? allocators : samplers;
    // A file may be mapped in several parts.
    if ((!sites->sampler.empty() || !sites->allocator.empty()) &&
        (found.empty() || found.back().second != sites))
      found.emplace_back(mapping, sites);
  }
  const bool has_sampler = !samplers.empty() && !bypasses_preloads;
  if (!has_sampler && allocators.empty()) {
    ++counters_["processes.without_probes"];
    return;
  }
  // Of a sampler and an allocator with the same probes behind it, one is enough.
  if (has_sampler) {
    if (probed_sampler_ && std::ranges::any_of(samplers, [&](const auto& sampler) {
          return is_same_file(sampler.first.file.identity, *probed_sampler_);
        }))
      return;
    samplers.resize(1);
  }
  for (const auto& [mapping, sites] : has_sampler ? samplers : allocators) {
    std::optional<MappedFile> mapped = open_mapped_file(mapping.file);
    if (!mapped) return target.files.clear();
    target.files.push_back({std::make_shared<FileDescriptor>(std::move(mapped->fd)), sites});
  }
  has_sampler ? attach_sampler(target) : attach_allocator(target);
}

void ProbeKeeper::attach_sampler(Target& target) {
  const ProbedFile& file = target.files.front();
  program_.attach(*file.fd, file.sites->sampler, target.pid, [&](FileDescriptor link) {
    target.sampler_links.push_back(std::move(link));
    return true;
  });
  target.stage = Stage::kSampler;
}

void ProbeKeeper::attach_allocator(Target& target) {
  // Where each probe takes 100 ms to remove, a burst would slow the process for seconds.
  const bool can_hold_budget = program_.detaches_quickly() || options_.overhead_budget >= 1;
  if (options_.overhead_budget == 0 || !can_hold_budget) {
    ++counters_[can_hold_budget ? "processes.without_probes" : "processes.on_slow_kernel"];
    return release(target);
  }
  if (!guard_) guard_.emplace(program_, options_.overhead_budget);
  for (size_t index = 0; index < MAX_ACCOUNTS && !target.account; ++index) {
    if (taken_accounts_[index] || !guard_->is_clear(index)) continue;
    taken_accounts_[index] = true;
    target.account = index;
    ++counters_["processes.probed"];
  }
  if (!target.account) fail("{} processes have allocator probes already", MAX_ACCOUNTS);
  volatile probe_account& account = program_.account(*target.account);
  account.attachment = 0;
  account.spent_ns = 0;
  account.paid_until_ns = std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
  account.is_over_budget = false;
  target.stage = Stage::kAttached;
  guard_->sweep_forks_with(*target.account, duplicator_for(target));
  for (const ProbedFile& file : target.files) {
    std::vector<ProbeSite> sites = file.sites->allocator;
    for (ProbeSite& site : sites) site.cookie.account = *target.account;
    program_.attach(*file.fd, sites, target.pid, [&](FileDescriptor link) {
      return guard_->keep(*target.account, std::move(link));
    });
    if (account.is_over_budget != 0) return;
  }
  account.attachment = ++last_attachment_;
}

std::function<Links()> ProbeKeeper::duplicator_for(const Target& target) const {
  return [&program = program_, files = target.files, pid = target.pid] {
    Links links;
    for (const ProbedFile& file : files) {
      std::vector<ProbeSite> sites = file.sites->allocator;
      for (ProbeSite& site : sites) site.cookie.role = PROBE_NOTHING;
      program.attach(*file.fd, sites, pid, [&](FileDescriptor link) {
        links.push_back(std::move(link));
        return true;
      });
    }
    return links;
  };
}

// The debt is paid in the process's CPU time, so that a busy one is slowed by no more than the
// budget, however little of a CPU it gets.
bool ProbeKeeper::has_earned_window(const Target& target) {
  if (!program_.detaches_quickly() || !guard_->is_clear(*target.account)) return false;
  const probe_budget& budget = program_.budget();
  const uint64_t spent_ns = program_.account(*target.account).spent_ns;
  const uint64_t paid_until_ns = program_.account(*target.account).paid_until_ns;
  // A long attachment has paid for most of what it spent.
  const auto unpaid = std::chrono::nanoseconds(paid_until_ns) - target.paused_at.time_since_epoch();
  const auto debt = std::min(std::chrono::nanoseconds(spent_ns * budget.wall_ns_per_cost_ns),
                             2 * std::max(unpaid, std::chrono::nanoseconds(budget.max_debt_ns))) +
                    kCostPerWindow * static_cast<int64_t>(budget.wall_ns_per_cost_ns);
  // One that has gone quiet gets there in the end, too.
  constexpr int kIdleFactor = 20;
  const auto paused = Clock::now() - target.paused_at;
  return paused >= options_.min_pause &&
         (cpu_time_of(target.pid) - target.cpu_time_at_pause >= debt ||
          paused >= kIdleFactor * debt);
}

void ProbeKeeper::release(Target& target) {
  if (!target.sampler_links.empty())
    removals_.push_back(close_in_background(std::exchange(target.sampler_links, {})));
  target.files.clear();
  const bool was_attached = std::exchange(target.stage, Stage::kLeftAlone) == Stage::kAttached;
  if (!target.account) return;
  const size_t index = *std::exchange(target.account, std::nullopt);
  volatile probe_account& account = program_.account(index);
  const uint32_t attachment = account.attachment;
  account.attachment = 0;
  if (account.is_over_budget == 0) finished_whole_.push_back(attachment);
  if (account.is_over_budget != 0 && was_attached) ++counters_["windows"];
  if (finished_whole_.size() > kMaxFinishedAttachments) finished_whole_.pop_front();
  guard_->remove(index);
  taken_accounts_[index] = false;
}

void ProbeKeeper::attempt(Target& target, void (ProbeKeeper::*step)(Target&)) {
  try {
    (this->*step)(target);
  } catch (const Error& error) {
    release(target);
    if (!read_process_state(target.pid)) return;
    ++counters_["processes.without_probes"];
    if (problems_.size() < kMaxProblems)
      problems_.push_back(
          fmt::format("no heap profile of process {}: {}", target.pid, error.what()));
  }
}

}  // namespace forerun
