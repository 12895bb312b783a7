#include <dlfcn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>

#include "symbolize/elf_code.h"
#include "unwind/x86/instruction.h"

namespace forerun::testing {
namespace {

unwind_rule find_rule(const std::vector<UnwindRow>& rows, ElfAddress address) {
  return std::ranges::upper_bound(rows, address, {}, &UnwindRow::address)[-1].rule;
}

// The C library has hand-written assembly, jump tables, and calls that never return.
TEST(FrameInference, AgreesWithTheCallFrameInformationOfLibc) {
  Dl_info libc{};
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc), 0);
  const ElfFile elf(libc.dli_fname);
  const BinaryCode described = code_of(elf), undescribed(elf.code(), {});
  const AddressSpan text = elf.find_section(".text")->span();
  constexpr uint64_t kSpanBytes = 64 << 10;
  int call_count = 0, unknown_count = 0, wrong_count = 0;
  for (ElfAddress address = text.begin; address < text.end;) {
    const AddressSpan span{address, std::min(text.end, address + kSpanBytes)};
    const std::vector<UnwindRow> expected_rows = described.unwind_rows(span),
                                 inferred_rows = undescribed.unwind_rows(span);
    while (address < span.end) {
      const auto instruction = decode_instruction(elf.code().bytes_from(address), address);
      const unwind_rule expected = find_rule(expected_rows, address),
                        inferred = find_rule(inferred_rows, address);
      address = instruction ? instruction->next() : address + 1;
      if (!instruction || instruction->flow != ControlFlow::kCall ||
          expected.kind != FRAME_REGISTER)
        continue;
      // A cold part begins inside the frame of a function that is too distant to be seen.
      const ElfAddress function = described.function_around(instruction->address).begin;
      if (function >= span.begin && find_rule(expected_rows, function).cfa_offset != 8) continue;
      ++call_count;
      if (inferred.kind == FRAME_UNKNOWN) {
        ++unknown_count;
      } else if (inferred.saved_bp != expected.saved_bp ||
                 (inferred.base == expected.base && inferred.cfa_offset != expected.cfa_offset)) {
        ++wrong_count;
      }
    }
  }
  std::printf("%d calls: %d unknown, %d wrong\n", call_count, unknown_count, wrong_count);
  EXPECT_GT(call_count, 5000);
  EXPECT_LT(unknown_count, call_count * 0.005);
  EXPECT_LT(wrong_count, call_count * 0.005);
}

}  // namespace
}  // namespace forerun::testing
