// Makes one large allocation, works for 30 ms of CPU time, and exits.

#include "../targets/spin.h"

char* volatile table;

extern "C" {
DEFINE_SPINNER(spin)
NOINLINE void make_table() { table = new char[50 << 20]; }
}

int main() {
  make_table();
  spin(30);
}
