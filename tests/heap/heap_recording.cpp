#include "tests/heap/heap_recording.h"

#include "daemon/commands/snapshot_sources.h"
#include "symbolize/demangle.h"

namespace forerun::testing {

void HeapRecording::build(std::string_view source, std::string_view flags) const {
  check("clang++-22 -std=c++20 -O2 -g $PROGRAMS/heap/{} {}", source, flags);
}

std::string HeapRecording::attach_to(std::string_view command, std::string_view flags) {
  return fmt::format(
      "rm -rf out go; : >log; START_FILE=go {} & target=$!\n"
      // Until then, it may not have loaded its libraries.
      "until grep -qs nanosleep /proc/$target/wchan; do sleep 0.01; kill -0 $target || exit; done\n"
      "forerun record --timer --heap -o out -p $target {} 2>>log & forerun=$!\n"
      "until grep -q Watching log || ! kill -0 $forerun; do sleep 0.02; done; touch go\n",
      command, flags);
}

std::string HeapRecording::record(Probes probes, std::string_view command,
                                  std::string_view flags) const {
  if (probes == Probes::kSampler)
    return check("rm -rf out; forerun record --timer --heap -o out {} -- {}", flags, command);
  return check("{}wait $target && wait $forerun; status=$?; cat log; exit $status",
               attach_to(command, flags));
}

Snapshot HeapRecording::snapshots() const {
  return merge_snapshots({{path("out")}}, [](const std::string&) { return true; }).sum;
}

std::map<std::string, AllocationContext> HeapRecording::contexts(std::string_view prefix,
                                                                 std::string_view binary) const {
  const AllocationContexts all = find_allocation_contexts(snapshots().heap, Binary({path(binary)}));
  std::map<std::string, AllocationContext> named;
  for (const AllocationContext& context : all.contexts) {
    for (const CallId call : context.calls) {
      const std::string name =
          abbreviate(demangle(all.call(call).function->text, NameDetail::kName));
      if (!name.starts_with(prefix)) continue;
      named.try_emplace(name, context);
      break;
    }
  }
  return named;
}

}  // namespace forerun::testing
