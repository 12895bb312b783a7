// Linked with --wrap=main, this repeats a program $ROUNDS times in one process. A long-running
// target then has the same block frequencies as one round, which is short enough for callgrind.

#include <stdlib.h>

int real_main(int argc, char** argv) __asm__("__real_main");
int repeat_main(int argc, char** argv) __asm__("__wrap_main");

int repeat_main(int argc, char** argv) {
  const char* setting = getenv("ROUNDS");
  long rounds = setting ? strtol(setting, NULL, 10) : 1;
  int status = 0;
  while (status == 0 && rounds-- > 0) status = real_main(argc, argv);
  return status;
}
