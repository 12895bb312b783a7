// For builds with a sanitizer. With the argument "leak", it leaks one object that is always
// sampled.

#include <pthread.h>

#include <cstdio>
#include <cstring>

#ifdef HAS_DEFAULT_OPTIONS
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "exitcode=43"; }
#endif

namespace {

char* volatile table;

[[gnu::noinline]] void make_table() { table = new char[50 << 20]; }

}  // namespace

int main(int count, char** arguments) {
  // The thread's stack and registers cannot keep a leaked object reachable.
  pthread_t thread{};
  pthread_create(&thread, nullptr, [](void*) -> void* { return make_table(), nullptr; }, nullptr);
  pthread_join(thread, nullptr);
  if (count < 2 || std::strcmp(arguments[1], "leak") != 0) delete[] table;
  table = nullptr;
  std::puts("finished");
}
