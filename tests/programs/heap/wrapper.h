#pragma once

#include <cstddef>

// It ends in a jump to operator new, and so leaves no frame.
[[gnu::noinline]] inline char* allocate(size_t size) { return new char[size]; }
