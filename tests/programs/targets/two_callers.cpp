// One callee whose branch and virtual call go differently for each of two callers. The paths differ
// in cost, so that shares of time are not shares of executions.

#include <array>

#include "spin.h"

// -DREPEAT='for (...)' selects an amount of work in place of a CPU time.
#ifndef REPEAT
#define REPEAT FOR_MILLISECONDS(800)
#endif

struct Shape {
  virtual void draw() const = 0;
};
struct Square : Shape {
  void draw() const override { sink = 1; }
};
struct Circle : Shape {
  void draw() const override { sink = sink / (sink | 3) / (sink | 5); }
};

extern "C" {

NOINLINE void on_true() { sink = 2; }
NOINLINE void on_false() { sink = sink % (sink | 7); }

NOINLINE void callee(unsigned roll, unsigned percent_true, const Shape& shape) {
  roll % 100 < percent_true ? on_true() : on_false();
  shape.draw();
  sink = roll;
}

const Square square;
const Circle circle;
std::array<const Shape*, 4> mostly_squares{&square, &square, &square, &circle};
std::array<const Shape*, 4> mostly_circles{&circle, &circle, &square, &circle};

NOINLINE void hopeful(unsigned roll) {
  callee(roll, 90, *mostly_squares[roll >> 12 & 3]);
  sink = 3;
}

NOINLINE void doubtful(unsigned roll) {
  callee(roll, 20, *mostly_circles[roll >> 12 & 3]);
  sink = 4;
}
}

int main() {
  unsigned random = 1;
  REPEAT {
    random = random * 1664525 + 1013904223;
    hopeful(random >> 8);
    doubtful(random >> 9);
  }
}
