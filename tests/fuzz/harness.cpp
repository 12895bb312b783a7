#include "tests/fuzz/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bitset>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/hash_map.h"

namespace forerun::testing {
namespace {

std::bitset<16> choices_for(Bytes input) { return hash_words(input.size(), 0) >> 48; }

}  // namespace

bool accepts(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::filesystem::path as_file(Bytes input) {
  static const FileDescriptor fd(memfd_create("input", MFD_CLOEXEC));
  if (std::cmp_not_equal(pwrite(fd.get(), input.data(), input.size(), 0), input.size()) ||
      ftruncate(fd.get(), input.size()) != 0) {
    std::abort();
  }
  return fmt::format("/proc/self/fd/{}", fd.get());
}

ProfileOptions options_for(Bytes input) {
  const std::bitset<16> choices = choices_for(input);
  ProfileOptions options{.ignores_stacks = choices[0] && choices[1],
                         .fills_all_functions = choices[2],
                         .recomputes_totals = choices[3],
                         .nests = choices[4],
                         .copies_into_base = choices[5],
                         .threads = 1};
  options.contexts.longest_recursion = choices[6] ? -1 : 0;
  options.pre_inliner.is_enabled = choices[7] || choices[8];
  options.cold.trims = choices[9];
  options.encoding.format = choices[10] ? ProfileFormat::kText : ProfileFormat::kExtbinary;
  options.encoding.lists_symbols = choices[11];
  return options;
}

std::filesystem::path subject_for(Bytes input) {
  return choices_for(input)[12] ? "subjects/probes" : "subjects/lines";
}

void convert_as(ConvertInput kind, Bytes input) {
  ConvertOptions options;
  options.binary.binary = subject_for(input);
  options.input_kind = kind;
  options.input = as_file(input);
  options.output = "/dev/null";
  options.profile = options_for(input);
  options.skips_symbolization = (choices_for(input) >> 13).all();
  accepts([&] { convert(options); });
}

}  // namespace forerun::testing
