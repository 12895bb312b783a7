#pragma once

#include <span>
#include <vector>

#include "base/hash_map.h"
#include "output/profile/grouped_counts.h"
#include "output/profile/sampled_code.h"

namespace forerun {

// A function that ends in a tail call leaves no frame on the stack. This restores such frames where
// exactly one chain of sampled tail calls can explain a gap. Calls and jumps are named by the
// address after them, as in a context.
class TailCallGraph {
 public:
  TailCallGraph(const SampledCode& code, std::span<const CountedEdge> branches, uint32_t max_depth);

  // The tail calls between the call that returns to `return_address` and `function`.
  std::span<const ElfAddress> between(ElfAddress return_address, Name function);

 private:
  struct TailCall {
    ElfAddress end;
    Name callee;
  };
  // The chains from one function to the one searched for.
  struct Chains {
    unsigned count = 0;  // Counting stops past 1.
    const TailCall* first_step = nullptr;
  };

  std::vector<ElfAddress> search(std::span<const Name> callees, Name goal) const;
  unsigned count_chains(Name from, uint32_t depth, HashMap<Name, Chains>& known) const;

  uint32_t max_depth_;
  HashMap<ElfAddress, std::vector<Name>> callees_;
  HashMap<Name, std::vector<TailCall>> tail_calls_;
  HashSet<Name> tail_called_;
  HashMap<std::pair<ElfAddress, Name>, std::vector<ElfAddress>> answers_;
};

}  // namespace forerun
