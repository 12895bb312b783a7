#include "tests/fuzz/harness.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  forerun::testing::fuzz({data, size});
  return 0;
}
