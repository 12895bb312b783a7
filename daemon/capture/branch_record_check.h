// Whether the first samples of the branch event can make a profile.
#pragma once

#include <optional>
#include <string>

#include "daemon/capture/statistics.h"

namespace forerun {

// Whether there are enough samples for a check that needs no repeating.
bool can_check_branch_records(const Statistics& statistics);

// The defect that makes the records unusable, if `statistics` has enough samples to show one.
std::optional<std::string> find_branch_record_defect(const Statistics& statistics);

}  // namespace forerun
