#include "unwind/binary_code.h"

#include <algorithm>

#include "unwind/x86/frame_inference.h"
#include "unwind/x86/thunks.h"

namespace forerun {
namespace {

constexpr uint64_t kUnboundedCodeBytes = 2048;
// Enough to see the prologue or an epilogue of all but the very largest functions.
constexpr uint64_t kInferenceMarginBytes = 32 << 10;

// The dynamic loader's entry code has no call frame information. A longer gap holds other functions
// too.
constexpr uint64_t kMaxEntryBytes = 128;

constexpr unwind_rule kRuleAtEntry{8, SAVED_NOWHERE, SAVED_NOWHERE, FRAME_REGISTER, R_SP};

// glibc's clone and clone3 have no call frame information for `syscall; test %rax,%rax; jl; je;
// ret`, which the parent and the child run on different stacks.
bool is_clone_system_call(std::string_view code) {
  return code.size() < 16 && code.starts_with("\x0f\x05\x48\x85\xc0") && code.ends_with('\xc3');
}

// Whether `code` has only bytes that occur in nops, int3 and zero fill. No function has: it needs a
// return or a jump.
bool is_alignment_padding(std::string_view code) {
  using namespace std::string_view_literals;
  return code.find_first_not_of("\x00\x0f\x1f\x2e\x40\x44\x66\x80\x84\x90\xcc"sv) ==
         std::string_view::npos;
}

// Compilers describe a thunk wrongly or not at all. `rows` are sorted, and the first is not after
// the thunk.
void correct_thunk_rows(const Thunk& thunk, bool is_in_described_function,
                        std::vector<UnwindRow>& rows) {
  const auto find_row_after = [&](ElfAddress address) {
    return std::ranges::upper_bound(rows, address, {}, &UnwindRow::address);
  };
  // Only an inline indirect jump runs in its function's frame.
  const bool keeps_frame = is_in_described_function && !thunk.is_called_inline && !thunk.is_return;
  const unwind_rule at_entry = keeps_frame ? find_row_after(thunk.entry)[-1].rule : kRuleAtEntry;
  unwind_rule at_trampoline = at_entry;
  if (at_entry.base == R_SP && at_entry.cfa_offset < INT32_MAX - 8) at_trampoline.cfa_offset += 8;
  const UnwindRow replacement[] = {{thunk.entry, at_entry},
                                   {thunk.trampoline, at_trampoline},
                                   {thunk.end - 1, thunk.is_return ? at_entry : at_trampoline},
                                   {thunk.end, find_row_after(thunk.end)[-1].rule}};
  rows.insert_range(rows.erase(find_row_after(thunk.entry), find_row_after(thunk.end)),
                    replacement);
}

}  // namespace

AddressSpan BinaryCode::function_around(ElfAddress address) const {
  const CodeSegment* holder = image_.segment_at(address);
  if (holder == nullptr) return {address, address};
  const AddressSpan segment = holder->span();
  ElfAddress limit = std::min(segment.end, address + kUnboundedCodeBytes);
  for (const CallFrameTable* table : {&frames_, &debug_frames_}) {
    const auto functions = table->functions_from(address);
    if (functions.empty()) continue;
    const AddressSpan function = functions.front().span;
    if (function.contains(address))
      return {std::max(function.begin, segment.begin), std::min(function.end, segment.end)};
    limit = std::min(limit, function.begin);
  }
  return {address, limit};
}

std::vector<UnwindRow> BinaryCode::unwind_rows(AddressSpan span) const {
  const CodeSegment& segment = *image_.segment_at(span.begin);
  const AddressSpan window{
      span.begin - std::min(span.begin - segment.address, kInferenceMarginBytes),
      std::min(segment.span().end, span.end + kInferenceMarginBytes)};
  const std::vector<DescribedFunction> functions = list_functions(window);
  // From the start of the first function, whose thunks affect its later rows.
  const AddressSpan searched{
      std::clamp(function_around(span.begin).begin, segment.address, span.begin), span.end};
  const std::vector<Thunk> thunks = find_thunks(segment, searched);
  const auto trampolines =
      thunks | std::views::transform(&Thunk::trampoline) | std::ranges::to<std::vector>();

  std::vector<UnwindRow> rows{{ElfAddress{}, {}}};
  ElfAddress gap_begin = window.begin;
  for (const auto& [table, function] : functions) {
    append_inferred_rows({gap_begin, function.span.begin}, span, rows);
    if (function.span.end > span.begin && function.span.begin < span.end)
      table->append_rows(function, trampolines, rows);
    gap_begin = function.span.end;
  }
  append_inferred_rows({gap_begin, window.end}, span, rows);
  for (const Thunk& thunk : thunks) {
    const auto function =
        std::ranges::upper_bound(functions, thunk.entry, {},
                                 [](const DescribedFunction& each) { return each.entry.span.end; });
    correct_thunk_rows(
        thunk, function != functions.end() && function->entry.span.contains(thunk.entry), rows);
  }

  std::erase_if(rows, [&](const UnwindRow& row) { return row.address >= span.end; });
  const auto last_before = std::find_if(
      rows.rbegin(), rows.rend(), [&](const UnwindRow& row) { return row.address <= span.begin; });
  rows.erase(rows.begin(), std::prev(last_before.base()));
  rows.front().address = span.begin;
  return rows;
}

// The functions of both tables that overlap `span`, in address order and disjoint.
std::vector<BinaryCode::DescribedFunction> BinaryCode::list_functions(AddressSpan span) const {
  std::vector<DescribedFunction> candidates;
  for (const CallFrameTable* table : {&frames_, &debug_frames_}) {
    for (const CallFrameTable::Function& function : table->functions_from(span.begin)) {
      if (function.span.begin >= span.end) break;
      if (function.span.size() > 0) candidates.push_back({table, function});
    }
  }
  std::ranges::stable_sort(candidates, {},
                           [](const DescribedFunction& each) { return each.entry.span.begin; });
  std::vector<DescribedFunction> functions;
  for (const DescribedFunction& function : candidates) {
    if (functions.empty() || functions.back().entry.span.end <= function.entry.span.begin)
      functions.push_back(function);
  }
  return functions;
}

void BinaryCode::append_inferred_rows(AddressSpan gap, AddressSpan requested,
                                      std::vector<UnwindRow>& rows) const {
  if (gap.end <= gap.begin || gap.end <= requested.begin || gap.begin >= requested.end) return;
  const std::string_view code = as_text(image_.bytes_from(gap.begin)).substr(0, gap.size());
  if (gap.size() <= kMaxEntryBytes && image_.entry && gap.contains(*image_.entry)) {
    rows.push_back({gap.begin, {.kind = FRAME_OUTERMOST}});
  } else if (is_clone_system_call(code)) {
    rows.push_back({gap.begin, kRuleAtEntry});
    rows.back().rule.kind = FRAME_CLONE;
  } else if (is_alignment_padding(code)) {
    rows.push_back({gap.begin, {}});
  } else {
    infer_unwind_rows(image_, gap, rows);
  }
}

}  // namespace forerun
