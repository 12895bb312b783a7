// Hashes of a file's code, with which BPF compares code that a process has copied or could modify.
#pragma once

#include "bpf/portable.h"

#define TEXT_CHUNK_BYTES 128
#define CHUNKS_PER_TEXT_BLOCK 512
#define TEXT_BLOCK_BYTES (TEXT_CHUNK_BYTES * CHUNKS_PER_TEXT_BLOCK)

// Describes one aligned block of a file.
struct text_hashes {
  // The file offsets that bound its executable bytes. Other bytes are hashed as zeros, because a
  // loader need not copy them.
  u32 begin;
  u32 end;
  u32 chunks[CHUNKS_PER_TEXT_BLOCK];
};

// `words` holds TEXT_CHUNK_BYTES bytes.
INLINE u32 hash_text_chunk(const u64* words) {
  const u64 multiplier = 0x9e3779b97f4a7c15;
  u64 hash = multiplier;
  NO_UNROLL
  for (int index = 0; index < TEXT_CHUNK_BYTES / 8; index++) {
    hash = (hash ^ words[index]) * multiplier;
    hash ^= hash >> 29;
  }
  return (u32)(hash * multiplier >> 32);
}
