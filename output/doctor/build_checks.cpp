#include "output/doctor/checks.h"
#include "symbolize/demangle.h"

namespace forerun {
namespace {

using enum Severity;

// Some code never has probes: assembly, the C runtime, a static library or two.
constexpr double kEnoughProbedCode = 0.8;

std::string examples_of(const std::string& first, size_t count) {
  return count > 1 ? fmt::format("{} and {} more", first, count - 1) : first;
}

std::string examples_of(const std::vector<std::string>& symbols) {
  return examples_of(abbreviate(demangle(symbols.front(), NameDetail::kName)), symbols.size());
}

void check_probes(const BuildFacts& build, Findings& findings) {
  if (!build.has_symbols) {
    findings.add(kFailure,
                 "Its pseudo probes cannot be located without the symbol table. Give the "
                 "unstripped binary, or its debug file to --debug-binary.");
    return;
  }
  findings.add(kFine, "Supports context-sensitive sample profiles (CSSPGO), by pseudo probes{}.",
               build.has_flow_sensitive_discriminators ? ", flow-sensitive" : "");
  if (!build.split_functions.empty()) {
    findings.add(kFailure,
                 "Machine function splitting put the probes of {} at wrong addresses. Remove "
                 "-fsplit-machine-functions.",
                 examples_of(build.split_functions));
  }
  if (build.share_with_probes < kEnoughProbedCode) {
    findings.add(
        kWarning,
        "Only {:.0f}% of its code has pseudo probes, and the rest gets no profile. Compile "
        "static libraries with -fpseudo-probe-for-profiling too.",
        100 * build.share_with_probes);
  }
  if (!build.has_debug_info) {
    findings.add(kWarning, "Without debug info, the pre-inliner cannot see code sizes. Add -g.");
  }
}

void check_lines(const BuildFacts& build, Findings& findings) {
  if (!build.has_debug_info) {
    findings.add(kFailure,
                 "Supports no sample profile: it has neither pseudo probes nor debug info. {}",
                 build.has_symbols ? "Compile it with -g -fpseudo-probe-for-profiling."
                                   : "It is stripped: give the unstripped binary, or its debug "
                                     "file to --debug-binary.");
    return;
  }
  if (build.has_bare_line_tables) {
    findings.add(kFailure,
                 "Supports no sample profile: -gmlt alone leaves out linkage names and first "
                 "lines. Add -fpseudo-probe-for-profiling or -fdebug-info-for-profiling.");
    return;
  }
  findings.add(kFine, "Supports sample profiles by source line (AutoFDO){}.",
               build.has_flow_sensitive_discriminators ? ", flow-sensitive" : "");
  findings.add(kWarning,
               "It has no pseudo probes, which are more exact and survive edits. Add "
               "-fpseudo-probe-for-profiling.");
  if (!build.has_discriminators) {
    findings.add(kWarning,
                 "The blocks of one line cannot be told apart. Without probes, add "
                 "-fdebug-info-for-profiling.");
  }
}

void check_heap(const BuildFacts& build, Findings& findings) {
  if (!build.calls_operator_new) {
    findings.add(kNote,
                 "A heap profile (MemProf) would change nothing: clang gives hints to operator "
                 "new, never to malloc.");
  } else if (!build.has_debug_info) {
    findings.add(kWarning,
                 "A heap profile (MemProf) would match nothing without debug info. Add -g.");
  } else if (build.has_bare_line_tables) {
    findings.add(kWarning,
                 "A heap profile (MemProf) would match nothing with -gmlt alone. Use -g, or add "
                 "-fdebug-info-for-profiling.");
  } else {
    findings.add(kFine, "Supports heap profiles (MemProf){}.",
                 build.has_heap_hints ? ", and has hot and cold hints" : "");
  }
  if (build.has_heap_clones && !build.has_heap_hints) {
    findings.add(kWarning,
                 "It has MemProf's clones, but no call of operator new has a hint. Link with "
                 "-Wl,-mllvm,-optimize-hot-cold-new.");
  }
  if (build.calls_operator_new && build.has_debug_info && !build.has_probes) {
    findings.add(kNote,
                 "If it was compiled with -fpseudo-probe-for-profiling, clang dropped the probes: "
                 "-fmemory-profile-use does that unless -fprofile-sample-use is given too.");
  }
}

}  // namespace

Findings check_build(const BuildFacts& build) {
  Findings findings;
  if (!build.has_code) {
    findings.add(kFailure,
                 "This is a debug file. Give the program, and this file to --debug-binary.");
    return findings;
  }
  if (build.is_from_other_compiler) {
    findings.add(kFailure,
                 "GCC compiled it, and the profiles are for clang. `report` still works.");
    return findings;
  }
  build.has_probes ? check_probes(build, findings) : check_lines(build, findings);
  if (!build.shared_names.empty() && !build.has_unique_names) {
    findings.add(kWarning,
                 "Static functions of one name ({}) would share a profile. Add "
                 "-funique-internal-linkage-names.",
                 examples_of(build.shared_names));
  }
  if (!build.missing_split_files.empty()) {
    findings.add(
        kWarning,
        "Split debug info is missing: {}. Put the .dwo files beside the binary, or give --dwp.",
        examples_of(build.missing_split_files.front(), build.missing_split_files.size()));
  }
  check_heap(build, findings);
  if (!build.has_frame_pointers) {
    findings.add(kNote,
                 "It has no frame pointers. forerun needs none, but perf's stacks for `convert` "
                 "need -fno-omit-frame-pointer.");
  }
  return findings;
}

}  // namespace forerun
