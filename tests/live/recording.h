#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/privileges.h"
#include "tests/support/shell.h"

namespace forerun::testing {

// A profile's counts, added up over the contexts that contain a given text.
class ContextCounts {
 public:
  explicit ContextCounts(const std::string& flat_text_profile);

  double total(std::string_view function, std::string_view context = "") const;
  double calls_to(std::string_view callee, std::string_view context = "") const;
  // The share of `first` among the calls to both.
  double share_of_calls(std::string_view first, std::string_view second,
                        std::string_view context = "") const;

 private:
  struct Context {
    std::string frames;
    double total = 0;
    std::map<std::string, double, std::less<>> calls;
  };
  std::vector<Context> contexts_;
};

// Builds programs from tests/programs/targets, and records them into `out`.
class Recording : public ::testing::Test, public Workspace {
 protected:
  void SetUp() override { REQUIRE_BPF(); }

  // With probes, and without frame pointers.
  void build(std::string_view source, std::string_view flags = "-o app") const;
  // Returns what forerun printed, and sets `stats`.
  std::string record(std::string_view command, std::string_view flags = "");
  ContextCounts counts(std::string_view binary = "app", std::string_view flags = "") const;

  // Of a tally in `stats`, such as "trace_ends".
  double count(const char* tally, const char* cause) const;
  double share(const char* tally, const char* cause) const;

  nlohmann::json stats;
};

}  // namespace forerun::testing
