// Picks allocations at random by bytes, and fires OpenTelemetry's probes for them and their frees.
// It takes no lock, allocates nothing and makes no system call, so it is as safe with threads, fork
// and signals as the allocator that it wraps.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
// Any other model may call malloc on a thread's first access.
#define THREAD_LOCAL thread_local __attribute__((tls_model("initial-exec")))

extern HIDDEN THREAD_LOCAL uint64_t bytes_until_sample;

// How many live sampled objects start in each page, modulo 256 MiB. Nearly every free reads only
// its page's count, and one cache line of these serves 128 KiB of heap.
extern HIDDEN _Atomic uint16_t samples_in_page[1 << 16];

static inline _Atomic uint16_t* samples_near(const void* pointer) {
  return &samples_in_page[(uint16_t)((uintptr_t)pointer >> 12)];
}

// If this returns true, sample() must follow.
static inline bool is_sample_due(size_t size) {
  return RARELY(__builtin_sub_overflow(bytes_until_sample, size, &bytes_until_sample));
}

static inline bool may_be_sampled(const void* pointer) {
  return RARELY(atomic_load_explicit(samples_near(pointer), memory_order_relaxed));
}

// Returns `pointer`, which is null if the allocation failed.
HIDDEN void* sample(void* pointer, size_t size);
// Call it before the real free, after which another thread may get the same address.
HIDDEN void forget(void* pointer);

static inline void before_free(void* pointer) {
  if (may_be_sampled(pointer)) forget(pointer);
}

// For a function that may be built on another wrapped one, as operator new often is on malloc. If
// the countdown is no longer `before`, the inner call has counted this allocation.
static inline void* after_allocation(uint64_t before, void* pointer, size_t size) {
  return bytes_until_sample == before && is_sample_due(size) ? sample(pointer, size) : pointer;
}
