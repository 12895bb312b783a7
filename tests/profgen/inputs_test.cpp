// One recording, saved in different ways, gives one profile or a message that says why not.

#include "tests/profgen/comparison.h"
#include "tests/profgen/perf_files.h"

namespace forerun::testing {
namespace {

using ::testing::HasSubstr;

class Inputs : public Comparison {
 protected:
  Inputs() {
    build_and_record(fmt::format("{} -Wl,--build-id", kProbes));
    expected = ours();
    recording = LoadedRecording::from_script(path("trace")).in_process(4321);
  }

  // Makes `variant` from `trace` with a shell filter.
  std::string profile_after(std::string_view filter) const {
    check("({}) <trace >variant", filter);
    return ours("--perfscript variant");
  }

  std::string expected;
  LoadedRecording recording;
};

TEST_F(Inputs, TextMayBeSavedInAnyWay) {
  for (const char* filter : {R"(sed 's/$/\r/')", R"sh(printf %s "$(cat)")sh", "sed 's/ *$//'",
                             "sed '/^$/d'", "expand", R"(printf '\357\273\277'; cat)",
                             R"(printf '# ========\n# cmdline : perf record -b\n#\n'; cat)",
                             "echo Warning:; cat; echo 'Processed 9 events and lost 1 chunks!'"}) {
    EXPECT_EQ(profile_after(filter), expected) << filter;
  }
  EXPECT_EQ(check("cat trace | forerun convert --binary app --ps - --format text -o - 2>/dev/null"),
            expected);
}

TEST_F(Inputs, AWeightCountsAsRepeats) {
  const std::string twice = profile_after("cat - trace");
  EXPECT_NE(twice, expected);
  EXPECT_EQ(profile_after(R"(awk '/^\t/ && !inside { print 2 } { inside = /^\t/; print }')"),
            twice);
}

TEST_F(Inputs, BranchesAloneGiveAProfileWithoutContexts) {
  check("awk '{}' trace >lbr",
        R"(/^\t/ { if (!ip) ip = $1; next } /^ 0x/ { $0 = "  " ip $0; ip = "" } NF)");
  expect_same_as_llvm("--perfscript lbr");
}

TEST_F(Inputs, DamageIsReportedWithItsLine) {
  const auto notes_after = [this](std::string_view filter) {
    return check("({}) <trace | forerun convert --binary app --perfscript - -o profile", filter);
  };
  EXPECT_THAT(notes_after("echo; echo what is this; cat"),
              HasSubstr("the first is standard input:2: 'what is this'"));
  EXPECT_THAT(
      notes_after("echo ' 0x10/0x20/P 0x3'; cat"),
      HasSubstr("damaged branch record, where reading stopped; the first is standard input:1"));
  // Swapping neighbours makes ranges that cannot have run.
  EXPECT_THAT(notes_after(R"(sed -E 's/^ (0x\S+) +(0x\S+)/ \2 \1/')"),
              HasSubstr("ranges skipped: inconsistent branch records"));
  check("(cat trace; echo 'PERF_RECORD_MMAP2 1/1: [0x10(') >variant");
  const std::string last_line = check("wc -l <variant | tr -d '\\n'");
  EXPECT_THAT(refusal("--perfscript variant"),
              HasSubstr("variant:" + last_line + ": cannot read the event"));
}

TEST_F(Inputs, TheWrongFileIsNamedAndTheOutputSurvives) {
  write("perf.data", recording.as_perf_data());
  check(
      "gzip -k trace && grep -v MMAP trace >unmapped && grep -v '^ 0x' trace >stacks && : >empty");
  check(R"(tr '\n' '\r' <trace >returns)");
  const std::pair<const char*, const char*> cases[] = {
      {"--perfscript returns", "ends its lines with carriage returns"},
      {"--llvm-sample-profile empty", "holds no profile"},
      {"--perfscript perf.data", "pass it with --perfdata"},
      {"--perfdata trace", "pass perf script's text with --perfscript"},
      {"--perfscript trace.gz", "decompress it"},
      {"--perfscript unmapped", "--show-mmap-events"},
      {"--perfscript stacks", "perf record -b"},
      {"--perfscript empty", "has no samples"},
      {"--perfscript absent", "cannot open absent"},
      {"--binary trace", "is not an ELF file"}};
  for (const auto& [arguments, advice] : cases) {
    EXPECT_THAT(refusal(arguments), HasSubstr(advice)) << arguments;
    EXPECT_EQ(read("profile"), expected);
  }
}

TEST_F(Inputs, PerfDataGivesWhatRealPerfScriptReadsFromIt) {
  write("perf.data", recording.as_perf_data());
  EXPECT_EQ(ours("--perfdata perf.data"), expected);
  EXPECT_EQ(ours("--perfdata - <perf.data"), expected);
  for (const char* columns : {"ip,dso,brstack", "pid,ip,dso,brstack",
                              "comm,pid,tid,time,period,event,ip,sym,symoff,dso,brstack"}) {
    check("perf script --header --show-mmap-events -F {} >variant", columns);
    EXPECT_EQ(ours("--perfscript variant"), expected) << columns;
  }

  // Whether frames are addresses or file offsets here depends on perf's version.
  check("perf script --show-mmap-events -F ip,brstack >variant");
  const CommandResult plain = run("forerun convert --binary app --ps variant --format text -o p");
  EXPECT_TRUE(plain.status == 0 ? read("p") == expected : plain.output.contains("add dso"))
      << plain.output;

  check("perf script --show-mmap-events --hide-call-graph -F ip,brstack >variant");
  const std::string flat = theirs("--perfscript variant");
  for (const char* columns : {"brstack", "ip,brstack", "comm,tid,time,ip,sym,dso,brstack"}) {
    check("perf script --show-mmap-events --hide-call-graph -F {} >variant", columns);
    EXPECT_EQ(ours("--perfscript variant"), flat) << columns;
  }
}

TEST_F(Inputs, ProcessesAtDifferentAddressesAllCount) {
  const std::string twice = profile_after("cat - trace");
  LoadedRecording both = recording;
  both.append(recording.in_process(8765, 0x10000000));
  write("perf.data", both.as_perf_data());
  EXPECT_EQ(ours("--perfdata perf.data"), twice);
  EXPECT_EQ(ours("--perfdata perf.data --pid 8765"), expected);
  check("perf script --show-mmap-events -F ip,dso,brstack >variant");
  EXPECT_EQ(ours("--perfscript variant"), twice);
}

TEST_F(Inputs, AnotherProgramAtTheSameAddressDoesNotCount) {
  LoadedRecording other = recording.in_process(8765);
  for (perf::CodeMapped& mapping : other.mappings) mapping.path += "-other";
  recording.append(other);
  write("perf.data", recording.as_perf_data());
  EXPECT_EQ(ours("--perfdata perf.data"), expected);
  check("perf script --show-mmap-events -F pid,tid,ip,dso,brstack >variant");
  EXPECT_EQ(ours("--perfscript variant"), expected);
}

TEST_F(Inputs, ALibraryInTheBinarysFormerPlaceDoesNotCount) {
  EXPECT_EQ(profile_after("cat; sed 's|/app$|/library.so|' trace"), expected);
}

TEST_F(Inputs, TheKernelIsFoundByItsSpecialName) {
  const std::string counts = ours("--skip-symbolization");
  check(R"(sed 's|r-xp .*/app$|x [kernel.kallsyms]_text|; s/MMAP2 1/MMAP -1/' trace >variant)");
  EXPECT_EQ(ours("--perfscript variant --kernel --skip-symbolization"), counts);
}

TEST_F(Inputs, DamagedPerfDataNeverCrashes) {
  recording.samples.resize(20);
  const std::string whole = recording.as_perf_data();
  for (size_t position = 8; position < 700; position += 13) {
    std::string damaged = whole;
    damaged[position] ^= '\xff';
    write("flipped", damaged);
    write("cut", whole.substr(0, position));
    for (const char* name : {"flipped", "cut"}) {
      EXPECT_LE(run("forerun convert --binary app --perfdata {} -o profile", name).status, 1)
          << name << " at " << position;
    }
  }
}

// Most test machines have no branch records to give, so this checks all that surrounds them.
class RealPerf : public Comparison, public ::testing::WithParamInterface<const char*> {};

TEST_P(RealPerf, FilesAreReadAsPerfReadsThem) {
  build(fmt::format("{} -Wl,--build-id", kProbes));
  check("perf record -q -N -e cpu-clock:u -F 10000 {} -- ./app 500000", GetParam());
  check("perf script --show-mmap-events -G -F pid,tid,ip >script");
  const LoadedRecording loaded = LoadedRecording::from_data(path("perf.data"));
  EXPECT_GT(loaded.samples.size(), 100U);
  EXPECT_EQ(fmt::format("{}\n", loaded.samples.size()), check("grep -vc PERF_RECORD script"));

  const auto describe = [](const LoadedRecording& each) {
    std::string text;
    for (const perf::CodeMapped& mapping : each.mappings) {
      text += fmt::format("{:x} {:x} {:x} {}\n", mapping.start.value, mapping.length,
                          mapping.offset.value, mapping.path);
    }
    return text;
  };
  EXPECT_THAT(describe(loaded), HasSubstr("/app\n"));
  EXPECT_EQ(describe(loaded), describe(LoadedRecording::from_script(path("script"))));
  EXPECT_THAT(refusal("--perfdata perf.data"), HasSubstr("has branch records; record with"));
}

INSTANTIATE_TEST_SUITE_P(, RealPerf,
                         ::testing::Values("", "-g -z", "-g -o - >perf.data",
                                           "-z -m 16 -o - >perf.data",
                                           "-e task-clock:u --sample-cpu --call-graph dwarf,512"));

TEST_F(Comparison, AnotherBuildIsRecognisedByItsId) {
  for (const char* options : {"", "--buildid-mmap"}) {
    build(fmt::format("{} -Wl,--build-id=0x0123456789abcdef", kProbes));
    check("perf --buildid-dir cache record -q -e cpu-clock:u {} -- ./app 200000", options);
    EXPECT_THAT(refusal("--perfdata perf.data"), HasSubstr("has branch records; record with"));
    build(fmt::format("{} -Wl,--build-id=0xfedcba9876543210", kProbes));
    EXPECT_THAT(refusal("--perfdata perf.data"), HasSubstr("build id 0123456789abcdef"));
  }
}

}  // namespace
}  // namespace forerun::testing
