#include "daemon/import/import.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/parallel.h"
#include "daemon/import/shared_counts.h"

namespace forerun::perf {
namespace {

constexpr size_t kMostEvents = 1 << 24;

// The more a thread sums by itself, the less is added twice; but memory should hardly grow with the
// number of threads.
size_t most_unshared_edges(unsigned threads) { return std::max((1U << 19) / threads, 1U << 16); }

class ParallelImport {
 public:
  ParallelImport(Recording& recording, std::string_view name, const Binary& binary,
                 const ImportOptions& options)
      : recording_(recording), name_(name), binary_(binary), options_(options), code_(binary) {}

  ImportResult run() && {
    parallel_for(options_.threads, options_.threads, [this](size_t) { work(); });
    if (failure_) std::rethrow_exception(failure_);
    result_.warnings = recording_.warnings;
    diagnose();
    result_.counts = std::move(counts_).sum();
    return std::move(result_);
  }

 private:
  void work() {
    SampleImporter importer(binary_, code_, options_, name_);
    size_t applied_events = 0;
    size_t number = 0;
    try {
      while (const Batch batch = next_batch(importer.spaces, applied_events, number)) {
        batch(importer);
        if (importer.counts.ranges.size() + importer.counts.branches.size() >
            most_unshared_edges(options_.threads)) {
          counts_.take(importer.counts);
        }
      }
    } catch (...) {
      // The earliest failure is reported, whichever thread meets one first.
      const std::scoped_lock lock(input_mutex_);
      if (!failure_ || number < failed_batch_) {
        failure_ = std::current_exception();
        failed_batch_ = number;
      }
      return;
    }
    counts_.take(importer.counts);
    const std::scoped_lock lock(result_mutex_);
    result_.statistics.add(importer.statistics);
  }

  // Each thread replays the events into address spaces of its own, so lookups need no lock.
  Batch next_batch(AddressSpaces& spaces, size_t& applied_events, size_t& number) {
    const std::scoped_lock lock(input_mutex_);
    if (failure_) return nullptr;
    number = batches_++;
    Batch batch = recording_.next_batch(events_);
    if (events_.size() > kMostEvents) {
      fail("{} has more than {} mmap, fork and exec events; record fewer processes", name_,
           kMostEvents);
    }
    while (applied_events < events_.size()) spaces.apply(events_[applied_events++]);
    return batch;
  }

  void diagnose() {
    AddressSpaces spaces(binary_, options_.target);
    for (const ProcessEvent& event : events_) spaces.apply(event);
    const ImportStatistics& statistics = result_.statistics;
    for (const auto& [problem, lines] : statistics.bad_lines) {
      result_.warnings.push_back(fmt::format("{} lines {}; the first is {}:{}: '{}'", lines.count,
                                             problem, name_, lines.first, lines.first_text));
    }
    const std::string& binary = binary_.elf().name();
    if (!spaces.has_seen_binary() && !spaces.other_build_id().empty()) {
      fail("{} was recorded with another build of {}: build id {}, not {}", name_, binary,
           spaces.other_build_id(), binary_.elf().gnu_build_id());
    }
    if (statistics.used == 0) fail("{}", why_nothing_is_usable(spaces));
    if (!spaces.has_seen_binary()) {
      result_.warnings.push_back(fmt::format(
          "{} has no mmap event for {}, so its link-time addresses were assumed", name_, binary));
    }
  }

  std::string why_nothing_is_usable(const AddressSpaces& spaces) const {
    const ImportStatistics& statistics = result_.statistics;
    const std::string& binary = binary_.elf().name();
    if (statistics.samples == 0) {
      return fmt::format(
          "{} has no samples with branch records (perf record -b, then perf script "
          "-F ip,brstack){}",
          name_, result_.warnings.empty() ? "" : ": " + result_.warnings.back());
    }
    if (statistics.without_branches == statistics.samples) {
      return fmt::format(
          "none of the {} samples in {} has branch records; record with `perf "
          "record -b` or, on a CPU without them, with `forerun record`",
          statistics.samples, name_);
    }
    if (!spaces.has_seen_binary()) {
      return fmt::format(
          "{} has no mmap event for {}{}; check the file's name, and give perf "
          "script --show-mmap-events",
          name_, binary, options_.target.pid ? " in that process" : "");
    }
    return fmt::format("none of the {} samples in {} is usable for {}", statistics.samples, name_,
                       binary);
  }

  Recording& recording_;
  std::string_view name_;
  const Binary& binary_;
  const ImportOptions& options_;
  const CodeMap code_;

  std::mutex input_mutex_;  // Guards `recording_` and the next four.
  std::vector<ProcessEvent> events_;
  size_t batches_ = 0;
  std::exception_ptr failure_;
  size_t failed_batch_ = 0;

  SharedCounts counts_;
  std::mutex result_mutex_;
  ImportResult result_;
};

}  // namespace

ImportResult import_recording(Recording& recording, std::string_view name, const Binary& binary,
                              const ImportOptions& options) {
  return ParallelImport(recording, name, binary, options).run();
}

}  // namespace forerun::perf
