#pragma once

#include <gmock/gmock.h>

#include "output/heap/allocation_contexts.h"
#include "snapshot/snapshot.h"
#include "tests/support/privileges.h"
#include "tests/support/shell.h"

namespace forerun::testing {

enum class Probes : uint8_t { kSampler, kAllocator };

// Builds programs from tests/programs/heap, and records their heaps into `out`.
class HeapRecording : public ::testing::Test, public Workspace {
 protected:
  void SetUp() override { REQUIRE_BPF(); }

  void build(std::string_view source, std::string_view flags = "-o app") const;
  // Returns what forerun printed. Fails unless the command succeeds too.
  std::string record(Probes probes, std::string_view command, std::string_view flags = "") const;
  // Shell lines that start `command` as $target, and forerun on it as $forerun.
  static std::string attach_to(std::string_view command, std::string_view flags);

  Snapshot snapshots() const;
  // By the innermost function whose name starts with `prefix`, the context with the most bytes.
  std::map<std::string, AllocationContext> contexts(std::string_view prefix,
                                                    std::string_view binary = "app") const;
};

}  // namespace forerun::testing
