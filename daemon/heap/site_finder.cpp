#include "daemon/heap/site_finder.h"

#include <unistd.h>

#include "base/error.h"
#include "daemon/capture/host.h"
#include "daemon/capture/mapped_file.h"

namespace forerun {
namespace {

constexpr size_t kMaxKnownFiles = 4096;
constexpr size_t kMaxUnreadableFiles = 100;

}  // namespace

SiteFinder::SiteFinder(const SandboxLimits& limits)
    : limits_(limits),
      allows_return_probes_(return_probes_are_safe(inspect_host().kernel_release)) {}

SiteFinder::Sites SiteFinder::sites_in(const FileDescriptor& file, const std::string& path) {
  struct stat status{};
  fstat(file.get(), &status);
  if (known_.size() >= kMaxKnownFiles) known_.clear();
  Sites& sites = known_[version_of(identity_of(status))];
  if (sites) return sites;
  sites = std::make_shared<HeapSites>();
  std::array<char, SELFMAG> magic{};
  if (pread(file.get(), magic.data(), magic.size(), 0) != SELFMAG ||
      std::string_view(magic.data(), magic.size()) != ELFMAG)
    return sites;  // A script, or a JIT's code.
  try {
    if (!sandbox_ || !sandbox_->send("", file)) {
      sandbox_.emplace(limits_, [this](Bytes, const FileDescriptor& fd) {
        return find_heap_sites(ElfFile(fd, "it"), allows_return_probes_).encode();
      });
      sandbox_->send("", file);
    }
    sites = std::make_shared<HeapSites>(HeapSites::decode(as_bytes(sandbox_->receive())));
  } catch (const Error& error) {
    if (problems_.size() < kMaxUnreadableFiles)
      problems_.push_back(fmt::format("cannot probe {}: {:.200}", path, error.what()));
  }
  return sites;
}

SiteFinder::Sites SiteFinder::sites_in(const CodeMapping& mapping) {
  if (const auto known = known_.find(version_of(mapping.file.identity)); known != known_.end())
    return known->second;
  const std::optional<MappedFile> mapped = open_mapped_file(mapping.file);
  return mapped ? sites_in(mapped->fd, mapped->path) : std::make_shared<HeapSites>();
}

SiteFinder::Version SiteFinder::version_of(const file_identity& identity) {
  return {identity.device, identity.inode, identity.size, identity.change_seconds,
          identity.change_nanoseconds};
}

}  // namespace forerun
