// perf.data in file and pipe form, through to the written profile.

#include "tests/fuzz/harness.h"

void forerun::testing::fuzz(Bytes input) { convert_as(ConvertInput::kPerfData, input); }
