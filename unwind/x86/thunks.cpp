#include "unwind/x86/thunks.h"

#include <algorithm>
#include <string_view>

namespace forerun {
namespace {

constexpr uint64_t kDirectCallBytes = 5;
constexpr uint64_t kMaxThunkBytes = 48;
constexpr std::string_view kReturnTrampoline = "\x48\x8d\x64\x24\x08\xc3";  // lea 8(%rsp),%rsp; ret
constexpr std::string_view kJumpTrampolineEnd = "\x24\xc3";                 // mov %reg,(%rsp); ret
constexpr uint64_t kJumpTrampolineBytes = 5;

std::string_view get_text_from(const CodeSegment& segment, ElfAddress address) {
  if (!segment.span().contains(address)) return {};
  return as_text(segment.bytes.subspan(address - segment.address));
}

std::optional<ElfAddress> read_call_target(const CodeSegment& segment, ElfAddress address) {
  const std::string_view text = get_text_from(segment, address);
  if (text.size() < kDirectCallBytes || text[0] != '\xe8') return std::nullopt;
  return address + kDirectCallBytes +
         static_cast<uint64_t>(ByteReader(as_bytes(text.substr(1)), "a call").fixed<int32_t>());
}

std::optional<ThunkBranch> match_trampoline(const CodeSegment& segment, ElfAddress address) {
  const std::string_view text = get_text_from(segment, address);
  if (text.starts_with(kReturnTrampoline)) return ThunkBranch{ControlFlow::kReturn};
  if (text.size() < kJumpTrampolineBytes || (text[0] & ~4) != 0x48 || text[1] != '\x89' ||
      (text[2] & 0xc7) != 0x04 || !text.substr(3).starts_with(kJumpTrampolineEnd)) {
    return std::nullopt;
  }
  return ThunkBranch{ControlFlow::kJump,
                     static_cast<uop_register>((text[0] & 4) << 1 | (text[2] >> 3 & 7))};
}

// clang's -mlvi-cfi thunk is `lfence; jmp *%r11`.
std::optional<ThunkBranch> match_thunk_entry(const CodeSegment& segment, ElfAddress address) {
  constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa";
  if (get_text_from(segment, address).starts_with(kEndbr64)) address = address + kEndbr64.size();
  if (get_text_from(segment, address).starts_with("\x0f\xae\xe8\x41\xff\xe3"))
    return ThunkBranch{ControlFlow::kJump, static_cast<uop_register>(11)};
  const std::optional<ElfAddress> target = read_call_target(segment, address);
  if (!target || *target - address >= kMaxThunkBytes) return std::nullopt;
  return match_trampoline(segment, *target);
}

// The same bytes without a call to them shortly before are an ordinary epilogue.
std::optional<Thunk> match_thunk_at_trampoline(const CodeSegment& segment, ElfAddress trampoline) {
  const std::optional<ThunkBranch> branch = match_trampoline(segment, trampoline);
  if (!branch) return std::nullopt;
  const bool is_return = branch->flow == ControlFlow::kReturn;
  const ElfAddress end = trampoline + (is_return ? kReturnTrampoline.size() : kJumpTrampolineBytes);
  for (uint64_t distance = kDirectCallBytes; distance < kMaxThunkBytes; ++distance) {
    const ElfAddress entry = trampoline - distance;
    if (read_call_target(segment, entry) != trampoline) continue;
    // -mharden-sls puts an int3 after the ret.
    const bool is_called_inline =
        read_call_target(segment, end) == entry || read_call_target(segment, end + 1) == entry;
    return Thunk{entry, trampoline, end, is_return, is_called_inline};
  }
  return std::nullopt;
}

}  // namespace

std::optional<ThunkBranch> find_thunk_branch(const CodeSegment& segment,
                                             const Instruction& instruction) {
  if (!instruction.target) return std::nullopt;
  if (instruction.flow == ControlFlow::kJump)
    return match_thunk_entry(segment, *instruction.target);
  if (instruction.flow != ControlFlow::kCall) return std::nullopt;
  // The call in a thunk, or in an entry of lld's PLT, which share one trampoline.
  if (const auto branch = match_trampoline(segment, *instruction.target)) return branch;
  // A call to a return thunk is a call to an empty function.
  const std::optional<ThunkBranch> branch = match_thunk_entry(segment, *instruction.target);
  if (!branch || branch->flow != ControlFlow::kJump) return std::nullopt;
  return ThunkBranch{ControlFlow::kCall, branch->target_register};
}

std::optional<Instruction> decode_through_thunks(const CodeImage& image, ElfAddress address) {
  std::optional<Instruction> instruction = decode_instruction(image.bytes_from(address), address);
  if (!instruction || instruction->flow == ControlFlow::kFallThrough) return instruction;
  const CodeSegment& segment = *image.segment_at(address);
  if (const std::optional<ThunkBranch> branch = find_thunk_branch(segment, *instruction)) {
    instruction->flow = branch->flow;
    instruction->target.reset();
  } else if (instruction->flow == ControlFlow::kReturn) {
    const auto thunk = match_thunk_at_trampoline(segment, address + 1 - kJumpTrampolineBytes);
    if (thunk && !thunk->is_return) instruction->flow = ControlFlow::kJump;
  }
  return instruction;
}

std::vector<Thunk> find_thunks(const CodeSegment& segment, AddressSpan span) {
  const ElfAddress begin = span.begin - std::min(span.begin - segment.address, kMaxThunkBytes);
  const std::string_view text =
      get_text_from(segment, begin).substr(0, span.end - begin + 2 * kMaxThunkBytes);
  std::vector<Thunk> thunks;
  for (size_t index = text.find('\xc3'); index != std::string_view::npos;
       index = text.find('\xc3', index + 1)) {
    for (const uint64_t length : {kJumpTrampolineBytes, uint64_t{kReturnTrampoline.size()}}) {
      const auto thunk = match_thunk_at_trampoline(segment, begin + index + 1 - length);
      if (thunk && thunk->end == begin + index + 1 && thunk->end > span.begin &&
          thunk->entry < span.end) {
        thunks.push_back(*thunk);
      }
    }
  }
  return thunks;
}

}  // namespace forerun
