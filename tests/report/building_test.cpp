// What is installed beside the program, and the build files in docs/building.md.

#include <gmock/gmock.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/report/profiles.h"

namespace forerun::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// The manual's first block of code in a language.
std::string documented(std::string_view language) {
  const std::string manual = read_file(FORERUN_TEST_PROGRAMS "/../../docs/building.md");
  std::string_view rest = manual;
  take_until(rest, fmt::format("```{}\n", language));
  return std::string(take_until(rest, "```"));
}

class Installed : public ::testing::Test, public Workspace {
 protected:
  Installed() { check("cmake --install '" FORERUN_BUILD_DIR "/share' --prefix $PWD/usr"); }
};

struct BuildSystem {
  const char* name;
  const char* command;  // Run in the project's folder, with the profiles' paths in two variables.
};

void PrintTo(const BuildSystem& system, std::ostream* out) { *out << system.name; }

class Building : public Installed, public ::testing::WithParamInterface<BuildSystem> {
 protected:
  void create(std::string_view folder) const {
    check("mkdir '{}'", folder);
    write(fmt::format("{}/CMakeLists.txt", folder), documented("cmake"));
    write(fmt::format("{}/Makefile", folder), documented("make"));
    write(fmt::format("{}/main.cpp", folder),
          "#define PRINTS_HINTS\n#include \"" FORERUN_TEST_PROGRAMS "/report/allocations.cpp\"\n");
    write(fmt::format("{}/core.cpp", folder), R"(volatile int x;
      __attribute__((noinline)) static void local() { x = 1; }
      void exported() { local(); }
      extern "C" void pulled_in() { exported(); })");
  }
  CommandResult try_build(std::string_view folder, std::string_view profile = "",
                          std::string_view heap = "") const {
    const auto absolute = [this](std::string_view name) {
      return name.empty() ? "" : path(name).string();
    };
    return run(
        "export CXX=clang++-22 CMAKE_PREFIX_PATH=$PWD/usr LDFLAGS=-Wl,-u,pulled_in; profile={} "
        "heap={}; cd '{}' && {}",
        absolute(profile), absolute(heap), folder, GetParam().command);
  }
  // Returns whether it compiled anything.
  bool build(std::string_view folder, std::string_view profile = "",
             std::string_view heap = "") const {
    const CommandResult result = try_build(folder, profile, heap);
    EXPECT_EQ(result.status, 0) << result.output;
    EXPECT_THAT(result.output, Not(HasSubstr("warning")));
    return result.output.contains("core.cpp");
  }
};

TEST_P(Building, UsesProfilesFromAnotherCheckoutAndFollowsTheirChanges) {
  create("old");
  create("new checkout");
  build("old");
  check("forerun doctor --strict old/build/app");
  const auto write_profile = [this](int count) {
    write("app.prof", probe_samples(*this, "old/build/app", "_ZL5localv", count) +
                          probe_samples(*this, "old/build/app", "main", 100));
  };
  write_profile(9000);
  const std::string hot_sections =
      "cat $(find 'new checkout/build' -name 'core*.o' | tr ' ' '?') | grep -ac text.hot";

  EXPECT_TRUE(build("new checkout"));
  EXPECT_NE(run("{}", hot_sections).status, 0);
  EXPECT_TRUE(build("new checkout", "app.prof"));
  EXPECT_EQ(run("{}", hot_sections).status, 0);
  check("forerun doctor --min-match 100 'new checkout/build/app' app.prof");
  EXPECT_FALSE(build("new checkout", "app.prof"));

  write_profile(0);
  check("touch -d 2001-01-01 app.prof");
  EXPECT_TRUE(build("new checkout", "app.prof"));
  EXPECT_NE(run("{}", hot_sections).status, 0);
  EXPECT_NE(try_build("new checkout", "absent.prof").status, 0);
}

TEST_P(Building, GivesEachHeapContextItsHintAndKeepsTheProbes) {
  create("project");
  build("project");
  write("app.prof", probe_samples(*this, "project/build/app", "main", 100));
  write_heap_profile(*this);
  build("project", "app.prof", "heap.memprof");
  EXPECT_EQ(check("project/build/app"), "hint 1\nhint 128\n");
  EXPECT_THAT(check("forerun doctor project/build/app app.prof heap.memprof"),
              AllOf(HasSubstr("CSSPGO"), HasSubstr("has hot and cold hints")));

  write_heap_profile(*this, {.busy_density = 0});
  build("project", "app.prof", "heap.memprof");
  EXPECT_EQ(check("project/build/app"), "hint 1\nhint 1\n");
  EXPECT_THAT(try_build("project", "", "heap.memprof").output, HasSubstr("needs PROFILE too"));
}

#define CMAKE_WITH(generator)                            \
  "cmake -B build -G '" generator                        \
  "' -DCMAKE_BUILD_TYPE=Release -DAPP_PROFILE=$profile " \
  "-DAPP_HEAP_PROFILE=$heap && cmake --build build"

INSTANTIATE_TEST_SUITE_P(
    With, Building,
    ::testing::Values(BuildSystem{"CMakeAndNinja", CMAKE_WITH("Ninja")},
                      BuildSystem{"CMakeAndMake", CMAKE_WITH("Unix Makefiles")},
                      BuildSystem{"Make", "make PROFILE=$profile HEAP_PROFILE=$heap"}),
    ::testing::PrintToStringParamName());

TEST_F(Installed, ManPageCoversEveryOptionAndHelpHasExamples) {
  const std::string page =
      check("groff -man -ww -Tascii -P-cbou -rLL=200n usr/share/man/man1/forerun.1");
  EXPECT_THAT(page, Not(HasSubstr("troff:")));
  for (const char* command :
       {"record", "daemon", "status", "export", "merge", "convert", "report", "doctor"}) {
    EXPECT_THAT(check("forerun {} --help", command), HasSubstr("\nExample")) << command;
    const std::string options = check("forerun {} --help | grep -oe '--[a-z][a-z0-9-]*'", command);
    for (std::string_view rest = options; !rest.empty();) {
      if (const std::string_view option = take_line(rest); option != "--help") {
        EXPECT_NE(page.find(option), std::string::npos) << option;
      }
    }
  }
}

TEST_F(Installed, ShellsComplete) {
  write("complete", R"(
    source usr/share/bash-completion/completions/forerun
    compopt() { echo "$2"; }
    COMP_WORDS=(forerun "$@") COMP_CWORD=$#
    _forerun forerun "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[@]}")");
  EXPECT_EQ(check("bash complete re"), "record report\n");
  EXPECT_EQ(check("bash complete report out --ht"), "--html\n");
  EXPECT_EQ(check("bash complete export --format p"), "pprof\n");
  EXPECT_EQ(check("bash complete export --format = f"), "folded\n");
  EXPECT_EQ(check("bash complete convert --perfs"), "--perfscript\n");
  EXPECT_EQ(check("bash complete report --debug-dir ''"), "dirnames\n\n");
  EXPECT_EQ(check("bash complete doctor ''"), "default\n\n");
  EXPECT_THAT(check("bash complete record -- foreru"), HasSubstr("forerun"));

  write("complete", R"(
    zmodload zsh/zpty
    zpty shell zsh -f
    zpty -w shell 'fpath+=($PWD/usr/share/zsh/vendor-completions); autoload compinit; compinit -uD'
    zpty -w shell 'forerun() { echo "got:${*}:end"; exit }'
    zpty -w shell $'forerun exp\t--form\tpp\t'
    zpty -r shell)");
  EXPECT_THAT(check("TERM=dumb timeout 60 zsh complete"),
              HasSubstr("got:export --format pprof:end"));
}

}  // namespace
}  // namespace forerun::testing
