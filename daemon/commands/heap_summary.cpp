#include "daemon/commands/heap_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/first_of.h"
#include "base/printable.h"
#include "base/sizes.h"
#include "daemon/commands/profile_advice.h"
#include "output/heap/densest_interval.h"
#include "symbolize/demangle.h"

namespace forerun {
namespace {

using Seconds = std::chrono::duration<double>;
using Contexts = std::vector<const AllocationContext*>;

constexpr size_t kMaxColdListed = 10, kMaxLargestListed = 3, kMaxCallsListed = 4;

std::string indented(std::string_view text) { return fmt::format("          {}\n", text); }

std::string describe_amount(const Contexts& contexts) {
  double bytes = 0;
  for (const AllocationContext* context : contexts) bytes += context->evidence.amount.bytes;
  return fmt::format("{} in {} context{}", describe_bytes(bytes), contexts.size(),
                     contexts.size() == 1 ? "" : "s");
}

// The standard library's own layers say nothing about which context this is.
std::string describe_calls(const AllocationContexts& all, const AllocationContext& context) {
  std::vector<std::string> calls;
  for (const CallId id : context.calls) {
    if (id == kOutsideCall || calls.size() == kMaxCallsListed) break;
    const SourceCall& call = all.call(id);
    const std::string name = abbreviate(demangle(call.function->text, NameDetail::kName));
    if (calls.size() == 1 && (calls[0].starts_with("std::") || calls[0].starts_with("__gnu_cxx::")))
      calls.clear();
    calls.push_back(printable(fmt::format("{} ({})", name, call.place)));
  }
  return fmt::format("{}", fmt::join(calls, " < "));
}

std::string list_cold(const AllocationContexts& all, const Contexts& cold) {
  std::string text = indented(fmt::format("Cold: {}", describe_amount(cold)));
  for (const AllocationContext* context : first_of(cold, kMaxColdListed)) {
    const HeapEvidence& evidence = context->evidence;
    text += indented(fmt::format("{:>9}  {}", describe_bytes(evidence.amount.bytes),
                                 describe_calls(all, *context)));
    text += indented(fmt::format(
        "{:9}  {} sampled, lived {}, at most {:.2g} accesses per byte per second{}", "",
        evidence.amount.samples, describe_duration(Seconds(evidence.lifetime_seconds)),
        evidence.density_bound,
        context->uses_operator_new ? "" : "; no hint, as clang hints only operator new"));
  }
  if (cold.size() > kMaxColdListed)
    text += indented(fmt::format("and {} more", cold.size() - kMaxColdListed));
  return text;
}

std::string list_largest(const AllocationContexts& all) {
  std::string text = indented("Most allocated:");
  for (const AllocationContext& context : first_of(all.contexts, kMaxLargestListed)) {
    text += indented(fmt::format(
        "{:>9}  {}{}", describe_bytes(context.evidence.amount.bytes), describe_calls(all, context),
        context.live_bytes > 0 ? fmt::format("; {} still live", describe_bytes(context.live_bytes))
                               : ""));
  }
  return text;
}

std::string describe_undecided(const Contexts& undecided, Seconds recorded) {
  const double shortfall = undecided.front()->evidence.shortfall();
  return indented(fmt::format("Long-lived, but with too little evidence to be cold: {}",
                              describe_amount(undecided))) +
         (std::isfinite(shortfall)
              ? indented(fmt::format("A verdict on the largest takes about {} at this frequency.",
                                     describe_duration(recorded * shortfall)))
              : "");
}

}  // namespace

std::string summarise_heap_capture(const std::map<std::string, uint64_t>& counters) {
  const auto count = [&](std::string_view name) -> uint64_t {
    const auto found = counters.find(fmt::format("heap.{}", name));
    return found != counters.end() ? found->second : 0;
  };
  const uint64_t from_sampler = count("samples.sampler"), from_probes = count("samples.allocator");
  std::string text = fmt::format(
      "Heap:     {} sampled allocations: {} from the sampler, {} from allocator probes\n",
      from_sampler + from_probes, from_sampler, from_probes);
  if (count("processes.probed") > 0)
    text += indented("Allocator probes see nothing that was allocated before they were attached.");
  if (count("windows") > 0) {
    text +=
        indented(fmt::format("They exceeded their budget, and so ran in short windows ({}). Those "
                             "give relative sizes and counts.",
                             count("windows")));
    text += indented(
        "Cold hints then need the sampler: start the program with `forerun record "
        "--heap -- COMMAND`, or preload libforerun_heap.so.");
  }
  if (count("processes.on_slow_kernel") > 0) {
    text += indented(
        "This kernel removes allocator probes too slowly to hold a budget, so none "
        "were placed.");
    text += indented("Preload libforerun_heap.so, or accept any slowdown with --heap-budget 100%.");
  }
  if (count("processes.without_probes") > 0)
    text += indented(fmt::format("{} processes got no probes.", count("processes.without_probes")));
  if (count("cut_stacks") > 0)
    text += indented(fmt::format("{} stacks lack their outermost frames.", count("cut_stacks")));
  if (const uint64_t unknown = count("unknown_callers"); unknown > 0) {
    text += indented(fmt::format(
        "Allocations in no profile, as their caller has no readable file: {}", unknown));
  }
  constexpr std::pair<std::string_view, std::string_view> kLosses[] = {
      {"ring_full", "the ring buffer was full"},
      {"map_full", "too many sampled objects were live"},
      {"no_memory", "the kernel had no memory for them"},
      {"sampler_full", "the sampler's table was full"},
      {"unseen_free", "they were freed in a way that no probe sees"}};
  for (const auto& [key, cause] : kLosses) {
    if (const uint64_t lost = count(fmt::format("lost.{}", key)); lost > 0)
      text += indented(fmt::format("Lost {}, as {}.", lost, cause));
  }
  constexpr std::pair<std::string_view, std::string_view> kUnobservableCauses[] = {
      {"shared_mapping", "they lie in shared mappings"},
      {"asynchronous_io", "they are buffers for asynchronous or zero-copy I/O"},
      {"unknown_buffers", "their process gives a device or io_uring buffers at unknown addresses"}};
  for (const auto& [key, cause] : kUnobservableCauses) {
    if (const uint64_t objects = count(fmt::format("unobservable.{}", key)); objects > 0)
      text +=
          indented(fmt::format("Sampled objects that count as busy, as {}: {}", cause, objects));
  }
  if (const uint64_t samples = count("unattributed_samples"); samples > 0) {
    text += indented(fmt::format(
        "Samples that count as accesses to every object, as their addresses are unknown: {}",
        samples));
  }
  return text;
}

std::string summarise_heap_profile(const AllocationContexts& contexts,
                                   const HeapSummaryOptions& options) {
  std::map<Coldness, Contexts> by_verdict;
  for (const AllocationContext& context : contexts.contexts)
    by_verdict[context.evidence.coldness(options.cold_lifetime)].push_back(&context);

  std::string text = contexts.problem.empty() ? "" : indented("warning: " + contexts.problem);
  text += list_largest(contexts);
  if (by_verdict.contains(Coldness::kCold)) {
    text += list_cold(contexts, by_verdict[Coldness::kCold]);
  } else if (options.recorded < options.cold_lifetime) {
    text += indented(fmt::format(
        "The recording was too short for anything to be cold: that takes a lifetime of {:g} s.",
        options.cold_lifetime.count()));
  } else {
    text += indented("Nothing is cold.");
  }
  if (by_verdict.contains(Coldness::kUndecided))
    text += describe_undecided(by_verdict[Coldness::kUndecided], options.recorded);
  if (by_verdict.contains(Coldness::kUntracked)) {
    text += indented(fmt::format("Not watched without a gap, and so not cold: {}",
                                 describe_amount(by_verdict[Coldness::kUntracked])));
  }
  return text;
}

std::string heap_detail_advice(const HeapProfile& profile, Seconds recorded) {
  const std::optional<uint64_t> interval = densest_interval(profile, recorded);
  return interval ? fmt::format(
                        "For small objects and small contexts, at a higher cost, record "
                        "with: --heap-interval {} -F 10000\n",
                        *interval)
                  : "";
}

std::string heap_build_advice(const std::filesystem::path& profile, Seconds cold_lifetime) {
  return fmt::format(
      "  compile: clang++ -O2 -g -flto=thin -fmemory-profile-use={}{} ...\n"
      "  link:    clang++ -O2 -flto=thin -fuse-ld=lld -Wl,-mllvm,-enable-memprof-context-"
      "disambiguation,-mllvm,-optimize-hot-cold-new,-mllvm,-supports-hot-cold-new ...\n"
      "  To keep pseudo probes, add the sample profile's flags: a heap profile alone drops them.\n"
      "  The hints are calls of operator new(size_t, __hot_cold_t).\n"
      "  Google's TCMalloc honours them; with glibc or gperftools alone, the program does not "
      "link.\n",
      shell_word(profile.string()),
      cold_lifetime == kColdLifetime
          ? ""
          : fmt::format(" -mllvm -memprof-ave-lifetime-cold-threshold={:.0f}",
                        cold_lifetime.count()));
}

}  // namespace forerun
