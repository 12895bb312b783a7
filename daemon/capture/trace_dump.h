#pragma once

#include <exception>
#include <filesystem>
#include <span>

#include "base/file.h"
#include "daemon/capture/code_files.h"

namespace forerun {

// Writes samples as the perf-script text that llvm-profgen reads. That tool follows one load
// address per binary, so the text shows all processes as one, with each binary at an address of its
// own.
class TraceDump {
 public:
  TraceDump(const std::filesystem::path& path, const CodeFiles& files)
      : file_(path), files_(files) {}

  // `stack` is the one after the last branch.
  void add(std::span<const CodeAddress> stack, std::span<const Branch> branches);
  // A failure to write surfaces only here, so that a full disk does not end the recording.
  void commit();

 private:
  void announce_new_binaries();
  void write(std::string_view text);

  OutputFile file_;
  const CodeFiles& files_;
  uint32_t announced_ = 0;
  std::exception_ptr failure_;
};

}  // namespace forerun
