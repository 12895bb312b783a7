#include "symbolize/demangle.h"

#define HAVE_DECL_BASENAME 1  // Or libiberty declares its own.
#include <libiberty/demangle.h>

#include <algorithm>
#include <cstdlib>

#include "base/handle.h"
#include "base/text.h"

namespace forerun {
namespace {

std::string_view without_suffixes(std::string_view symbol) {
  for (const std::string_view suffix : {".__uniq.", ".llvm.", ".memprof.", ".part.", ".isra.",
                                        ".constprop.", ".lto_priv.", ".specialized.", ".cold."})
    symbol = symbol.substr(0, symbol.find(suffix, 1));
  return symbol.size() > 5 && symbol.ends_with(".cold") ? symbol.substr(0, symbol.size() - 5)
                                                        : symbol;
}

// The length of a leading "operator<<" or the like, whose brackets open and close nothing.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  return std::min(text.find_first_not_of("<>=-", kWord.size()), text.size());
}

}  // namespace

std::string demangle(std::string_view symbol, NameDetail detail) {
  constexpr std::string_view kStub = "@plt";
  if (symbol.ends_with(kStub))
    return demangle(symbol.substr(0, symbol.size() - kStub.size()), detail).append(kStub);
  std::string plain(without_suffixes(symbol));
  const int options = DMGL_AUTO | DMGL_ANSI | (detail == NameDetail::kSignature ? DMGL_PARAMS : 0);
  const Handle<char, free> demangled(cplus_demangle(plain.c_str(), options));
  return demangled ? demangled.get() : plain;
}

std::string abbreviate(std::string_view name) {
  std::string brief;
  size_t depth = 0;
  for (std::string_view rest = name; !rest.empty();) {
    if (take_prefix(rest, "(anonymous namespace)::") || take_prefix(rest, "__cxx11::") ||
        take_prefix(rest, "__1::") || take_prefix(rest, "[abi:cxx11]"))
      continue;
    const size_t length = rest.starts_with("->") ? 2 : std::max<size_t>(operator_length(rest), 1);
    const std::string_view token = rest.substr(0, length);
    rest.remove_prefix(length);
    // Rust's "<T as Trait>::f" would say nothing without its leading part.
    if (token == "<" && !brief.empty()) {
      if (depth++ == 0) brief += "<…>";
    } else if (depth == 0) {
      brief += token;
    } else if (token == ">") {
      --depth;
    }
  }
  return depth == 0 ? brief : std::string(name);
}

}  // namespace forerun
