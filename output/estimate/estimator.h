// Turns raw sums into the best estimate of how often each piece of code ran.
//
// Raw run-ahead counts have two biases. Traces that end early under-count their code, and a timer
// starts more traces in slow code. But the odds of each branch, given that execution got there,
// have neither. So the estimator starts a random walk at every sample, lets it follow those odds
// for much longer than a trace, and counts its visits. All walks are equally long, and one that
// starts in slow code soon leaves it.
#pragma once

#include "snapshot/snapshot.h"
#include "unwind/binary_code.h"

namespace forerun {

// Each method's share of the result is its share of the CPU time. The total stays that of the raw
// counts, with a sample counting as 1, so that profile density still measures the evidence.
ExecutionCounts estimate_execution(const BinaryCode& code, const BinarySamples& samples);

// The same, without correcting any bias.
ExecutionCounts raw_execution(const BinaryCode& code, const BinarySamples& samples);

}  // namespace forerun
