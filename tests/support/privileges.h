#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "daemon/capture/host.h"

// Ends a test, or its SetUp(), on a host that cannot sample: as skipped, or in CI as failed.
#define REQUIRE_BPF()                                                                             \
  if (const auto problems = forerun::host_problems(forerun::inspect_host()); !problems.empty()) { \
    if (std::getenv("CI") != nullptr) FAIL() << problems.front();                                 \
    GTEST_SKIP() << problems.front();                                                             \
  }
