#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash_map.h"
#include "daemon/import/recording.h"
#include "symbolize/binary.h"

namespace forerun::perf {

struct TargetOptions {
  std::optional<Pid> pid;  // Only this process counts.
  bool is_kernel = false;
};

inline ElfAddress page_of(ElfAddress address) { return {address.value & ~uint64_t{0xfff}}; }
// `elf` must have code.
inline ElfAddress code_base(const ElfFile& elf) { return page_of(elf.code().segments[0].address); }

// Follows where each process has loaded one binary.
class AddressSpaces {
 public:
  AddressSpaces(const Binary& binary, const TargetOptions& options);

  void apply(const ProcessEvent& event);

  // Chooses the process whose addresses translate() is given. Returns false if it does not count.
  bool select(std::optional<Pid> pid);
  // Empty for an address outside the binary.
  std::optional<ElfAddress> translate(RuntimeAddress address) {
    if (!last_.contains(address)) last_ = find(address);
    if (!last_.bias) return std::nullopt;
    return ElfAddress{address.value - *last_.bias};
  }

  // By the file's name, for lack of a build id.
  bool is_binary_path(std::string_view path) const;
  bool has_seen_binary() const { return !anywhere_.empty(); }
  // The build id of a file of the binary's name that is another build, if one was mapped.
  const std::string& other_build_id() const { return other_build_id_; }

 private:
  struct Region {
    RuntimeAddress begin;
    RuntimeAddress end;
    std::optional<uint64_t> bias;  // Only for the binary.

    bool contains(RuntimeAddress address) const { return begin <= address && address < end; }
  };
  // Sorted and disjoint.
  using Regions = std::vector<Region>;

  static bool holds_binary(const Regions& regions, const Region& within);
  static void overwrite(Regions& regions, const Region& region);
  static Region region_or_gap(const Regions& regions, RuntimeAddress address, bool& is_mapped);

  void replace(Pid pid, Regions regions);
  void map(const CodeMapped& mapping);
  bool is_binary(const CodeMapped& mapping);
  std::optional<uint64_t> bias_of(const CodeMapped& mapping) const;
  Region find(RuntimeAddress address) const;

  const Binary& binary_;
  TargetOptions options_;
  std::vector<std::string> names_;
  std::string other_build_id_;

  HashMap<Pid, Regions> processes_;
  size_t region_count_ = 0;
  // The binary's place in any process, the latest winning. It serves samples that name no process,
  // and children whose fork was not recorded. A place is given up when the last process that had
  // the binary there maps something else over it.
  Regions anywhere_;

  const Regions* selected_ = nullptr;
  Region last_;
};

}  // namespace forerun::perf
