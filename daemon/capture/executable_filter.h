#pragma once

#include <string>
#include <vector>

#include "daemon/capture/code_files.h"
#include "daemon/capture/sampler.h"

namespace forerun {

// Passes the samples of processes whose executable matches a pattern, and has BPF skip the others.
class ExecutableFilter {
 public:
  ExecutableFilter(const Sampler& sampler, const CodeFiles& files)
      : sampler_(sampler), files_(files) {}

  // With no patterns, everything passes.
  void select(std::vector<std::string> patterns);
  bool passes(uint32_t executable) const;

 private:
  const Sampler& sampler_;
  const CodeFiles& files_;
  std::vector<std::string> patterns_;
  uint32_t selection_ = 0;
};

}  // namespace forerun
