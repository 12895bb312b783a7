#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "daemon/import/address_spaces.h"
#include "output/profile_options.h"
#include "symbolize/binary.h"

namespace CLI {
class App;
}

namespace forerun {

enum class ConvertInput : uint8_t { kPerfScript, kPerfData, kUnsymbolized, kSampleProfile };

struct ConvertOptions {
  BinaryPaths binary;
  ConvertInput input_kind = ConvertInput::kPerfScript;
  std::filesystem::path input;
  std::filesystem::path output;
  perf::TargetOptions target;
  ProfileOptions profile = llvm_profgen_options();
  bool shows_density = false;

  // For unsymbolized profiles.
  bool skips_symbolization = false;
  bool uses_offsets = true;
  bool offsets_count_from_first_segment = false;  // Not from the first executable one.
};

void add_convert_command(CLI::App& app);
void convert(const ConvertOptions& options);

// LLVM's tools take -use-md5 for --use-md5, and so does `convert`. Returns main()'s arguments with
// such options respelled, in the form that CLI::App::parse() takes.
std::vector<std::string> with_llvm_spellings(const CLI::App& app, std::span<char* const> arguments);

}  // namespace forerun
