#include "daemon/capture/trace_dump.h"

#include <fmt/compile.h>

#include <algorithm>

#include "base/error.h"

namespace forerun {
namespace {

constexpr uint64_t kPageMask = 0xfff;

uint64_t shown_address(CodeAddress code) {
  constexpr uint64_t kNowhere = 0x1000, kFirstBase = 0x500000000000;
  return code.binary == kNoBinary ? kNowhere
                                  : kFirstBase + (index_of(code.binary) << 32) + code.address.value;
}

}  // namespace

void TraceDump::add(std::span<const CodeAddress> stack, std::span<const Branch> branches) {
  announce_new_binaries();
  fmt::memory_buffer text;
  for (const CodeAddress frame : stack)
    fmt::format_to(fmt::appender(text), FMT_COMPILE("\t{:16x}\n"), shown_address(frame));
  for (size_t index = branches.size(); index-- > 0;) {
    fmt::format_to(fmt::appender(text), FMT_COMPILE(" {:#x}/{:#x}/P/-/-/0 "),
                   shown_address(branches[index].from), shown_address(branches[index].to));
  }
  text.append(std::string_view("\n\n"));
  write({text.data(), text.size()});
}

void TraceDump::commit() {
  if (failure_) std::rethrow_exception(failure_);
  file_.commit();
}

void TraceDump::write(std::string_view text) {
  try {
    if (!failure_) file_.write(text);
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
}

void TraceDump::announce_new_binaries() {
  for (; announced_ < files_.binary_count(); ++announced_) {
    const BinaryId binary{announced_};
    std::string path = files_.file_of(binary).path();
    std::ranges::replace(path, '\n', '?');
    for (const SegmentPlace& segment : files_.file_of(binary).summary().segments) {
      const uint64_t start = shown_address({binary, segment.address}) & ~kPageMask;
      const uint64_t end =
          (shown_address({binary, segment.address + segment.size}) + kPageMask) & ~kPageMask;
      write(fmt::format("PERF_RECORD_MMAP2 1/1: [{:#x}({:#x}) @ {:#x} 00:00 0 0]: r-xp {}\n", start,
                        end - start, segment.offset.value & ~kPageMask, path));
    }
  }
}

}  // namespace forerun
