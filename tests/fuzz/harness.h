// What the fuzzers share. Any input may be refused with an Error; every other exception, and
// anything that a sanitizer or a limit on time or memory catches, is a fault.
#pragma once

#include <filesystem>
#include <functional>

#include "base/bytes.h"
#include "daemon/commands/convert.h"
#include "output/profile_options.h"

namespace forerun::testing {

// Each fuzzer defines this.
void fuzz(Bytes input);

// Returns false if `step` throws an Error.
bool accepts(const std::function<void()>& step);

// A file in memory that holds `input` until the next call.
std::filesystem::path as_file(Bytes input);

// These two follow from the input's size, so that an input is a plain file that forerun can be
// given too. The binary is one of those that the seeds were recorded from.
ProfileOptions options_for(Bytes input);
std::filesystem::path subject_for(Bytes input);

// Runs `forerun convert` on the input.
void convert_as(ConvertInput kind, Bytes input);

}  // namespace forerun::testing
