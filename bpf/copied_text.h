// Attributes code to a file that does not back it: text that a loader has copied to huge pages or
// other memory, and text that has been written to.
//
// The file is that of a nearby mapping, or the executable. Every sample compares the chunks of code
// that it uses with the file's hashes. No result is kept, so none can outlive a write, a mapping or
// a process.
#pragma once

#include "bpf/guarded_read.h"
#include "bpf/kernel_files.h"

#define MAX_OFFSET_BITS 31
#define MAX_ANCHOR_STEPS 4
#define QUERY_RETRY_NS 50000000

// An unparsed_cause by file id.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MAX_ANNOUNCED_FILES / 4);
  __type(key, u32);
  __type(value, u32);
} unparsed_files SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, MAX_TEXT_QUERIES);
  __type(key, struct text_query);
  __type(value, struct text_answer);
} text_answers SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, MAX_TEXT_BLOCKS);
  __type(key, struct text_block_key);
  __type(value, struct text_hashes);
} text_blocks SEC(".maps");

// Returns the state of the answer to own_kernel_copy()'s `request`, and sets its `answer`. Sends
// the query if it is new or overdue.
SUBPROGRAM int get_text_answer(void) {
  struct kernel_copy* copy = own_kernel_copy();
  if (!copy) return ANSWER_PENDING;
  struct text_answer* known = bpf_map_lookup_elem(&text_answers, &copy->request.query);
  if (known && known->state != ANSWER_PENDING) {
    copy->answer = *known;
    return (int)copy->answer.state;
  }
  const u64 now_ns = bpf_ktime_get_ns();
  if (known && now_ns < known->retry_ns) return ANSWER_PENDING;
  copy->answer = (struct text_answer){.retry_ns = now_ns + QUERY_RETRY_NS};
  bpf_map_update_elem(&text_answers, &copy->request.query, &copy->answer, BPF_ANY);
  copy->request.type = RECORD_TEXT_QUERY;
  bpf_ringbuf_output(&new_files, &copy->request, sizeof copy->request, BPF_RB_FORCE_WAKEUP);
  return ANSWER_PENDING;
}

// Gives `region` the file of the anchor at `anchor_address`, if its text lies there. The caller has
// set the query's `kind`, `file` and `offset`.
INLINE bool apply_anchor(struct region* region, struct kernel_copy* copy, u64 anchor_address) {
  struct text_query* query = &copy->request.query;
  query->distance = (s64)(region->start - anchor_address);
  query->size = region->end - region->start;
  if (query->file == NO_FILE || get_text_answer() != ANSWER_TEXT) return false;
  region->file = query->file;
  region->load_bias = region->start - copy->answer.offset;
  region->access |= ACCESS_UNVERIFIED;
  return true;
}

enum anchor_result { ANCHOR_APPLIED, ANCHOR_FAILED, ANCHOR_SKIPPED };

// Tries the mapping at `address`, which stays in own_kernel_copy().
SUBPROGRAM int try_anchor(struct region* region, u64 address) {
  struct kernel_copy* copy = own_kernel_copy();
  if (!region || !copy || !copy_own_mapping(copy, address)) return ANCHOR_FAILED;
  // The gaps between a library's segments map its file, unlike the space that a JIT reserves.
  if (!(COPIED(copy, struct vm_area_struct, vm_flags) & (VM_READ | VM_EXEC)))
    return COPIED(copy, struct vm_area_struct, vm_file) ? ANCHOR_SKIPPED : ANCHOR_FAILED;
  if (!is_private_file_mapping(copy)) return ANCHOR_SKIPPED;
  struct text_query* query = &copy->request.query;
  query->file = get_mapped_file_id(copy, true);
  if (bpf_map_lookup_elem(&unparsed_files, &query->file)) return ANCHOR_SKIPPED;
  query->kind = COPIED(copy, struct vm_area_struct, vm_flags) & VM_EXEC ? QUERY_BY_CODE_ANCHOR
                                                                        : QUERY_BY_DATA_ANCHOR;
  query->offset = COPIED(copy, struct vm_area_struct, vm_pgoff) << PAGE_SHIFT;
  return apply_anchor(region, copy, COPIED(copy, struct vm_area_struct, vm_start)) ? ANCHOR_APPLIED
                                                                                   : ANCHOR_FAILED;
}

INLINE bool search_anchor(struct region* region, struct kernel_copy* copy, bool is_upward) {
  u64 address = is_upward ? region->end : region->start - 1;
  NO_UNROLL
  for (int step = 0; step < MAX_ANCHOR_STEPS; step++) {
    const int result = try_anchor(region, address);
    if (result != ANCHOR_SKIPPED) return result == ANCHOR_APPLIED;
    address = is_upward ? COPIED(copy, struct vm_area_struct, vm_end)
                        : COPIED(copy, struct vm_area_struct, vm_start) - 1;
  }
  return false;
}

// The executable comes last: on an overlay, its id differs from that of its mappings.
INLINE void resolve_copied_text(struct region* region) {
  struct kernel_copy* copy = own_kernel_copy();
  if (!copy || search_anchor(region, copy, true) || search_anchor(region, copy, false)) return;
  struct mm_struct* mm = bpf_get_current_task_btf()->mm;
  if (region->start >= mm->end_code || region->end <= mm->start_code) return;
  copy->request.query.file = get_executable_id();
  copy->request.query.kind = QUERY_BY_EXECUTABLE;
  copy->request.query.offset = 0;
  apply_anchor(region, copy, mm->start_code);
}

// Zeroes those of a chunk's bytes whose file offsets are outside the block's executable range.
INLINE void mask_chunk(u8* bytes, u64 chunk_offset, const struct text_hashes* block) {
  const u64 position = chunk_offset - block->begin, size = block->end - block->begin;
  NO_UNROLL
  for (u64 index = 0; index < TEXT_CHUNK_BYTES; index++)
    bytes[index] &= mask_if(opaque(~(position + index) & (position + index - size)) >> 63);
}

// Whether `copy->chunk`, which holds the chunk around `offset`, equals that of `file`.
SUBPROGRAM int compare_chunk(u32 file, u64 offset) {
  struct kernel_copy* copy = own_kernel_copy();
  if (!copy || offset >> MAX_OFFSET_BITS) return false;
  const struct text_block_key key = {file, offset & ~(TEXT_BLOCK_BYTES - 1)};
  const struct text_hashes* block = bpf_map_lookup_elem(&text_blocks, &key);
  if (!block) {
    copy->request.query = (struct text_query){QUERY_HASHES, key.file, key.offset, 0, 0};
    get_text_answer();
    return false;
  }
  if (offset < block->begin || offset >= block->end) return false;
  const u64 chunk_offset = offset & ~(TEXT_CHUNK_BYTES - 1);
  if (chunk_offset < block->begin || chunk_offset + TEXT_CHUNK_BYTES > block->end)
    mask_chunk((u8*)copy->chunk, chunk_offset, block);
  return hash_text_chunk(copy->chunk) ==
         block->chunks[wrap(offset / TEXT_CHUNK_BYTES, CHUNKS_PER_TEXT_BLOCK)];
}

SUBPROGRAM int verify_chunk(const struct region* region, u64 address) {
  struct kernel_copy* copy = own_kernel_copy();
  return region && copy &&
         read_target(copy->chunk, TEXT_CHUNK_BYTES, address & ~(TEXT_CHUNK_BYTES - 1ULL)) &&
         compare_chunk(region->file, address - region->load_bias);
}
