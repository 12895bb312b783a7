#include "daemon/capture/code_parser.h"

#include <malloc.h>

#include <algorithm>

#include "daemon/capture/code_file.h"
#include "daemon/capture/text_hashing.h"
#include "symbolize/binary.h"
#include "symbolize/elf_code.h"
#include "symbolize/rounding_mode.h"
#include "unwind/code_site.h"
#include "unwind/table_entries.h"

namespace forerun {
namespace {

constexpr size_t kMaxFiles = 256;
// Mapped pages that were touched count as this process's memory until it releases them.
constexpr uint64_t kRequestsPerRelease = 32;
constexpr size_t kMaxFilesWithPages = 4;

uint64_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

void write_summary(ByteWriter& out, const ElfFile& elf) {
  out.sized_string(elf.build_id());
  out.uleb(invites_profile(elf));
  std::vector<SegmentPlace> places;
  places.reserve(elf.code().segments.size());
  for (const CodeSegment& segment : elf.code().segments)
    places.push_back({segment.address, segment.offset, segment.bytes.size()});
  write_array<SegmentPlace>(out, places);
  std::vector<SegmentPlace> data_segments;
  for (const GElf_Phdr& header : elf.program_headers()) {
    if (header.p_type == PT_LOAD && !(header.p_flags & PF_X))
      data_segments.push_back({{header.p_vaddr}, {header.p_offset}, header.p_filesz});
  }
  write_array<SegmentPlace>(out, data_segments);
  elf.evict(elf.bytes());
}

}  // namespace

CodeParser::Parsed::Parsed(uint32_t file_id, const FileDescriptor& file)
    : id(file_id), elf(file, "it"), code(code_of(elf)) {
  elf.evict(elf.bytes());
}

std::string CodeParser::answer(Bytes request, const FileDescriptor& file) {
  ByteReader in(request, "a request");
  const auto asked = in.fixed<CodeRequest>();
  const std::vector<uint32_t> offsets = read_array<uint32_t>(in, in.remaining());
  if (++request_count_ % kRequestsPerRelease == 0) std::ranges::for_each(files_, release_pages);

  ByteWriter out;
  switch (asked.question) {
    case CodeQuestion::kSummary:
      write_summary(out, ElfFile(file, "it"));
      break;
    case CodeQuestion::kFunction:
      write_array<uop>(out, lift_function(parsed(asked.file, file).code, {offsets.at(0)}));
      break;
    case CodeQuestion::kUnwindBlocks:
      for (const std::vector<BlockRow>& rows :
           build_unwind_blocks(parsed(asked.file, file).code, {offsets.at(0)}, offsets.size()))
        write_array<BlockRow>(out, rows);
      break;
    case CodeQuestion::kSites:
    case CodeQuestion::kStraightRuns: {
      const BinaryCode& code = parsed(asked.file, file).code;
      std::vector<CodeSite> sites;
      sites.reserve(offsets.size());
      for (const uint32_t offset : offsets)
        sites.push_back(inspect_site(code, {offset}, asked.question != CodeQuestion::kSites));
      write_array<CodeSite>(out, sites);
      break;
    }
    case CodeQuestion::kTextHashes:
      for (const uint32_t offset : offsets)
        out.fixed(hash_text_block(parsed(asked.file, file).elf, offset));
      break;
    case CodeQuestion::kRoundingMode: {
      const Parsed& known = parsed(asked.file, file);
      out.uleb(can_set_rounding_mode(known.elf, known.code));
      break;
    }
    case CodeQuestion::kForget:
      files_.remove_if([&](const Parsed& known) { return known.id == asked.file; });
      break;
  }
  return std::move(out).data();
}

const CodeParser::Parsed& CodeParser::parsed(uint32_t id, const FileDescriptor& file) {
  if (const auto known = std::ranges::find(files_, id, &Parsed::id); known != files_.end()) {
    files_.splice(files_.begin(), files_, known);
  } else {
    try {
      add(id, file);
    } catch (const std::bad_alloc&) {
      files_.clear();  // Only a file that is too large by itself should fail.
      add(id, file);
    }
  }
  files_.front().has_resident_pages = true;
  if (files_.size() > kMaxFilesWithPages)
    release_pages(*std::next(files_.begin(), kMaxFilesWithPages));
  return files_.front();
}

void CodeParser::add(uint32_t id, const FileDescriptor& file) {
  uint64_t held = 0;
  for (const Parsed& known : files_) held += known.heap_bytes;
  for (; files_.size() >= kMaxFiles || held > cache_bytes_; files_.pop_back())
    held -= files_.back().heap_bytes;
  const uint64_t before = heap_in_use();
  files_.emplace_front(id, file);
  files_.front().heap_bytes = std::max(heap_in_use(), before) - before;
}

void CodeParser::release_pages(Parsed& known) {
  if (std::exchange(known.has_resident_pages, false)) known.elf.evict(known.elf.bytes());
}

}  // namespace forerun
