// Spends known shares of its time under names that are hard to show.

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <zlib.h>

#include "../targets/spin.h"

void hostile(long) asm("</script><img src=x onerror=document.title='pwned'>;\x1b[2J\xff<!--");
DEFINE_SPINNER(hostile)

void from_rust(long) asm("_RNvNtCs1234_7mycrate6parser5parse");
DEFINE_SPINNER(from_rust)

namespace shapes {

template <typename Number>
struct Box {
  [[gnu::always_inline]] static void tucked_in(unsigned turn) { sink = sink * turn / (turn | 1); }
  NOINLINE static void grow(long milliseconds) { FOR_MILLISECONDS(milliseconds) tucked_in(turn); }
};

NOINLINE void overloaded(int milliseconds) { FOR_MILLISECONDS(milliseconds) sink = sink + 1; }
NOINLINE void overloaded(long milliseconds) { FOR_MILLISECONDS(milliseconds) sink = sink + 2; }

}  // namespace shapes

static unsigned char buffer[1 << 20];

NOINLINE void repeat(long milliseconds, void (*work)()) {
  for (const long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;) work();
}

int main() {
  prctl(PR_SET_NAME, "<b>;\x1b[1m");
  shapes::Box<int>::grow(400);
  hostile(200);
  from_rust(100);
  shapes::overloaded(50);
  shapes::overloaded(50L);
  repeat(100, [] { sink = adler32(1, buffer, sizeof buffer); });
  static const int zeros = open("/dev/zero", O_RDONLY);
  repeat(100, [] { sink = read(zeros, buffer, sizeof buffer); });
}
