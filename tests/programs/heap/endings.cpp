// Allocates 50 MiB and ends at once. Usage: endings return|_exit|kill|daemon

#include <unistd.h>

#include <csignal>
#include <string_view>

namespace {

char* volatile table;

[[gnu::noinline]] void make_table() { table = new char[50 << 20]; }

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string_view ending = arguments[1];
  if (ending == "daemon") {
    if (daemon(1, 1) != 0) return 1;
    usleep(200'000);  // By then the command has exited, and the process has another parent.
  }
  make_table();
  if (ending == "_exit") _exit(0);
  if (ending == "kill") raise(SIGKILL);
}
