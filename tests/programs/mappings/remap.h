// Moves the text of the executable or library that includes this, as huge-page loaders do.
#pragma once

#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_BYTES 4096UL
#define HUGE_PAGE_BYTES (2UL << 20)

struct AddressRange {
  char* begin;
  char* end;
};

static inline char* align_down(const void* address, uintptr_t alignment) {
  return (char*)((uintptr_t)address & ~(alignment - 1));
}

// Widens `range`, an empty one, to the segment that contains it.
static inline int match_segment(struct dl_phdr_info* object, size_t size, void* range_pointer) {
  (void)size;
  struct AddressRange* range = range_pointer;
  for (int index = 0; index < object->dlpi_phnum; index++) {
    const Elf64_Phdr* header = &object->dlpi_phdr[index];
    char* begin = (char*)(object->dlpi_addr + header->p_vaddr);
    if (header->p_type != PT_LOAD || range->begin < begin ||
        range->begin >= begin + header->p_memsz)
      continue;
    *range = (struct AddressRange){begin, begin + header->p_memsz};
    return 1;
  }
  return 0;
}

static inline struct AddressRange find_segment(void* address) {
  struct AddressRange range = {address, address};
  if (!dl_iterate_phdr(match_segment, &range)) abort();
  return range;
}

// Replaces the pages around `range`, of which it copies only the bytes in `range`. `mode` is one of
// anonymous, shared_anonymous, memfd, shared_memfd, hugetlb, named_file and writable.
static inline void remap_range(struct AddressRange range, const char* mode) {
  char* begin = align_down(range.begin, PAGE_BYTES);
  const size_t size = align_down(range.end + PAGE_BYTES - 1, PAGE_BYTES) - begin;
  if (strcmp(mode, "writable") == 0) {
    if (mprotect(begin, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) abort();
    *(volatile char*)range.begin = *range.begin;
    return;
  }
  int fd = -1;
  if (strstr(mode, "memfd")) fd = memfd_create("text", 0);
  if (strstr(mode, "hugetlb")) fd = memfd_create("text", MFD_HUGETLB);
  if (strstr(mode, "named_file")) fd = open("text_copy", O_RDWR | O_CREAT | O_TRUNC, 0700);
  if (!strstr(mode, "anonymous") && ftruncate(fd, (off_t)size) != 0) abort();
  const int sharing = strstr(mode, "shared") ? MAP_SHARED : MAP_PRIVATE;
  char* copy =
      mmap(0, size, PROT_READ | PROT_WRITE, fd < 0 ? sharing | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
  if (copy == MAP_FAILED) abort();
  memcpy(copy + (range.begin - begin), range.begin, range.end - range.begin);
  if (mprotect(copy, size, PROT_READ | PROT_EXEC) != 0) abort();
  if (begin != (fd < 0 ? mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, begin)
                       : mmap(begin, size, PROT_READ | PROT_EXEC, sharing | MAP_FIXED, fd, 0)))
    abort();
}
