// An ELF file's symbols, DWARF and pseudo probes, by making its profile and naming its code as if
// all of it had run.

#include "output/doctor/checks.h"
#include "output/sample_profile.h"
#include "output/unsymbolized_profile.h"
#include "symbolize/demangle.h"
#include "symbolize/symbolizer.h"
#include "tests/fuzz/harness.h"
#include "unwind/x86/instruction.h"

namespace forerun::testing {
namespace {

// Each block runs in the context of the last few calls before it.
ExecutionCounts run_everything(const CodeImage& image) {
  ExecutionCounts counts;
  if (image.segments.empty()) return counts;
  const AddressSpan code = image.segments.front().span();
  ContextId context = kRootContext;
  for (ElfAddress block = code.begin, at = block; at < code.end;) {
    const auto instruction = decode_instruction(image.bytes_from(at), at);
    at = instruction ? instruction->next() : at + 1;
    if (!instruction || instruction->flow == ControlFlow::kFallThrough) continue;
    const uint64_t count = 1 + at.value % 100;
    counts.ranges[{context, std::exchange(block, at), instruction->address}] = count;
    counts.branches[{context, instruction->address, instruction->target.value_or(at)}] = count;
    if (instruction->flow != ControlFlow::kCall) continue;
    context = counts.contexts.size() % 4 == 0 ? counts.contexts.enter(kRootContext, at)
                                              : counts.contexts.enter(context, at);
  }
  return counts;
}

void name_everything(const Binary& binary, const ExecutionCounts& counts) {
  std::vector<ElfAddress> addresses;
  for (const auto& [range, count] : counts.ranges) addresses.push_back(range.to);
  std::ranges::sort(addresses);
  const Symbolizer symbolizer(binary, addresses);
  for (const ElfAddress address : addresses) {
    symbolizer.function_start(address);
    for (const SourceFrame& frame : symbolizer.frames_at(address))
      abbreviate(demangle(frame.symbol, NameDetail::kSignature));
  }
}

}  // namespace

void fuzz(Bytes input) {
  accepts([&] {
    // A seed with split debug info is its own package.
    const std::filesystem::path file = as_file(input);
    const Binary binary({.binary = file, .dwarf_package = file});
    const ExecutionCounts counts = run_everything(binary.elf().code());
    ProfileOptions options = options_for(input);
    accepts([&] { make_unsymbolized_profile(binary, counts, {}, options); });
    accepts([&] { name_everything(binary, counts); });
    accepts([&] { check_build(inspect_build(binary)); });
    for (const bool prefers_lines : {false, true}) {
      options.prefers_lines = prefers_lines;
      accepts([&] { make_sample_profile(binary, counts, options); });
    }
  });
}

}  // namespace forerun::testing
