#include "daemon/commands/export_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/first_of.h"
#include "base/overwrite_guard.h"
#include "base/tell.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;
constexpr size_t kMaxBuildsListed = 100;

std::string build_id_of(const fs::path& binary) {
  std::string name = binary.string();
  if (name.empty()) return name;
  if (name.size() < 16 || !std::ranges::all_of(name, ::isxdigit) || fs::exists(binary))
    return ElfFile(binary).build_id();
  std::ranges::transform(name, name.begin(), ::tolower);
  return name;
}

// Other builds of the same program come first.
std::string list_builds(const Snapshot& snapshot, const fs::path& binary) {
  std::vector<std::tuple<bool, std::string, std::string>> builds;
  builds.reserve(snapshot.binaries.size());
  for (const auto& [id, samples] : snapshot.binaries)
    builds.emplace_back(fs::path(samples.path).filename() != binary.filename(), samples.path, id);
  std::ranges::sort(builds);
  std::string list;
  for (const auto& [_, path, id] : first_of(builds, kMaxBuildsListed))
    list += fmt::format("\n  {} {:?}", id, path);
  if (builds.size() > kMaxBuildsListed)
    list += fmt::format("\n  and {} more", builds.size() - kMaxBuildsListed);
  return list.empty() ? " nothing" : list;
}

}  // namespace

ExportJob::ExportJob(const ExportOptions& options)
    : options_(options),
      output_(options.output),
      finder_(options.debug_folders),
      build_id_(build_id_of(options.binary.binary)) {}

const std::string& ExportJob::build_id() const {
  if (!has_binary()) fail("this format is for one binary: choose it with --binary");
  return build_id_;
}

const MergedSnapshots& ExportJob::load(const BuildIdFilter& is_wanted) {
  merged_ = merge_snapshots(options_.snapshots, is_wanted);
  if (options_.output != "-") check_overwrite(options_.output);  // Before the slow steps.
  merged_.print_problems();
  return merged_;
}

const BinarySamples& ExportJob::samples() const {
  const auto found = merged_.sum.binaries.find(build_id());
  if (found != merged_.sum.binaries.end()) return found->second;
  const fs::path& name = options_.binary.binary;
  fail(
      "the snapshots have no samples of build id {}{}. A rebuilt binary has a new id: give the "
      "very one that ran. They have:{}",
      build_id_, fs::exists(name) ? fmt::format(" ({})", name.string()) : "",
      list_builds(merged_.sum, name));
}

Binary ExportJob::open_binary(const std::string& recorded_path) {
  const std::optional<BinaryPaths> paths = finder_.find(build_id(), recorded_path, options_.binary);
  for (const std::string& problem : finder_.take_problems())
    tell("forerun: warning: {}\n", problem);
  if (paths) return Binary(*paths);
  if (const fs::path& name = options_.binary.binary; fs::exists(name)) {
    fail("{} holds only debug info: give --binary the program, and --debug-binary this file",
         name.string());
  }
  fail(
      "cannot find build {}, which ran as {:?}. Give its path to --binary or its folder to "
      "--debug-dir, or set DEBUGINFOD_URLS.",
      build_id_, recorded_path);
}

void ExportJob::write(std::string_view bytes) {
  output_.write(bytes);
  output_.commit();
}

void ExportJob::write_profile(std::string_view bytes, std::optional<ProfileFailure> failure) {
  if (!failure && bytes.empty())
    failure = {true, "is empty: the snapshots have no counts of the kind that this format holds"};
  if (!failure) failure = diagnose_sample_loss(merged_.sum.counters);
  commit_profile(output_, options_.output, bytes, failure);
}

}  // namespace forerun
