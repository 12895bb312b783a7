#include "tests/live/recording.h"

#include <sstream>

namespace forerun::testing {

ContextCounts::ContextCounts(const std::string& flat_text_profile) {
  std::istringstream lines(flat_text_profile);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('[')) {
      const size_t end = line.rfind("]:");
      contexts_.push_back({" " + line.substr(1, end - 1), std::stod(line.substr(end + 2))});
      continue;
    }
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      const size_t colon = word.rfind(':');
      if (colon < word.size() - 1)
        contexts_.back().calls[word.substr(0, colon)] += std::stod(word.substr(colon + 1));
    }
  }
}

double ContextCounts::total(std::string_view function, std::string_view context) const {
  double sum = 0;
  for (const Context& each : contexts_) {
    if (each.frames.ends_with(fmt::format(" {}", function)) && each.frames.contains(context))
      sum += each.total;
  }
  return sum;
}

double ContextCounts::calls_to(std::string_view callee, std::string_view context) const {
  double sum = 0;
  for (const Context& each : contexts_) {
    const auto calls = each.calls.find(callee);
    if (calls != each.calls.end() && each.frames.contains(context)) sum += calls->second;
  }
  return sum;
}

double ContextCounts::share_of_calls(std::string_view first, std::string_view second,
                                     std::string_view context) const {
  return calls_to(first, context) / (calls_to(first, context) + calls_to(second, context));
}

void Recording::build(std::string_view source, std::string_view flags) const {
  check("{} -O2 -g -fpseudo-probe-for-profiling $PROGRAMS/targets/{} {}",
        source.ends_with(".c") ? "clang-22 -std=gnu23" : "clang++-22 -std=c++20", source, flags);
}

std::string Recording::record(std::string_view command, std::string_view flags) {
  // The timer, so that hosts with counters or branch records test the same path.
  std::string printed =
      check("rm -rf out; forerun record --timer -o out --stats stats {} -- {}", flags, command);
  stats = nlohmann::json::parse(read("stats"));
  return printed;
}

ContextCounts Recording::counts(std::string_view binary, std::string_view flags) const {
  check(
      "forerun export out --binary {} -o flat --format text --csspgo-preinliner=0 "
      "--gen-cs-nested-profile=0 --csprof-merge-cold-context=0 --smooth-counts=0 {}",
      binary, flags);
  return ContextCounts(read("flat"));
}

double Recording::count(const char* tally, const char* cause) const {
  return stats.at(tally).value(cause, 0.0);
}

double Recording::share(const char* tally, const char* cause) const {
  double total = 0;
  for (const double each : stats.at(tally)) total += each;
  return count(tally, cause) / total;
}

}  // namespace forerun::testing
