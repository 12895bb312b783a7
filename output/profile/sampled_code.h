#pragma once

#include <optional>

#include "output/profile_options.h"
#include "symbolize/binary.h"
#include "symbolize/function_table.h"
#include "symbolize/probe_table.h"

namespace forerun {

inline bool uses_probes(const Binary& binary, const ProfileOptions& options) {
  return binary.features().has_usable_probes() && !options.prefers_lines;
}

// What profile building knows of the functions that hold `addresses`, or of all functions.
class SampledCode {
 public:
  SampledCode(const Binary& binary, std::optional<std::span<const ElfAddress>> addresses,
              const ProfileOptions& options, NameTable& names);

  const CodeImage& image() const { return image_; }
  const FunctionTable& functions() const { return functions_; }
  // Null for a line-based profile.
  const ProbeTable* probes() const { return probes_ ? &*probes_ : nullptr; }

  // The function that a branch to `address` calls, or null if it is no function's entry.
  Name callee_at(ElfAddress address) const;

 private:
  Name name_in_profile(const FunctionPart& part, NameTable& names) const;

  const CodeImage& image_;
  FunctionTable functions_;
  std::optional<ProbeTable> probes_;
  HashMap<ElfAddress, Name> entries_;
};

// The names of all of the binary's functions, sorted.
std::vector<Name> all_function_names(const Binary& binary, const ProfileOptions& options,
                                     NameTable& names);

}  // namespace forerun
