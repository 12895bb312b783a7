// How much of a profile clang can still attach to a build.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "output/doctor/finding.h"
#include "symbolize/binary.h"
#include "symbolize/function_table.h"
#include "symbolize/names.h"

namespace forerun {

// The functions of a build, inlined ones included, as profiles name them.
class BuildFunctions {
 public:
  struct Function {
    std::string name;
    uint64_t checksum = 0;           // If it comes from probes.
    HashSet<uint32_t> line_offsets;  // If it comes from debug info: those that have code.
    bool is_ignored_clone = false;   // See FunctionClones::is_ignored().
  };

  static BuildFunctions from_probes(const Binary& binary);
  static BuildFunctions from_debug_info(const Binary& binary);

  const Function* find(Guid guid) const;
  // One that has this name once its unique suffix is dropped.
  const Function* find_without_suffix(Guid guid) const;

 private:
  Function& add(Guid guid, std::string_view name);
  void add_line_offsets(const FunctionPart& part);
  void mark_ignored_clones(const Binary& binary);

  HashMap<Guid, Function> functions_;
  HashMap<Guid, Guid> by_plain_name_;
};

enum class Fit : uint8_t {
  kMatches,
  kMissing,
  kOtherChecksum,
  kOtherLines,
  kOtherSuffix,
  kSuffixIgnored,
  kCloneIgnored
};

struct StalenessOptions {
  double least_match_percent = 80;
  size_t rows = 10;
};

// Adds up a profile's weight by function and by how it fits.
class Staleness {
 public:
  explicit Staleness(const BuildFunctions& functions) : functions_(functions) {}

  // `function` may have an empty text, if the profile holds only its hash.
  void add(const FunctionName& function, Fit fit, double weight);
  // Why the build has no `function`.
  Fit explain_missing(const FunctionName& function) const;

  // `unit` completes "N% of the ...".
  void report(std::string_view unit, const StalenessOptions& options, Findings& findings) const;

 private:
  struct Stale {
    std::string name;
    double weight = 0;
  };

  double weight_of(Fit fit) const;

  const BuildFunctions& functions_;
  double total_ = 0;
  double matching_ = 0;
  std::map<std::pair<Guid, Fit>, Stale> stale_;
};

}  // namespace forerun
