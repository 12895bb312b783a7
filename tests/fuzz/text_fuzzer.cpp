// perf-script text, unsymbolized profiles and text profiles, through to the written profile.

#include "tests/fuzz/harness.h"

void forerun::testing::fuzz(Bytes input) {
  for (const ConvertInput kind :
       {ConvertInput::kPerfScript, ConvertInput::kUnsymbolized, ConvertInput::kSampleProfile}) {
    convert_as(kind, input);
  }
}
