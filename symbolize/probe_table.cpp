#include "symbolize/probe_table.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "symbolize/section_reader.h"

namespace forerun {
namespace {

constexpr std::string_view kProbes = ".pseudo_probe";
constexpr std::string_view kDescriptors = ".pseudo_probe_desc";

// A probe's flag byte.
constexpr uint8_t kTypeMask = 0x0f;  // Zero for a block.
constexpr uint8_t kSentinel = 0x20;
constexpr uint8_t kHasDiscriminator = 0x40;
constexpr uint8_t kAddressIsDelta = 0x80;

constexpr size_t kEvictionBytes = 1 << 20;

// Calls `read_record` until the section ends, keeping little of it in memory.
void scan_section(const Binary& binary, std::string_view name, const auto& read_record) {
  const ElfFile& file = binary.file_with(name);
  SectionReader sections(file);
  const Bytes bytes = sections.read(name);
  const std::string what = fmt::format("{} in {}", name, file.name());
  size_t evicted = 0;
  for (ByteReader reader(bytes, what); !reader.at_end();) {
    read_record(reader);
    if (reader.position() - evicted >= kEvictionBytes || reader.at_end()) {
      file.evict(bytes.subspan(evicted, reader.position() - evicted));
      evicted = reader.position();
    }
  }
}

// The section is a forest with one tree per function. A probe's address is relative to the previous
// probe's; a tree's first is relative to its function's symbol, or to the one that a sentinel
// names.
class ForestDecoder {
 public:
  ForestDecoder(const SymbolTable& symbols, const FunctionTable& functions) {
    for (const FunctionPart& part : functions.parts()) {
      wanted_.insert(part.function->guid);
      for (const Symbol& symbol : symbols.starting_in(part.span)) {
        const auto guid = [&](std::string_view name) {
          return name == part.function->text ? part.function->guid : guid_of(name);
        };
        symbol_addresses_.try_emplace(guid(symbol.name), symbol.span.begin);
        wanted_.insert(guid(source_function_name(symbol.name)));
      }
    }
  }

  void read_tree(ByteReader& reader) {
    const auto guid = ByteReader(reader).fixed<Guid>();
    if (!has_absolute_addresses_) move_to_symbol(guid);
    if (!wanted_.contains(guid)) return read_node<false>(reader, kNoScope, 0, 0);
    const size_t scope_count = scopes.size();
    const size_t probe_count = probes.size();
    read_node<true>(reader, kNoScope, 0, 0);
    if (!is_anchored_) {  // This copy of the function was not sampled, or the linker dropped it.
      scopes.resize(scope_count);
      guids.resize(scope_count);
      probes.resize(probe_count);
    }
  }

  std::vector<ProbeScope> scopes;
  std::vector<Guid> guids;  // Of each scope.
  std::vector<Probe> probes;

 private:
  void move_to_symbol(Guid guid) {
    const auto symbol = symbol_addresses_.find(guid);
    is_anchored_ = symbol != symbol_addresses_.end();
    if (is_anchored_) address_ = symbol->second;
  }

  template <bool Keep>
  void read_node(ByteReader& reader, ScopeId caller, uint32_t call_probe, unsigned depth) {
    if (depth > kDeepestInlining) reader.fail_at("nests inlined functions too deeply");
    const auto guid = reader.fixed<Guid>();
    const uint64_t probe_count = reader.uleb();
    const uint64_t callee_count = reader.uleb();
    const auto scope = next_id<ScopeId>(scopes);
    const size_t first_probe = probes.size();
    for (uint64_t left = probe_count; left > 0; --left) {
      const uint32_t id = reader.uleb();
      const auto flags = reader.fixed<uint8_t>();
      if (flags & kAddressIsDelta) {
        address_.value += reader.sleb();
      } else if (flags & kSentinel) {
        move_to_symbol(reader.fixed<Guid>());
      } else {  // LLVM 15 and older.
        address_ = reader.fixed<ElfAddress>();
        has_absolute_addresses_ = is_anchored_ = true;
      }
      const uint32_t discriminator = flags & kHasDiscriminator ? reader.uleb() : 0;
      if (Keep && !(flags & kSentinel)) {
        probes.push_back({address_, {id, discriminator}, scope, (flags & kTypeMask) != 0});
      }
    }
    if (Keep) {
      guids.push_back(guid);
      scopes.push_back({.caller = caller,
                        .call_probe = call_probe,
                        .first_probe = static_cast<ProbeId>(first_probe),
                        .probe_count = static_cast<uint32_t>(probes.size() - first_probe)});
    }
    for (uint64_t left = callee_count; left > 0; --left) {
      const uint32_t site = reader.uleb();
      read_node<Keep>(reader, scope, site, depth + 1);
    }
  }

  HashSet<Guid> wanted_;
  HashMap<Guid, ElfAddress> symbol_addresses_;
  ElfAddress address_;
  bool is_anchored_ = false;
  bool has_absolute_addresses_ = false;
};

void describe_scopes(const Binary& binary, std::span<const Guid> guids,
                     std::span<ProbeScope> scopes, NameTable& names) {
  HashMap<Guid, std::pair<Name, uint64_t>> descriptors;
  for (const Guid guid : guids) descriptors.try_emplace(guid);
  for_each_probe_descriptor(binary, [&](const ProbeDescriptor& each) {
    const auto wanted = descriptors.find(each.guid);
    if (wanted != descriptors.end() && wanted->second.first == nullptr) {
      wanted->second = {names.intern(each.name), each.checksum};
    }
  });
  for (size_t index = 0; index < scopes.size(); ++index) {
    ProbeScope& scope = scopes[index];
    if (scope.caller == kNoScope || scopes[index_of(scope.caller)].function != nullptr) {
      std::tie(scope.function, scope.checksum) = descriptors[guids[index]];
    }
  }
}

}  // namespace

void for_each_probe_descriptor(const Binary& binary,
                               const std::function<void(const ProbeDescriptor&)>& visit) {
  scan_section(binary, kDescriptors, [&](ByteReader& reader) {
    visit({reader.fixed<Guid>(), reader.fixed<uint64_t>(), reader.sized_string()});
  });
}

ProbeTable::ProbeTable(const Binary& binary, const FunctionTable& functions, NameTable& names) {
  ForestDecoder decoder(binary.symbols(), functions);
  scan_section(binary, kProbes, [&](ByteReader& reader) { decoder.read_tree(reader); });
  scopes_ = std::move(decoder.scopes);
  probes_ = std::move(decoder.probes);
  describe_scopes(binary, decoder.guids, scopes_, names);

  for (const ProbeScope& scope : scopes_) {
    std::ranges::sort(std::span(probes_).subspan(index_of(scope.first_probe), scope.probe_count),
                      {}, &Probe::location);
  }
  std::vector<std::pair<ElfAddress, ProbeId>> order;
  order.reserve(probes_.size());
  for (const Probe& each : probes_) order.emplace_back(each.address, id_of(each));
  std::ranges::sort(order);
  sorted_addresses_.reserve(order.size());
  by_address_.reserve(order.size());
  for (const auto& [address, id] : order) {
    sorted_addresses_.push_back(address);
    by_address_.push_back(id);
  }
}

std::span<const ProbeId> ProbeTable::probes_in(AddressSpan span) const {
  const size_t first =
      std::ranges::lower_bound(sorted_addresses_, span.begin) - sorted_addresses_.begin();
  size_t end = first;
  while (end < sorted_addresses_.size() && sorted_addresses_[end] < span.end) ++end;
  return std::span(by_address_).subspan(first, end - first);
}

const Probe* ProbeTable::call_probe_at(ElfAddress address) const {
  for (const ProbeId id : probes_in({address, address + 1})) {
    if (probe(id).is_call) return &probe(id);
  }
  return nullptr;
}

void ProbeTable::append_callers(ScopeId id, std::vector<Frame>& frames) const {
  const ProbeScope& callee = scope(id);
  if (callee.caller == kNoScope) return;
  if (callee.call_probe == 0) return frames.clear();
  append_callers(callee.caller, frames);
  frames.push_back({scope(callee.caller).function, {callee.call_probe, 0}});
}

}  // namespace forerun
