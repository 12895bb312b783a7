// Usage: phases early|late|warm MILLISECONDS

#include <stdlib.h>
#include <string.h>

#include "spin.h"

DEFINE_SPINNER(early)
DEFINE_SPINNER(late)
DEFINE_SPINNER(warm)

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long milliseconds = strtol(argv[2], NULL, 10);
  if (strcmp(argv[1], "early") == 0) {
    early(milliseconds);
  } else if (strcmp(argv[1], "late") == 0) {
    late(milliseconds);
  } else {
    warm(milliseconds);
  }
  return 0;
}
