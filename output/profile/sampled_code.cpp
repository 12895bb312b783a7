#include "output/profile/sampled_code.h"

#include <algorithm>

namespace forerun {
namespace {

FunctionQuery query_for(const Binary& binary, std::optional<std::span<const ElfAddress>> addresses,
                        const ProfileOptions& options) {
  FunctionQuery query;
  query.addresses = addresses;
  query.threads = options.threads;
  query.wants_lines = !uses_probes(binary, options);
  query.accepts_symbols = uses_probes(binary, options) && options.accepts_symbols;
  query.includes_aliases = options.shares_folded_counts;
  return query;
}

}  // namespace

SampledCode::SampledCode(const Binary& binary, std::optional<std::span<const ElfAddress>> addresses,
                         const ProfileOptions& options, NameTable& names)
    : image_(binary.elf().code()),
      functions_(binary, query_for(binary, addresses, options), names) {
  if (uses_probes(binary, options)) probes_.emplace(binary, functions_, names);
  for (const FunctionPart& part : functions_.parts()) {
    if (part.is_entry) entries_[part.span.begin] = name_in_profile(part, names);
  }
}

Name SampledCode::callee_at(ElfAddress address) const {
  const auto entry = entries_.find(address);
  return entry != entries_.end() ? entry->second : nullptr;
}

// A coroutine's pieces have names of their own, but carry the probes of the coroutine.
Name SampledCode::name_in_profile(const FunctionPart& part, NameTable& names) const {
  Name name = part.function;
  if (part.is_renamed && !probes_->probes_in(part.span).empty()) {
    const ProbeScope* scope =
        &probes_->scope(probes_->probe(probes_->probes_in(part.span)[0]).scope);
    while (scope->caller != kNoScope) scope = &probes_->scope(scope->caller);
    if (scope->function != nullptr) name = scope->function;
  }
  return names.intern(profile_name(name->text));
}

std::vector<Name> all_function_names(const Binary& binary, const ProfileOptions& options,
                                     NameTable& names) {
  FunctionQuery query = query_for(binary, std::nullopt, options);
  query.wants_lines = query.wants_inlined_scopes = query.includes_aliases = false;
  const FunctionTable functions(binary, query, names);
  std::vector<Name> all;
  for (const FunctionPart& part : functions.parts()) all.push_back(part.function);
  std::ranges::sort(all, {}, &FunctionName::text);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

}  // namespace forerun
