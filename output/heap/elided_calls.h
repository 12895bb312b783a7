#pragma once

#include <functional>
#include <map>
#include <vector>

#include "symbolize/symbolizer.h"

namespace forerun {

// Finds the tail calls that a stack does not show, from the code alone. A wrapper that ends in
// `return new T[n]` leaves no frame, yet that is the very call which clang hints.
class ElidedCalls {
 public:
  // Jumps, from the innermost outward.
  using Path = std::vector<ElfAddress>;

  explicit ElidedCalls(const Binary& binary);

  // The ways from the call whose last byte is at `call` to operator new, or to the function around
  // `callee`. There are none if the call is indirect.
  std::vector<Path> to_operator_new(ElfAddress call, bool must_be_own);
  std::vector<Path> to_function(ElfAddress call, ElfAddress callee);

 private:
  struct Callee {
    std::string name;
    const Symbol* definition = nullptr;
  };
  struct Jump {
    ElfAddress from, to;
  };
  using Goal = std::function<bool(const Callee&)>;

  std::vector<Path> search(ElfAddress call, const Goal& is_goal);
  void extend(ElfAddress target, const Goal& is_goal, std::vector<ElfAddress>& jumps,
              std::vector<Path>& found);
  const Callee& callee_at(ElfAddress target);
  const std::vector<Jump>& jumps_out_of(const Symbol& function);

  const Binary& binary_;
  Symbolizer names_;
  HashMap<std::string_view, const Symbol*> definitions_;
  std::map<ElfAddress, Callee> callees_;
  std::map<ElfAddress, std::vector<Jump>> jumps_;
};

}  // namespace forerun
