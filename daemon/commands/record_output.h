#pragma once

#include <optional>

#include "daemon/capture/recorder.h"
#include "daemon/commands/record.h"
#include "daemon/commands/record_profiles.h"

namespace forerun {

// The files that `record` writes, and its summary.
class RecordOutput {
 public:
  // Throws if the files could not be written, so that nobody records in vain.
  explicit RecordOutput(const RecordOptions& options);

  // Warns of what the target's build lacks. It is no error, since the target may be a launcher.
  void inspect_target(const RecordOptions& options);

  // Writes the snapshot first. Reports a later failure and goes on; returns whether there was none.
  // Stops building profiles once `cancel_fd` is readable, and does not read from it.
  bool write(Recorder& recorder, const Method& method, int cancel_fd);

 private:
  RecordProfileOptions profiles_;
  std::optional<OutputFile> statistics_;
};

}  // namespace forerun
