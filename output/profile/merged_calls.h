#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/hash_map.h"
#include "output/profile/sampled_code.h"

namespace forerun {

// Where several blocks end in a like call, the compiler emits one instruction for them all and
// drops the calls' probes. A rebuild would then know no targets for those calls. But a block's
// calls are numbered right after the block, so the probes that lead to the instruction tell which
// were dropped.
class MergedCalls {
 public:
  struct Origin {
    Probe call;
    ElfAddress witness;  // Runs exactly when this call does.
    // The probe of the block where the paths meet, if it comes before the instruction.
    std::optional<ElfAddress> join;
    bool is_lone_gap = false;  // No neighbouring number is missing.
  };

  explicit MergedCalls(const SampledCode& code) : code_(code), probes_(*code.probes()) {}

  // The source's calls behind this call or tail call, if it has no probe and they can be told.
  std::span<const Origin> origins_of(ElfAddress call);

 private:
  using Calls = HashMap<ElfAddress, std::vector<Origin>>;
  using ProbeNumbers = HashSet<std::pair<ScopeId, uint32_t>>;

  ProbeNumbers numbers_in(const FunctionPart& part) const;
  void follow(const Probe& block, const FunctionPart& part, const ProbeNumbers& kept,
              Calls& found) const;
  // The call in `scope` that `probe` stands for or was inlined at. Zero if there is none.
  uint32_t call_in(ScopeId scope, const Probe& probe) const;

  const SampledCode& code_;
  const ProbeTable& probes_;
  HashSet<const FunctionPart*> followed_;
  Calls calls_;
};

}  // namespace forerun
