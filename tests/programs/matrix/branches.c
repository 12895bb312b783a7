// Each branch_* function is free of loops, and calls its markers with known probabilities.

#include "workload.h"

DEFINE_MARKER(mark_then)
DEFINE_MARKER(mark_else)
DEFINE_MARKER(mark_inlined)
DEFINE_MARKER(mark_never)
DEFINE_MARKER(mark_tail_then)
DEFINE_MARKER(mark_tail_else)
DEFINE_MARKER(mark_case_zero)
DEFINE_MARKER(mark_case_one)
DEFINE_MARKER(mark_default)
DEFINE_MARKER(mark_callback)
DEFINE_MARKER(mark_minor_target)
DEFINE_MARKER(mark_major_target)

NOINLINE void branch_to_noinline(unsigned long counter) {
  if (GET_PHASE(counter, 0) < 2) {
    mark_then(counter);
  } else {
    mark_else(counter);
  }
  checksum = checksum + 3;
}

static inline void mark_if_below(unsigned long counter, unsigned long limit) {
  if (GET_PHASE(counter, 1) < limit) {
    mark_inlined(counter);
  }
  checksum = checksum + 4;
}

NOINLINE void branch_in_first_context(unsigned long counter) {
  mark_if_below(counter, 1);
  checksum = checksum + 5;
}

NOINLINE void branch_in_second_context(unsigned long counter) {
  mark_if_below(counter, 6);
  checksum = checksum + 6;
}

NOINLINE void branch_never_taken(unsigned long counter) {
  if (counter == 0) {
    mark_never(counter);
  }
  checksum = checksum + 7;
}

NOINLINE void branch_to_tail_calls(unsigned long counter) {
  if (GET_PHASE(counter, 2) < 3) {
    mark_tail_then(counter);
  } else {
    mark_tail_else(counter);
  }
}

NOINLINE void branch_by_switch(unsigned long counter) {
  switch (GET_PHASE(counter, 3)) {
    case 0:
      mark_case_zero(counter);
      break;
    case 1:
    case 2:
      mark_case_one(counter);
      break;
    default:
      mark_default(counter);
  }
  checksum = checksum + 8;
}

NOINLINE void branch_in_callback(unsigned long counter) {
  if (GET_PHASE(counter, 4) < 7) {
    mark_callback(counter);
  }
  checksum = checksum + 9;
}

void (*volatile targets[])(unsigned long) = {mark_minor_target, mark_major_target};

NOINLINE void branch_indirectly(unsigned long counter) {
  targets[GET_PHASE(counter, 5) > 0](counter);
  checksum = checksum + 10;
}

// Only LTO can inline the callee.
NOINLINE void branch_across_files(unsigned long counter) {
  if (GET_PHASE(counter, 6) < 6) {
    branch_in_other_file(counter);
  }
  checksum = checksum + 11;
}

void run_iteration(unsigned long counter) {
  branch_to_noinline(counter);
  branch_in_first_context(counter);
  branch_in_second_context(counter);
  branch_never_taken(counter);
  branch_to_tail_calls(counter);
  branch_by_switch(counter);
  call_through_driver(branch_in_callback, counter);
  branch_indirectly(counter);
  branch_across_files(counter);
}
