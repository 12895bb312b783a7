#include "work.h"

#include <coroutine>

static volatile unsigned sink;

[[gnu::noinline]] static unsigned mix(unsigned value) {
  for (unsigned left = value % 5; left > 0; --left) sink = next_random(value);
  return value;
}

namespace {

// The two areas compile to the same code, which a linker may fold.
struct Square : Shape {
  unsigned area(unsigned scale) const override { return mix(scale) * scale; }
};
struct Tile : Shape {
  unsigned area(unsigned scale) const override { return mix(scale) * scale; }
};
struct Circle : Shape {
  unsigned area(unsigned scale) const override {
    if (scale % 4096 == 1) [[unlikely]] {
      return mix(mix(scale) + 1) / 7;
    }
    return 3 * scale * scale;
  }
};

struct Steps {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language's name.
    Steps get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

}  // namespace

[[gnu::noinline]] Steps take_steps(unsigned seed) {
  for (unsigned left = seed % 4; left > 0; --left) {
    sink = mix(next_random(seed));
    co_await std::suspend_always();
  }
}

unsigned run_steps(unsigned seed) {
  const Steps steps = take_steps(seed >> 8);
  while (!steps.handle.done()) steps.handle.resume();
  steps.handle.destroy();
  return sink;
}

const Shape& shape_for(unsigned choice) {
  static const Square square;
  static const Tile tile;
  static const Circle circle;
  if (choice % 4 == 0) return square;
  if (choice % 4 == 1) return tile;
  return circle;
}
