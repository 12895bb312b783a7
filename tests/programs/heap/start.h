#pragma once

#include <unistd.h>

#include <cstdlib>

// A test that attaches to a running program sets START_FILE, and makes that file once it is ready.
inline void wait_for_start() {
  const char* file = std::getenv("START_FILE");
  while (file != nullptr && access(file, F_OK) != 0) usleep(10'000);
}
