#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/address.h"
#include "base/ids.h"
#include "symbolize/binary.h"
#include "symbolize/frame.h"
#include "symbolize/function_table.h"

namespace forerun {

enum class ProbeId : uint32_t {};

// A marker that the compiler kept for a block or a call of the source function.
struct Probe {
  ElfAddress address;
  Location location;
  ScopeId scope;
  bool is_call = false;

  bool is_entry() const { return location.offset == 1; }
};

struct ProbeScope {
  // Null if the binary lacks the descriptor of this function or of one that it is inlined in.
  Name function = nullptr;
  uint64_t checksum = 0;
  ScopeId caller = kNoScope;
  uint32_t call_probe = 0;  // In the caller. Zero if the compiler lost track of it.
  ProbeId first_probe{};
  uint32_t probe_count = 0;
};

struct ProbeDescriptor {
  Guid guid;
  uint64_t checksum;  // Of the function's control flow, before optimisation.
  std::string_view name;
};

// Every function that was compiled with probes. Names are valid during the call only.
void for_each_probe_descriptor(const Binary& binary,
                               const std::function<void(const ProbeDescriptor&)>& visit);

// The pseudo probes of the functions in a FunctionTable.
class ProbeTable {
 public:
  ProbeTable(const Binary& binary, const FunctionTable& functions, NameTable& names);

  size_t size() const { return probes_.size(); }
  const Probe& probe(ProbeId id) const { return probes_[index_of(id)]; }
  ProbeId id_of(const Probe& probe) const { return static_cast<ProbeId>(&probe - probes_.data()); }
  // Callers come before their callees.
  std::span<const ProbeScope> scopes() const { return scopes_; }
  const ProbeScope& scope(ScopeId id) const { return scopes_[index_of(id)]; }

  // By location. Duplicated code has several probes for one location.
  std::span<const Probe> probes_of(const ProbeScope& scope) const {
    return std::span(probes_).subspan(index_of(scope.first_probe), scope.probe_count);
  }
  // By address.
  std::span<const ProbeId> probes_in(AddressSpan span) const;
  const Probe* call_probe_at(ElfAddress address) const;

  // Appends the inlined calls that lead to `id`, outermost first. A call without a probe breaks the
  // chain: `frames` then restarts after it.
  void append_callers(ScopeId id, std::vector<Frame>& frames) const;

 private:
  std::vector<ProbeScope> scopes_;
  std::vector<Probe> probes_;
  std::vector<ProbeId> by_address_;
  std::vector<ElfAddress> sorted_addresses_;
};

}  // namespace forerun
