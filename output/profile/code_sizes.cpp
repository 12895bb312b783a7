#include "output/profile/code_sizes.h"

#include <algorithm>

#include "symbolize/discriminator.h"

namespace forerun {
namespace {

ScopeId shifted(ScopeId id, size_t first) {
  return id == kNoScope ? kNoScope : static_cast<ScopeId>(first + index_of(id));
}

}  // namespace

CodeSizes::CodeSizes(const SampledCode& code, const HashSet<Name>& functions) {
  for (const FunctionPart& part : code.functions().parts()) {
    if (functions.contains(part.function)) add_debug_scopes(part, code.probes() != nullptr);
  }
  if (code.probes() != nullptr) add_probe_scopes(*code.probes(), functions);

  std::vector<ScopeId> sized = std::move(by_path_);
  std::ranges::sort(sized, [this](ScopeId a, ScopeId b) { return compare_paths(a, b) < 0; });
  by_path_.clear();
  for (const ScopeId id : sized) {
    if (!by_path_.empty() && compare_paths(by_path_.back(), id) == 0) {
      copies_[index_of(by_path_.back())].size += copies_[index_of(id)].size;
    } else {
      by_path_.push_back(id);
    }
  }
}

uint32_t CodeSizes::size_of(const ProfileNode& node) const {
  std::span<const ScopeId> matches = by_path_;
  std::optional<ScopeId> best;
  Location site;
  size_t depth = 0;
  for (const ProfileNode* frame = &node; !frame->is_root(); frame = frame->parent()) {
    const std::span<const ScopeId> narrowed =
        std::ranges::equal_range(matches, std::optional(call_key(frame->function(), site)), {},
                                 [&](ScopeId id) { return key_at(id, depth); });
    if (narrowed.empty()) break;
    matches = narrowed;
    if (!key_at(matches.front(), ++depth)) best = matches.front();
    site = frame->call_site();
  }
  return matches.empty() ? 0 : copies_[index_of(best.value_or(matches.front()))].size;
}

void CodeSizes::add_debug_scopes(const FunctionPart& part, bool uses_probes) {
  const size_t first = copies_.size();
  for (const InlineScope& scope : part.scopes) {
    const Location probe{discriminator::probe_id(scope.call_site.discriminator), 0};
    add_copy(scope.function, shifted(scope.caller, first), uses_probes ? probe : scope.call_site);
  }
  for (const ScopeRun& run : part.runs) {
    const ScopeId id = shifted(run.scope, first);
    if (copies_[index_of(id)].size == 0) by_path_.push_back(id);
    copies_[index_of(id)].size += run.span.size();
  }
}

// A copy that was optimised away has no debug info, but its probes show that it costs nothing.
void CodeSizes::add_probe_scopes(const ProbeTable& probes, const HashSet<Name>& functions) {
  // Of a function in several pieces, such as a coroutine, llvm-profgen looks only at the last.
  HashMap<Name, const ProbeScope*> last_pieces;
  for (const ProbeScope& scope : probes.scopes()) {
    if (scope.caller == kNoScope) last_pieces[scope.function] = &scope;
  }
  std::vector<ScopeId> copy_of;
  bool is_measured = false;
  for (const ProbeScope& scope : probes.scopes()) {
    if (scope.caller == kNoScope)
      is_measured = functions.contains(scope.function) && last_pieces[scope.function] == &scope;
    copy_of.push_back(kNoScope);
    if (!is_measured || scope.function == nullptr) continue;
    const ScopeId caller = scope.caller == kNoScope ? kNoScope : copy_of[index_of(scope.caller)];
    copy_of.back() = add_copy(scope.function, caller, {scope.call_probe, 0});
    if (scope.probe_count > 0) by_path_.push_back(copy_of.back());
  }
}

ScopeId CodeSizes::add_copy(Name function, ScopeId caller, Location site) {
  const auto id = next_id<ScopeId>(copies_);
  const CallKey caller_key =
      caller == kNoScope ? CallKey{} : call_key(copies_[index_of(caller)].function, site);
  copies_.push_back({function, caller_key, caller});
  return id;
}

std::optional<CallKey> CodeSizes::key_at(ScopeId id, size_t depth) const {
  const Copy* copy = &copies_[index_of(id)];
  if (depth == 0) return call_key(copy->function, {});
  for (; copy->caller != kNoScope; copy = &copies_[index_of(copy->caller)]) {
    if (--depth == 0) return copy->caller_key;
  }
  return std::nullopt;
}

std::strong_ordering CodeSizes::compare_paths(ScopeId left, ScopeId right) const {
  const Copy* a = &copies_[index_of(left)];
  const Copy* b = &copies_[index_of(right)];
  if (a->function != b->function) return a->function->guid <=> b->function->guid;
  while (a->caller != kNoScope && b->caller != kNoScope) {
    if (a->caller_key != b->caller_key) return a->caller_key <=> b->caller_key;
    a = &copies_[index_of(a->caller)];
    b = &copies_[index_of(b->caller)];
  }
  return (a->caller != kNoScope) <=> (b->caller != kNoScope);
}

}  // namespace forerun
