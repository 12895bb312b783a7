// Snapshots, and all that is done with one: merging, estimating counts, and writing profiles
// and reports.

#include <cstdlib>

#include "output/address_profiles.h"
#include "output/estimate/estimator.h"
#include "output/heap/memprof.h"
#include "output/report/report_page.h"
#include "output/report/report_text.h"
#include "output/report/stack_formats.h"
#include "output/sample_profile.h"
#include "snapshot/encoding.h"
#include "symbolize/elf_code.h"
#include "tests/fuzz/harness.h"

namespace forerun::testing {
namespace {

Snapshot decode(Bytes bytes) {
  return decode_snapshot(bytes, "input", [](const std::string&) { return true; });
}

void export_profiles(const BinarySamples& samples, Bytes input) {
  const Binary binary({.binary = subject_for(input)});
  const BinaryCode code = code_of(binary.elf());
  format_bolt_profile(raw_execution(code, samples));
  make_sample_profile(binary, estimate_execution(code, samples), options_for(input));
}

void export_heap(const HeapProfile& heap, Bytes input) {
  const AllocationContexts contexts =
      find_allocation_contexts(heap, Binary({.binary = subject_for(input)}));
  encode_memprof(contexts);
  format_memprof_yaml(contexts);
}

void show(const Snapshot& snapshot, Bytes input) {
  const StackProfile stacks = select_stacks(snapshot, "");
  if (stacks.rows.empty()) return;
  CodeNames names(stacks, snapshot, [&](const std::string&, const std::string& path) {
    return !path.contains("subjects")
               ? nullptr
               : std::make_unique<Binary>(BinaryPaths{.binary = subject_for(input)});
  });
  format_pprof(stacks, names, snapshot);
  format_folded(stacks, names, Measure::kSamples);
  Report report(stacks, names);
  for (uint32_t index = 0; index < names.modules().size(); ++index) {
    const Module& module = names.module(ModuleId{index});
    const auto samples = snapshot.binaries.find(module.build_id);
    if (!module.symbolizer || samples == snapshot.binaries.end()) continue;
    report.add_execution(ModuleId{index}, raw_execution(module.symbolizer->code(), samples->second),
                         report.hot_functions(5));
  }
  format_report_text(report, {});
  format_report_page(report, nullptr);
}

}  // namespace

void fuzz(Bytes input) {
  Snapshot snapshot;
  if (!accepts([&] { snapshot = decode(input); })) return;
  const std::string rewritten = encode_snapshot(snapshot);
  if (encode_snapshot(decode(as_bytes(rewritten))) != rewritten) std::abort();

  accepts([&] {
    snapshot.add(decode(input));
    if (input.size() % 2 == 0) snapshot.limit_rows({input.size() / 16});
    for (const auto& [build_id, samples] : snapshot.binaries) export_profiles(samples, input);
  });
  accepts([&] { export_heap(snapshot.heap, input); });
  accepts([&] { show(snapshot, input); });
}

}  // namespace forerun::testing
