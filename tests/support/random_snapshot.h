#pragma once

#include <random>
#include <string>

#include "snapshot/snapshot.h"

namespace forerun::testing {

// Has every section, drawn from so few names and addresses that any two snapshots overlap.
Snapshot random_snapshot(std::mt19937& random);

// All its sums as text, whatever ids its contexts and stacks happen to have.
std::string describe_sums(const Snapshot& snapshot);

}  // namespace forerun::testing
