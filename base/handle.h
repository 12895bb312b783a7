#pragma once

#include <memory>

namespace forerun {

template <auto Release>
struct Releaser {
  void operator()(auto* pointer) const { Release(pointer); }
};

// Owns a C library's object, for example Handle<Elf, elf_end>.
template <typename T, auto Release>
using Handle = std::unique_ptr<T, Releaser<Release>>;

}  // namespace forerun
