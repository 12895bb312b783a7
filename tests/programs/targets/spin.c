// Usage: spin MILLISECONDS [EXIT STATUS]

#include "spin.h"

#include <stdio.h>
#include <stdlib.h>

DEFINE_SPINNER(spin)

int main(int argc, char** argv) {
  puts("started");
  fflush(stdout);
  spin(strtol(argv[1], NULL, 10));
  return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
