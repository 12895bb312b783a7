#include "daemon/heap/allocator_functions.h"

#include "base/text.h"
#include "symbolize/operator_names.h"

namespace forerun {
namespace {

constexpr int kNone = AllocatorFunction::kNone;
constexpr AllocatorFunction kSizeFirst{PROBE_ALLOCATE, {0, kNone, kNone}};
constexpr AllocatorFunction kSizeSecond{PROBE_ALLOCATE, {1, kNone, kNone}};
constexpr AllocatorFunction kResize{PROBE_ALLOCATE, {1, kNone, 0}};
constexpr AllocatorFunction kFree{PROBE_FREE, {0, kNone, kNone}};

// reallocarray is here for mimalloc, whose own does not call realloc.
constexpr std::pair<std::string_view, AllocatorFunction> kCFunctions[] = {
    {"malloc", kSizeFirst},
    {"valloc", kSizeFirst},
    {"pvalloc", kSizeFirst},
    {"mallocx", kSizeFirst},
    {"memalign", kSizeSecond},
    {"aligned_alloc", kSizeSecond},
    {"calloc", {PROBE_ALLOCATE, {0, 1, kNone}}},
    {"posix_memalign", {PROBE_ALLOCATE_INDIRECT, {2, kNone, 0}}},
    {"realloc", kResize},
    {"rallocx", kResize},
    {"reallocarray", {PROBE_ALLOCATE, {1, 2, 0}}},
    {"free", kFree},
    {"cfree", kFree},
    {"free_sized", kFree},
    {"free_aligned_sized", kFree},
    {"dallocx", kFree},
    {"sdallocx", kFree},
};

}  // namespace

std::optional<AllocatorFunction> find_allocator_function(std::string_view symbol) {
  if (is_operator_new(symbol)) return AllocatorFunction{PROBE_ALLOCATE, kSizeFirst.arguments, true};
  if (is_operator_delete(symbol)) return AllocatorFunction{PROBE_FREE, kFree.arguments, true};
  for (const std::string_view prefix : {"je_", "_rjem_", "tc_", "mi_"}) take_prefix(symbol, prefix);
  for (const auto& [name, function] : kCFunctions) {
    if (symbol == name) return function;
  }
  return std::nullopt;
}

}  // namespace forerun
