#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "symbolize/binary.h"
#include "symbolize/debuginfod.h"

namespace forerun {

// Finds the program and the debug file of a build that ran somewhere else, perhaps stripped.
class BuildFinder {
 public:
  // Files in `folders` may have any name, at any depth.
  explicit BuildFinder(std::vector<std::filesystem::path> folders = {})
      : folders_(std::move(folders)) {}

  // Tries `given`, the path where it ran, GDB's usual places, the folders and debuginfod, and
  // passes over files of other builds. Empty if none of them has the program's code.
  std::optional<BinaryPaths> find(const std::string& build_id,
                                  const std::filesystem::path& recorded_path,
                                  const BinaryPaths& given = {});

  // Why debuginfod did not help, since the last call.
  std::vector<std::string> take_problems() { return std::exchange(problems_, {}); }

 private:
  class Findings;

  void search_folders(const std::string& build_id, Findings& findings);
  void ask_debuginfod(const std::string& build_id, BuildPart part, Findings& findings);

  std::vector<std::filesystem::path> folders_;
  // Every ELF file in the folders, once a search has needed more than their .build-id trees.
  std::optional<std::multimap<std::string, std::filesystem::path>> by_build_id_;
  std::vector<std::string> problems_;
};

}  // namespace forerun
