#include "daemon/commands/record_profiles.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/first_of.h"
#include "base/input_files.h"
#include "base/limits.h"
#include "base/printable.h"
#include "base/tell.h"
#include "daemon/capture/statistics.h"
#include "daemon/commands/heap_summary.h"
#include "daemon/commands/profile_advice.h"
#include "daemon/commands/profile_notes.h"
#include "daemon/commands/snapshot_sources.h"
#include "daemon/service/profile_job.h"
#include "output/heap/memprof.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

// Of all samples, for a binary without probes.
constexpr double kLeastProfiledShare = 0.01;
// With fewer samples, a failed profile may be chance, and does not change the exit status.
constexpr uint64_t kMinSamplesForFailure = 100;

// Large programs need most of the host, and the user can interrupt the build.
SandboxLimits get_build_limits() {
  return {.cpu_time = std::chrono::hours(2),
          .wall_time = std::chrono::hours(2),
          .memory_bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize(),
          .may_open_files = true,
          .uses_file_broker = true,
          .may_start_threads = true};
}

struct SampledBinary {
  const CodeFile* file;
  uint64_t sample_count;
};

// Those that samples hit, the busiest first.
std::vector<SampledBinary> sampled_binaries(const Snapshot& snapshot, const CodeFiles& files) {
  std::vector<SampledBinary> binaries;
  for (uint32_t index = 0; index < files.binary_count(); ++index) {
    const CodeFile& file = files.file_of(BinaryId{index});
    const auto samples = snapshot.binaries.find(file.build_id());
    const uint64_t count = samples != snapshot.binaries.end() ? sample_count(samples->second) : 0;
    if (count > 0) binaries.push_back({&file, count});
  }
  std::ranges::sort(binaries, std::greater(), &SampledBinary::sample_count);
  return binaries;
}

// For a binary without probes, debug info counts only if it is in the binary itself.
bool has_profile_metadata(const Binary& binary) {
  const BinaryFeatures features = binary.features();
  return features.has_usable_probes() || (features.has_debug_info && invites_profile(binary.elf()));
}

std::string get_file_name(const CodeFile& file) { return fs::path(file.path()).filename(); }

class ProfileWriter {
 public:
  ProfileWriter(Snapshot snapshot, const RecordProfileOptions& options, int cancel_fd)
      : snapshot_(std::move(snapshot)),
        options_(options),
        cancel_fd_(cancel_fd),
        recorded_(snapshot_.end - snapshot_.begin) {
    for (const auto& [build_id, samples] : snapshot_.binaries)
      least_samples_ += kLeastProfiledShare * sample_count(samples);
  }

  bool write_all(const CodeFiles& files) {
    for (const SampledBinary& binary : sampled_binaries(snapshot_, files)) write_samples(binary);
    for (const auto& binary : allocating_binaries(snapshot_.heap))
      write_heap(*files.file_of(binary.first));
    if (!allocators_without_debug_info_.empty()) {
      tell("No debug info, so no heap profile of the allocations in: {}\n",
           fmt::join(allocators_without_debug_info_, ", "));
    }
    if (options_.uses_default_heap_sampler && !snapshot_.heap.empty())
      tell("{}", heap_detail_advice(snapshot_.heap, recorded_));
    check_target_samples();
    print_conclusion();
    return has_succeeded_;
  }

 private:
  void write_samples(const SampledBinary& sampled) {
    const CodeFile& file = *sampled.file;
    const fs::path path = get_output_path(file, ".prof");
    const bool is_significant = sampled.sample_count >= kMinSamplesForFailure &&
                                static_cast<double>(sampled.sample_count) >= least_samples_;
    const SkipReason reason = run_job(file, path, is_significant, [&](const Binary& binary) {
      return build_from_samples(binary, sampled, path);
    });
    skipped_[reason].push_back(
        fmt::format("{} ({})", printable(get_file_name(file)), sampled.sample_count));
  }

  void write_heap(const CodeFile& file) {
    if (!file.summary().invites_profile)
      return allocators_without_debug_info_.push_back(printable(get_file_name(file)));
    const fs::path path = get_output_path(file, ".memprof");
    run_job(file, path, true,
            [&](const Binary& binary) { return build_from_heap(binary, file, path); });
  }

  SkipReason run_job(const CodeFile& file, const fs::path& path, bool is_significant,
                     const ProfileJob::Builder& build) {
    try {
      if (!file.is_unchanged()) fail("it was overwritten during the recording");
      ProfileJob job(file.fd(), file.path(), {.path = path, .max_bytes = kLargestProfile},
                     get_build_limits(), build);
      job.run_to_completion(cancel_fd_);
      const ProfileSummary& summary = job.get_summary();
      if (job.is_written()) first_builds_.try_emplace(get_file_name(file), file.build_id());
      if (summary.failure) {
        print_failure(file.path(),
                      format_profile_failure(*summary.failure, path, job.is_written()));
        has_succeeded_ &= !is_significant;
      } else {
        tell("{}", summary.description);
        rebuilds_ += summary.rebuild_advice;
      }
      return summary.skip_reason;
    } catch (const Error& error) {
      print_failure(file.path(), error.what());
      has_succeeded_ = false;
      return SkipReason::kNone;
    }
  }

  // Runs in the sandbox, so it may consume its copy of the snapshot.
  BuiltProfile build_from_samples(const Binary& binary, const SampledBinary& sampled,
                                  const fs::path& path) {
    const bool has_probes = binary.features().has_probes;
    if (!has_profile_metadata(binary)) {
      return {.summary = {.skip_reason = is_go_program(binary.elf()) ? SkipReason::kGoProgram
                                         : has_probes                ? SkipReason::kNoSymbols
                                                                     : SkipReason::kNoMetadata}};
    }
    // Such as a C++ runtime that happens to have debug info.
    if (!has_probes && static_cast<double>(sampled.sample_count) < least_samples_)
      return {.summary = {.skip_reason = SkipReason::kFewSamples}};

    Snapshot selected;
    selected.binaries.insert(snapshot_.binaries.extract(sampled.file->build_id()));
    selected.limit_rows({kDefaultMaxRows});
    selected.number_contexts_canonically();  // So that `export` rounds alike.
    const BinarySamples& samples = selected.binaries.begin()->second;
    ProfileReport report;
    BuiltProfile profile =
        build_sample_profile(binary, samples, snapshot_.counters, available_cpus(), report);

    std::vector<std::string> lines{fmt::format("Profile:  {}, from {}", path.string(),
                                               sufficiency(samples, report, recorded_))};
    lines.append_range(describe_skipped(report));
    if (const auto note = describe_inferred_branches(samples)) lines.push_back(*note);
    if (const auto note = describe_shortening(samples)) lines.push_back(*note);
    for (const std::string& warning : report.warnings) lines.push_back("warning: " + warning);
    profile.summary.description = fmt::to_string(fmt::join(lines, "\n          "));
    profile.summary.rebuild_advice =
        fmt::format("Rebuild {} with:\n  clang {} ...", get_file_name(*sampled.file),
                    clang_flags(report, path));
    return profile;
  }

  // Runs in the sandbox.
  BuiltProfile build_from_heap(const Binary& binary, const CodeFile& file, const fs::path& path) {
    const AllocationContexts contexts = find_allocation_contexts(snapshot_.heap, binary);
    if (contexts.contexts.empty()) {
      if (!contexts.problem.empty()) throw Error(contexts.problem);
      return {.summary = {.description = fmt::format("MemProf:  none for {}: {}",
                                                     get_file_name(file), kNoAllocationSites)}};
    }
    return {
        encode_memprof(contexts),
        {.description =
             fmt::format("MemProf:  {} (contexts: {})\n{}", path.string(), contexts.contexts.size(),
                         summarise_heap_profile(contexts, {recorded_, options_.cold_lifetime})),
         .rebuild_advice = fmt::format("For heap hints, rebuild {} with:\n{}", get_file_name(file),
                                       heap_build_advice(path, options_.cold_lifetime))}};
  }

  // Lost samples belong to no binary, so the target's profile cannot show that it lacks them.
  void check_target_samples() {
    if (!options_.target || !options_.target->has_profile_metadata) return;
    const auto samples = snapshot_.binaries.find(options_.target->build_id);
    const uint64_t count = samples != snapshot_.binaries.end() ? sample_count(samples->second) : 0;
    const Statistics statistics = Statistics::from_counters(snapshot_.counters);
    const auto max_loss = std::ranges::max_element(statistics.losses);
    if (count < kMinSamplesForFailure && *max_loss >= kMinSamplesForFailure) {
      const auto cause = static_cast<Loss>(max_loss - statistics.losses.begin());
      print_failure(options_.target->name,
                    fmt::format("its profile received {} samples, and {} were lost ({})", count,
                                *max_loss, name_of(cause).words));
      has_succeeded_ = false;
    } else if (count == 0) {
      tell("No sample hit the code of {}, so it has no profile.\n", options_.target->name);
    }
  }

  static void print_failure(std::string_view binary, std::string_view cause) {
    tell("Failed:   {}: {}\n", printable(binary), printable(cause));
  }

  void print_skipped(SkipReason reason, std::string_view label) {
    constexpr size_t kMaxListed = 5;
    const std::vector<std::string>& binaries = skipped_[reason];
    if (binaries.empty()) return;
    tell("{}, so no profile (samples): {}{}\n", label,
         fmt::join(first_of(binaries, kMaxListed), ", "),
         binaries.size() > kMaxListed ? ", ..." : "");
  }

  void print_conclusion() {
    const bool lacks_only_metadata = skipped_.size() == 1 &&
                                     skipped_.contains(SkipReason::kNoMetadata) &&
                                     !(options_.target && options_.target->has_profile_metadata);
    print_skipped(SkipReason::kNoMetadata, "No probes or debug info");
    print_skipped(SkipReason::kNoSymbols, "Probes but no symbol table");
    print_skipped(SkipReason::kFewSamples, "No probes and little time");
    print_skipped(SkipReason::kGoProgram, "Written in Go");
    if (lacks_only_metadata && rebuilds_.empty()) {
      tell(
          "Compile with -g -fpseudo-probe-for-profiling, or give an unstripped binary to "
          "`forerun export --binary`.\n");
    } else if (!skipped_[SkipReason::kNoSymbols].empty()) {
      tell("Give the unstripped binary to `forerun export --binary`.\n");
    }
    tell("{}", rebuilds_);
  }

  fs::path get_output_path(const CodeFile& file, std::string_view extension) const {
    std::string name = get_file_name(file);
    const auto first_build = first_builds_.find(name);
    if (first_build != first_builds_.end() && first_build->second != file.build_id())
      name += fmt::format("-{:.8}", file.build_id());
    return (options_.output_directory / name.append(extension)).lexically_normal();
  }

  Snapshot snapshot_;
  const RecordProfileOptions& options_;
  int cancel_fd_;
  std::chrono::duration<double> recorded_;
  double least_samples_ = 0;
  HashMap<std::string, std::string> first_builds_;  // By name.
  std::map<SkipReason, std::vector<std::string>> skipped_;
  std::vector<std::string> allocators_without_debug_info_;
  std::string rebuilds_;
  bool has_succeeded_ = true;
};

}  // namespace

std::optional<TargetBuild> inspect_target_build(const fs::path& executable,
                                                const std::string& name) {
  const FileDescriptor file = open_regular_file(executable);
  if (!file) return std::nullopt;
  const std::string path = resolve_path(executable);
  const auto inspect_binary = [&](const FileDescriptor& passed) {
    const Binary binary({path}, ElfFile(passed, path));
    ByteWriter out;
    out.sized_string(binary.elf().build_id());
    out.uleb(has_profile_metadata(binary) || binary.features().has_probes ? 1 : 0);
    out.sized_string(build_advice(name, binary).value_or(""));
    return std::move(out).data();
  };
  try {
    const std::string response =
        run_in_sandbox({.may_open_files = true, .uses_file_broker = true}, file, inspect_binary);
    ByteReader in(as_bytes(response), "the sandbox's response");
    return TargetBuild{name, std::string(in.sized_string()), in.uleb() != 0,
                       printable(in.sized_string())};
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool write_record_profiles(Snapshot snapshot, const CodeFiles& files,
                           const RecordProfileOptions& options, int cancel_fd) {
  try {
    return ProfileWriter(std::move(snapshot), options, cancel_fd).write_all(files);
  } catch (const Cancelled&) {
    tell(
        "forerun: interrupted while building profiles. `forerun export` builds them from the "
        "snapshot.\n");
    return false;
  }
}

}  // namespace forerun
