// A call chain through the kinds of stack frames that compilers make. The innermost function takes
// the time. With -DPART=1 or -DPART=2, only every other function is compiled, so that the two
// objects can have different flags.

#include <alloca.h>
#include <stdlib.h>

#include "spin.h"

void run_leaf(unsigned value);
void use_saved_registers(unsigned value);
void use_variable_frame(unsigned value);
void use_large_frame(unsigned value);
void use_realigned_frame(unsigned value);
void use_stack_arguments(long a, long b, long c, long d, long e, long f, long g, long h);
void use_jump_table(unsigned value);
void use_computed_goto(unsigned value);
_Noreturn void run_until_exit(void);

#if !defined(PART) || PART == 1

NOINLINE void run_leaf(unsigned value) {
  for (unsigned index = 0; index < 16; index++) sink = sink + value;
}

NOINLINE void use_variable_frame(unsigned value) {
  volatile char* buffer = alloca(value % 64 + 1);
  buffer[0] = 1;
  use_saved_registers(value);
  sink = (unsigned char)buffer[0];
}

NOINLINE void use_realigned_frame(unsigned value) {
  _Alignas(64) volatile char aligned[64] = {1};
  volatile char* buffer = alloca(value % 64 + 1);
  buffer[0] = aligned[0];
  use_large_frame(value);
  sink = (unsigned char)buffer[0];
}

NOINLINE void use_jump_table(unsigned value) {
  switch (value % 8) {
    case 0:
      use_stack_arguments(value, 1, 2, 3, 4, 5, 6, 7);
      break;
    case 1:
      use_stack_arguments(value, 2, 3, 4, 5, 6, 7, sink);
      sink = sink * 3;
      break;
    case 2:
      sink = sink ^ value;
      break;
    case 3:
      if (sink == 0x12345 && value == 2) abort();
      sink = sink / (value | 1);
      break;
    case 4:
      sink = sink - value;
      break;
    case 5:
      sink = sink << 1;
      break;
    default:
      break;
  }
  sink = value;
}

NOINLINE _Noreturn void run_until_exit(void) {
  FOR_MILLISECONDS(400) use_computed_goto(turn);
  exit(0);
}

#endif
#if !defined(PART) || PART == 2

NOINLINE void use_saved_registers(unsigned value) {
  const unsigned a = sink, b = sink, c = sink, d = sink, e = sink, f = sink;
  run_leaf(value);
  sink = ((((sink * a + b) * c) ^ d) * e) + f;
}

NOINLINE void use_large_frame(unsigned value) {
  volatile char buffer[50000];
  buffer[value % sizeof buffer] = 1;
  use_variable_frame(value);
  sink = (unsigned char)buffer[value % sizeof buffer];
}

NOINLINE void use_stack_arguments(long a, long b, long c, long d, long e, long f, long g, long h) {
  static void (*volatile callee)(unsigned) = use_realigned_frame;
  callee(a);
  sink = b + c + d + e + f + g + h;
}

NOINLINE void use_computed_goto(unsigned value) {
  static void* const handlers[] = {&&call, &&add, &&finish};
  static const volatile unsigned char opcodes[] = {1, 0, 1, 2};
  const volatile unsigned char* next = opcodes;
  goto* handlers[*next++];
call:
  use_jump_table(value);
  goto* handlers[*next++];
add:
  sink = sink + value;
  goto* handlers[*next++];
finish:
  sink = value;
}

int main(void) { run_until_exit(); }

#endif
