#include "symbolize/function_clones.h"

#include "symbolize/names.h"

namespace forerun {
namespace {

constexpr std::string_view kResolverSuffix = ".resolver";

}  // namespace

FunctionClones::FunctionClones(const SymbolTable& symbols) {
  for (const Symbol& symbol : symbols.all()) {
    if (const std::string_view name = symbol.name; name.ends_with(kResolverSuffix))
      multiversioned_.insert(name.substr(0, name.size() - kResolverSuffix.size()));
  }
}

bool FunctionClones::is_version(std::string_view symbol) const {
  if (multiversioned_.empty() || symbol.ends_with(kResolverSuffix)) return false;
  for (size_t dot = symbol.find('.'); dot != std::string_view::npos;
       dot = symbol.find('.', dot + 1)) {
    if (multiversioned_.contains(symbol.substr(0, dot))) return true;
  }
  return false;
}

bool FunctionClones::is_ignored(std::string_view symbol) const {
  return is_version(symbol) && !symbol.contains(kUniqueSuffix);
}

}  // namespace forerun
