#include "daemon/commands/doctor.h"

#include <CLI/CLI.hpp>

#include "base/ids.h"
#include "base/limits.h"
#include "base/printable.h"
#include "base/text.h"
#include "daemon/commands/flag_types.h"
#include "daemon/commands/host_checks.h"
#include "daemon/commands/profile_flags.h"
#include "daemon/import/input_stream.h"
#include "output/doctor/checks.h"
#include "output/heap/coldness.h"

namespace forerun {
namespace {

constexpr int kCheckFailed = 2;
constexpr size_t kLineWidth = 100;
constexpr size_t kIndent = 11;

struct DoctorOptions {
  BinaryPaths binary;
  std::vector<std::filesystem::path> profiles;
  StalenessOptions staleness;
  std::chrono::duration<double> cold_lifetime = kColdLifetime;
  bool is_strict = false;
};

void print_finding(const Finding& finding) {
  constexpr std::string_view kLabels[] = {"ok", "note", "warning", "FAILED"};
  std::string line = fmt::format("  {:{}}", kLabels[index_of(finding.severity)], kIndent - 3);
  const std::string text = printable(finding.text);
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view word = take_word(rest);
    if (line.size() > kIndent && line.size() + word.size() >= kLineWidth)
      fmt::print("{}\n", std::exchange(line, std::string(kIndent - 1, ' ')));
    line.append(" ").append(word);
  }
  fmt::print("{}\n", line);
  for (const std::string& row : finding.table) fmt::print("{:{}}{}\n", "", kIndent, printable(row));
}

int run_doctor(const DoctorOptions& options) {
  Severity worst = Severity::kFine;
  const auto show = [&](const std::string& title, const Findings& findings) {
    fmt::print("{}\n", printable(title));
    for (const Finding& finding : findings) {
      print_finding(finding);
      worst = std::max(worst, finding.severity);
    }
    std::fflush(stdout);  // Before any error about the next file.
  };
  if (options.binary.binary.empty()) {
    show("This host", check_host());
  } else {
    const Binary binary(options.binary);
    const BuildFacts build = inspect_build(binary);
    show(options.binary.binary, check_build(build));
    for (const std::filesystem::path& path : options.profiles) {
      const std::string content = InputStream(path).read_rest(kLargestProfile);
      const ProfileCheck check{
          binary, build, content, path.native(), options.staleness, options.cold_lifetime};
      show(path,
           is_heap_profile(content) ? check_heap_profile(check) : check_sample_profile(check));
    }
  }
  return worst >= (options.is_strict ? Severity::kWarning : Severity::kFailure) ? kCheckFailed : 0;
}

}  // namespace

void add_doctor_command(CLI::App& app, int& status) {
  const auto options = std::make_shared<DoctorOptions>();
  CLI::App& command = *app.add_subcommand("doctor", "Check this host, or a build and its profiles");
  command.footer(
      "The exit status is 2 if a check fails.\n\n"
      "Examples:\n  sudo forerun doctor\n  forerun doctor ./app\n"
      "  forerun doctor ./app app.prof app.memprof --min-match 90");
  command.add_option("BINARY", options->binary.binary, "Say which profiles this build supports")
      ->type_name("FILE");
  command
      .add_option("PROFILE", options->profiles, "Say how well these sample or heap profiles fit it")
      ->type_name("FILE");
  add_debug_file_flags(command, options->binary);
  command
      .add_option("--min-match", options->staleness.least_match_percent,
                  "Fail if less of a profile matches (default: 80)")
      ->check(CLI::Range(0.0, 100.0).description(""))
      ->type_name("PERCENT");
  command.add_option("-n,--rows", options->staleness.rows, "Stale functions to list (default: 10)")
      ->check(CLI::Range(1, INT32_MAX).description(""))
      ->type_name("N");
  add_cold_lifetime(command, options->cold_lifetime);
  command.add_flag("--strict", options->is_strict, "Fail on warnings too");
  command.callback([options, &status] { status = run_doctor(*options); });
}

}  // namespace forerun
