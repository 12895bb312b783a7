#include "workload.h"

DEFINE_MARKER(mark_external)
DEFINE_MARKER(mark_static)

__attribute__((target_clones("sse2", "default"))) void external_clone(unsigned long counter) {
  if (GET_PHASE(counter, 0) < 2) {
    mark_external(counter);
  }
  checksum = checksum + 1;
}

__attribute__((target_clones("sse2", "default"))) static void static_clone(unsigned long counter) {
  if (GET_PHASE(counter, 1) < 6) {
    mark_static(counter);
  }
  checksum = checksum + 2;
}

void run_iteration(unsigned long counter) {
  external_clone(counter);
  static_clone(counter);
  checksum = checksum + 3;
}
