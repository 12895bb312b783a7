#pragma once

#include "output/doctor/finding.h"

namespace forerun {

// Whether this process could record. It loads the BPF program, but samples nothing.
Findings check_host();

}  // namespace forerun
