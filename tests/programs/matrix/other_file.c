#include "workload.h"

DEFINE_MARKER(mark_other_file)

void branch_in_other_file(unsigned long counter) {
  if (counter % 5 == 0) {
    mark_other_file(counter);
  }
  checksum = checksum + 2;
}
