// Calls rounded_up() only while the rounding mode is upward, and to_nearest() only while it is not.
// Define SET_MODE as fesetround or set_mxcsr. Without it, the mode never changes.

#include <fenv.h>
#include <time.h>
#include <xmmintrin.h>

static volatile double one = 1, tiny = 1e-30;
static volatile int sink;

__attribute__((noinline)) void rounded_up(void) { sink = 1; }
__attribute__((noinline)) void to_nearest(void) { sink = 2; }

#define DEFINE_LOOP(name)                         \
  __attribute__((noinline)) void name(void) {     \
    for (int count = 0; count < 20000; count++) { \
      if (one + tiny > one) {                     \
        rounded_up();                             \
      } else {                                    \
        to_nearest();                             \
      }                                           \
    }                                             \
    sink = __COUNTER__;                           \
  }
DEFINE_LOOP(upward_loop)
DEFINE_LOOP(nearest_loop)

#define set_mxcsr(mode) _MM_SET_ROUNDING_MODE((mode) << 3)

int main(void) {
  while (clock() < CLOCKS_PER_SEC / 2) {
#ifdef SET_MODE
    SET_MODE(FE_UPWARD);
    upward_loop();
    SET_MODE(FE_TONEAREST);
#endif
    nearest_loop();
  }
}
