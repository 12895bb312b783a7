#include "daemon/service/memory_budget.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "daemon/process_usage.h"

namespace forerun {
namespace {

constexpr uint64_t kBytesPerCpu = 500'000;
constexpr uint64_t kRingBytesPerCpu = 256 << 10;
constexpr uint64_t kMinRingBytes = 2 << 20;
// The program's pages that are touched after its start, and the files' that the sandbox has mapped.
constexpr uint64_t kLaterFileBytes = 8'000'000;
// A hash table that doubles holds three times its size for a moment. Encoding takes less.
constexpr uint64_t kPeakPerByteOfGrowth = 2;
// If the counts are smaller than this, emptying them is no help.
constexpr uint64_t kMinGrowthBytes = 2'000'000;
constexpr int kMappedAllocationBytes = 128 << 10;

}  // namespace

MemoryBudget::MemoryBudget(const Settings& settings)
    : settings_(settings),
      cpus_(sysconf(_SC_NPROCESSORS_CONF)),
      program_bytes_(memory_of(getpid()).file_bytes + kLaterFileBytes) {
  // Left to itself, glibc raises this threshold, and then keeps what outgrown tables took.
  mallopt(M_MMAP_THRESHOLD, kMappedAllocationBytes);
}

uint64_t MemoryBudget::limit() const { return settings_.memory_bytes + kBytesPerCpu * cpus_; }

uint32_t MemoryBudget::ring_bytes() const {
  return std::bit_floor(std::max(kMinRingBytes, kRingBytesPerCpu * cpus_));
}

SandboxLimits MemoryBudget::parser_limits() const {
  return {.cpu_time = std::chrono::seconds(2),
          .wall_time = std::chrono::seconds(10),
          .memory_bytes = settings_.memory_bytes / 4};
}

uint64_t MemoryBudget::usage(const Sampler& sampler, const Recorder& recorder) const {
  const std::optional<pid_t> parser = recorder.files().reader().pid();
  const uint64_t heap_maps =
      recorder.heap() != nullptr ? recorder.heap()->kernel_memory_bytes() : 0;
  return sampler.memory_bytes() + heap_maps + program_bytes_ + memory_of(getpid()).anonymous_bytes +
         (parser ? memory_of(*parser).anonymous_bytes : 0);
}

bool MemoryBudget::needs_snapshot(const Sampler& sampler, const Recorder& recorder) const {
  const uint64_t heap = memory_of(getpid()).anonymous_bytes;
  const uint64_t growth = heap - std::min(heap, heap_after_snapshot_);
  return growth > kMinGrowthBytes &&
         usage(sampler, recorder) + kPeakPerByteOfGrowth * growth > limit();
}

void MemoryBudget::note_snapshot() {
  malloc_trim(0);
  heap_after_snapshot_ = memory_of(getpid()).anonymous_bytes;
}

}  // namespace forerun
