// Spins in each place that a recording must follow. It is also its own library and plugin.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#ifdef SPINNER
DEFINE_SPINNER(SPINNER)
#else

enum { EACH_MILLISECONDS = 40 };

void in_library(long milliseconds);
DEFINE_SPINNER(in_main)
DEFINE_SPINNER(in_thread)
DEFINE_SPINNER(in_child)
DEFINE_SPINNER(after_exec)

static void* run_thread(void* nothing) {
  in_thread(EACH_MILLISECONDS);
  return nothing;
}

int main(int argc, char** argv) {
  if (argc > 1) {
    after_exec(EACH_MILLISECONDS);
    return 0;
  }
  in_main(EACH_MILLISECONDS);
  in_library(EACH_MILLISECONDS);
  ((void (*)(long))dlsym(dlopen("./plugin.so", RTLD_NOW), "in_plugin"))(EACH_MILLISECONDS);
  pthread_t thread;
  pthread_create(&thread, NULL, run_thread, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    in_child(EACH_MILLISECONDS);
    return 0;
  }
  wait(NULL);
  return execl(argv[0], argv[0], "again", NULL);
}
#endif
