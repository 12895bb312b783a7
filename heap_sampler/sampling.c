#include "heap_sampler/sampling.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#define STAP_SDT_ARG_CONSTRAINT r
#include <sys/sdt.h>

#define BUCKET_BITS 15
#define SLOTS_PER_BUCKET 8
#define NO_SLOT (-1)

// A sample costs microseconds while a profiler listens. A thread may take this many at once, and
// then about one every five milliseconds: beyond that, its interval grows.
#define BURST_SAMPLES 2048
#define NS_PER_SAMPLE 5000000
#define SAMPLES_PER_DOUBLING 32
#define MAX_DOUBLINGS 12

THREAD_LOCAL uint64_t bytes_until_sample;
_Atomic uint16_t samples_in_page[1 << 16];

// Sampled pointers sit in buckets. A byte for each bucket says which of its slots are taken, so
// that freeing their neighbours does not reach into the large table.
static _Atomic uint8_t taken_slots[1 << BUCKET_BITS];
// The first slots of all buckets lie together: few programs then fault in the other pages.
static _Atomic uintptr_t slots[SLOTS_PER_BUCKET][1 << BUCKET_BITS];

// A leak checker or a garbage collector would take a plain pointer in `slots` for a reference.
static uintptr_t encode_pointer(const void* pointer) { return ~(uintptr_t)pointer; }

static uint64_t base_interval = 512 << 10;
static bool is_interval_fixed;  // Whoever chooses one gets it, whatever it costs.
static bool has_run_constructor;

static THREAD_LOCAL struct {
  uint64_t interval;  // The mean that the countdown was drawn with. Zero in a new thread.
  uint64_t random;
  int64_t paid_until_ns;  // When the samples so far will have been within the rate.
} thread;

__attribute__((constructor)) static void read_interval(void) {
  const int saved_errno = errno;
  const char* text = getenv("FORERUN_HEAP_INTERVAL");
  char* end = nullptr;
  const uint64_t bytes = text ? strtoull(text, &end, 10) : 0;
  if (bytes > 0 && bytes <= 1ULL << 40 && *end == '\0') {
    base_interval = bytes;
    is_interval_fixed = true;
    thread.interval = bytes_until_sample = 0;
  }
  errno = saved_errno;
  has_run_constructor = true;
}

// The vDSO answers for the coarse clock with any clock source. A sanitizer's runtime intercepts
// clock_gettime, and allocates through dlsym() before that interceptor can be called.
static int64_t now_ns(void) {
  struct timespec now = {0, 0};
  if (has_run_constructor) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

// Above 0 and at most 1. Stirring in the time sets forked processes apart.
static double draw_uniform(int64_t now) {
  uint64_t bits = thread.random += 0x9e3779b97f4a7c15;
  bits ^= ((uint64_t)now + (uintptr_t)&thread) * 0xd6e8feb86659fd93;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (double)((bits >> 11) + 1) * 0x1p-53;
}

static void restart_countdown(void) {
  const int64_t now = now_ns();
  const int64_t full_credit = now - (int64_t)BURST_SAMPLES * NS_PER_SAMPLE;
  if (thread.interval == 0 || is_interval_fixed || thread.paid_until_ns < full_credit)
    thread.paid_until_ns = full_credit;
  int64_t doublings = (thread.paid_until_ns - now) / NS_PER_SAMPLE / SAMPLES_PER_DOUBLING;
  if (doublings < MAX_DOUBLINGS) {
    thread.paid_until_ns += NS_PER_SAMPLE;
  } else {
    doublings = MAX_DOUBLINGS;
  }
  thread.interval = base_interval << (doublings > 0 ? doublings : 0);
  bytes_until_sample = (uint64_t)(-log(draw_uniform(now)) * (double)thread.interval);
}

// The objects of a page get neighbouring buckets, so that their frees touch few cache lines.
static uint32_t bucket_of(const void* pointer) {
  const uint32_t address = (uint32_t)((uintptr_t)pointer >> 4);
  return (((address >> 8) * 0x9e3779b1U >> (32 - BUCKET_BITS)) + address) % (1U << BUCKET_BITS);
}

static int slot_holding(const void* pointer, uint32_t bucket) {
  for (unsigned left = taken_slots[bucket]; left != 0; left &= left - 1) {
    const int slot = __builtin_ctz(left);
    if (slots[slot][bucket] == encode_pointer(pointer)) return slot;
  }
  return NO_SLOT;
}

// A slot's owner is whoever set its bit. An address is there already if its free went unseen.
static bool remember(void* pointer) {
  const uint32_t bucket = bucket_of(pointer);
  if (slot_holding(pointer, bucket) != NO_SLOT) return true;
  for (int slot = 0; slot < SLOTS_PER_BUCKET; slot++) {
    if (atomic_fetch_or(&taken_slots[bucket], 1 << slot) >> slot & 1) continue;
    slots[slot][bucket] = encode_pointer(pointer);
    ++*samples_near(pointer);
    return true;
  }
  return false;
}

void* sample(void* pointer, size_t size) {
  if (thread.interval == 0) {
    restart_countdown();
    if (!is_sample_due(size)) return pointer;
  }
  const int saved_errno = errno;
  const double chance = -expm1(-(double)size / (double)thread.interval);
  const uint64_t weighted_bytes = pointer ? (uint64_t)((double)size / chance + 0.5) : 0;
  const uint64_t before = bytes_until_sample + size;
  restart_countdown();
  if (bytes_until_sample == before) bytes_until_sample++;  // See after_allocation().
  errno = saved_errno;
  if (!pointer) return pointer;
  if (remember(pointer)) {
    DTRACE_PROBE3(otel_memory, alloc, pointer, size, weighted_bytes);
  } else {
    DTRACE_PROBE(forerun, table_full);
  }
  return pointer;
}

void forget(void* pointer) {
  if (!pointer) return;
  const uint32_t bucket = bucket_of(pointer);
  const int slot = slot_holding(pointer, bucket);
  if (slot == NO_SLOT) return;
  slots[slot][bucket] = 0;
  atomic_fetch_and(&taken_slots[bucket], ~(1 << slot));
  --*samples_near(pointer);
  DTRACE_PROBE1(otel_memory, free, pointer);
}
