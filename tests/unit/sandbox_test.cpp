#include "daemon/sandbox/sandbox.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>

#include "base/error.h"
#include "base/input_files.h"
#include "base/parallel.h"
#include "symbolize/elf_file.h"
#include "tests/support/shell.h"

namespace forerun::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

// The answer, or the message of the failure.
std::string outcome(const SandboxLimits& limits, const std::function<std::string()>& body) {
  try {
    return run_in_sandbox(limits, {}, [&](const FileDescriptor&) { return body(); });
  } catch (const Error& error) {
    return error.what();
  }
}

std::string verdict(int result) { return result < 0 ? "refused" : "allowed"; }

TEST(Sandbox, ParsesTheFileThatItIsHanded) {
  const FileDescriptor self = open_for_reading("/proc/self/exe");
  const auto build_id = [](const FileDescriptor& file) { return ElfFile(file, "it").build_id(); };
  EXPECT_EQ(run_in_sandbox({}, self, build_id), build_id(self));
}

TEST(Sandbox, CarriesLargeAnswers) {
  const std::string large(5'000'001, 'x');
  EXPECT_TRUE(outcome({}, [&] { return std::string(large); }) == large);
}

TEST(Sandbox, GoesOnAfterAnError) {
  Sandbox sandbox({}, [](Bytes request, const FileDescriptor&) {
    if (request.empty()) fail("nothing was asked");
    return std::string(as_text(request));
  });
  ASSERT_TRUE(sandbox.send("", {}));
  EXPECT_THAT([&] { sandbox.receive(); }, ::testing::ThrowsMessage<Error>("nothing was asked"));
  ASSERT_TRUE(sandbox.send("echo", {}));
  EXPECT_EQ(sandbox.receive(), "echo");
}

TEST(Sandbox, EndsAChildThatExceedsALimit) {
  const auto spin = [] {
    for (volatile bool forever = true; forever;) {
    }
    return "";
  };
  EXPECT_EQ(outcome({.cpu_time = 50ms}, spin), "it takes more than 0.05 s of CPU time");
  EXPECT_EQ(outcome({.wall_time = 50ms}, [] { return verdict(poll(nullptr, 0, -1)); }),
            "it takes more than 0.05 s");
  EXPECT_EQ(outcome({.memory_bytes = 10'000'000}, [] { return std::string(50'000'000, 'x'); }),
            "it needs more than 10 MB of memory");
}

TEST(Sandbox, SurvivesAFileThatShrinksUnderItsMapping) {
  const Workspace workspace;
  workspace.write("empty", "");
  const MemoryMapping beyond(open_for_reading(workspace.path("empty")).get(), 1, PROT_READ, "it");
  EXPECT_THAT(outcome({}, [&] { return std::string(as_text(beyond.bytes())); }),
              HasSubstr("Bus error"));
}

TEST(Sandbox, ReachesNothingOutside) {
  const Workspace workspace;
  workspace.write("file", "text");
  workspace.check("chmod 777 . file");
  const std::string file = workspace.path("file");
  const auto open_as = [&](int flags) {
    return [&file, flags] { return verdict(open(file.c_str(), flags)); };
  };
  EXPECT_EQ(outcome({}, open_as(O_RDONLY)), "refused");
  EXPECT_EQ(outcome({.may_open_files = true}, open_as(O_RDONLY)), "allowed");
  EXPECT_EQ(outcome({.may_open_files = true}, open_as(O_WRONLY)), "refused");
  EXPECT_EQ(outcome({}, [] { return verdict(socket(AF_UNIX, SOCK_STREAM, 0)); }), "refused");
  const FileDescriptor inherited = open_for_reading(file);
  EXPECT_EQ(outcome({}, [&] { return verdict(fcntl(inherited.get(), F_GETFD)); }), "refused");
  EXPECT_THAT(
      outcome({.may_open_files = true}, [] { return read_file("/proc/self/status"); }),
      ::testing::AllOf(HasSubstr("CapPrm:\t0000000000000000"), HasSubstr("NoNewPrivs:\t1")));
}

TEST(Sandbox, BrokerOpensOnlyElfObjectsInPrivateDirectories) {
  if (geteuid() != 0) GTEST_SKIP() << "only root's sandbox runs as another user";
  const Workspace workspace;  // Its mode is 0700.
  workspace.write("text", std::string(100, 'x'));
  workspace.check(R"(cp /bin/true program && cp program core && mkfifo pipe &&
                     printf '\4' | dd of=core bs=1 seek=16 conv=notrunc)");
  const auto probe_file = [&](const char* name, bool uses_file_broker) {
    return outcome({.may_open_files = true, .uses_file_broker = uses_file_broker}, [&] {
      return is_input_file(workspace.path(name)) ? read_file(workspace.path(name)) : "denied";
    });
  };
  EXPECT_TRUE(probe_file("program", true) == workspace.read("program"));
  EXPECT_EQ(probe_file("program", false), "denied");
  for (const char* name : {"text", "core", "pipe", "absent"})
    EXPECT_EQ(probe_file(name, true), "denied") << name;
}

TEST(Sandbox, MayStartThreadsButNoProcess) {
  const auto sum_in_parallel = [] {
    std::atomic<size_t> sum = 0;
    parallel_for(5, 3, [&](size_t index) { sum += index; });
    return std::to_string(sum);
  };
  EXPECT_EQ(outcome({.may_start_threads = true}, sum_in_parallel), "10");
  EXPECT_EQ(outcome({.may_start_threads = true}, [] { return verdict(fork()); }), "refused");
}

TEST(Sandbox, CancellationKillsABlockedChild) {
  Sandbox sandbox({}, [](Bytes, const FileDescriptor&) { return verdict(poll(nullptr, 0, -1)); });
  ASSERT_TRUE(sandbox.send("", {}));
  const FileDescriptor readable = open_for_reading("/dev/zero");
  EXPECT_THROW(sandbox.receive(readable.get()), Cancelled);
  EXPECT_FALSE(sandbox.is_alive());
}

}  // namespace
}  // namespace forerun::testing
