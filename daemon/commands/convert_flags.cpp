#include <CLI/CLI.hpp>

#include <memory>

#include "daemon/commands/convert.h"
#include "daemon/commands/profile_flags.h"

namespace forerun {
namespace {

constexpr const char* kInputGroup = "Input";

void add_inputs(CLI::App& command, ConvertOptions& options) {
  CLI::App* inputs = command.add_option_group(kInputGroup, "A file, or - for standard input");
  inputs->require_option(1);
  const auto add = [&](const std::string& name, ConvertInput kind, const std::string& help) {
    const auto choose = [&options, kind](const std::string& path) {
      options.input_kind = kind;
      options.input = path;
    };
    inputs->add_option_function<std::string>(name, choose, help)->type_name("FILE");
  };
  add("--perfscript,--ps", ConvertInput::kPerfScript,
      "Text from perf script -F ip,brstack --show-mmap-events");
  add("--perfdata,--pd", ConvertInput::kPerfData, "What perf record -b wrote");
  add("--unsymbolized-profile,--up", ConvertInput::kUnsymbolized,
      "What --skip-symbolization wrote");
  add("--llvm-sample-profile", ConvertInput::kSampleProfile, "A text profile to post-process");
}

}  // namespace

void add_convert_command(CLI::App& app) {
  const auto options = std::make_shared<ConvertOptions>();
  CLI::App& command =
      *app.add_subcommand("convert", "Turn a perf recording with branch records into a profile");
  command.add_option("--binary", options->binary.binary, "The profiled executable or library")
      ->required()
      ->type_name("FILE");
  add_debug_file_flags(command, options->binary);
  add_inputs(command, *options);
  command.add_option("-o,--output", options->output, "The profile to write, or -")
      ->required()
      ->type_name("FILE");
  const auto set_format = [options](const std::string& name) {
    options->profile.encoding.format =
        name == "text" ? ProfileFormat::kText : ProfileFormat::kExtbinary;
  };
  command.add_option_function<std::string>("--format", set_format, "Default: extbinary")
      ->check(CLI::IsMember({"extbinary", "text"}))
      ->take_last();
  const auto set_pid = [options](const int32_t& pid) { options->target.pid = perf::Pid{pid}; };
  command.add_option_function<int32_t>("--pid", set_pid, "Use only this process's samples");
  command.add_flag("--kernel", options->target.is_kernel, "The binary is the kernel's vmlinux");
  command.add_flag("--show-density", options->shows_density, "Print the profile's density");
  command.add_flag("--skip-symbolization", options->skips_symbolization,
                   "Write counts per address instead of a profile");
  command.add_flag("--use-offset", options->uses_offsets,
                   "Those addresses count from the first executable segment (on; =0 turns it off)");
  command.add_flag("--use-first-loadable-segment-as-base",
                   options->offsets_count_from_first_segment,
                   "They count from the first segment of any kind");
  // Accepted so that existing command lines run. Every loss is reported anyway.
  command.add_flag("--show-detailed-warning")->group("");
  add_profile_flags(command, options->profile);
  command.callback([options] {
    if (options->skips_symbolization && options->input_kind != ConvertInput::kPerfScript &&
        options->input_kind != ConvertInput::kPerfData) {
      throw CLI::ValidationError("--skip-symbolization needs --perfscript or --perfdata");
    }
    convert(*options);
  });
}

std::vector<std::string> with_llvm_spellings(const CLI::App& app,
                                             std::span<char* const> arguments) {
  if (arguments.size() < 2) return {};
  std::vector<std::string> words(arguments.rbegin(), arguments.rend() - 1);
  if (words.back() != "convert") return words;
  const CLI::App& command = *app.get_subcommand("convert");
  const CLI::App& inputs = *command.get_option_group(kInputGroup);
  for (std::string& word : words) {
    const std::string name = "-" + word.substr(0, word.find('='));
    const bool is_option = command.get_option_no_throw(name) || inputs.get_option_no_throw(name);
    if (name.starts_with("--") && is_option) word.insert(0, "-");
  }
  return words;
}

}  // namespace forerun
