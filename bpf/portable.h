// What lets one header compile as C for BPF and as C++ for the daemon and its tests.
#pragma once

#include <linux/types.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

#define INLINE static inline __attribute__((always_inline))

// The verifier checks a global function once, whatever its callers do, so these keep large
// programs within its limits. It takes their pointer arguments to be possibly null. Linux 6.1 and
// 6.12 allow a call chain 8 frames and 512 bytes of stack, at least 32 bytes a frame.
#ifdef __bpf__
#define SUBPROGRAM __attribute__((noinline))
#else
#define SUBPROGRAM static inline
#endif

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define NO_UNROLL _Pragma("clang loop unroll(disable)")
#ifndef __clang__
#undef NO_UNROLL
#define NO_UNROLL
#endif

// Hides a value from the optimiser, which would otherwise drop bounds that the verifier needs, or
// turn arithmetic into branches, as BPF has no conditional move.
INLINE u64 opaque(u64 value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}

// An index that the verifier can see is below `size`, a power of two.
INLINE u64 wrap(u64 index, u64 size) { return opaque(index) & (size - 1); }

INLINE u64 is_nonzero(u64 value) { return (value | opaque(-value)) >> 63; }

// The bits of `chosen` where `mask` is set, of `other` elsewhere.
INLINE u64 blend(u64 mask, u64 chosen, u64 other) { return other ^ ((chosen ^ other) & mask); }

// All ones if `bit` is 1, none if it is 0.
INLINE u64 mask_if(u64 bit) { return opaque(-bit); }
