// The daemon's configuration file.

#include "daemon/service/settings.h"
#include "tests/fuzz/harness.h"

void forerun::testing::fuzz(Bytes input) {
  accepts([&] { SettingsSource{.file = as_file(input)}.read(); });
}
