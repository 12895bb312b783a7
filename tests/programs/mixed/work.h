#pragma once

struct Shape {
  virtual ~Shape() = default;
  virtual unsigned area(unsigned scale) const = 0;
};

// Both source files have a copy, of which the linker keeps one.
inline unsigned next_random(unsigned& state) {
  state = state * 1664525 + 1013904223;
  return state >> 8;
}

const Shape& shape_for(unsigned choice);
unsigned run_steps(unsigned seed);
