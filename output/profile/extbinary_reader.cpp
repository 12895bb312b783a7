#include "output/profile/extbinary_reader.h"

#include <zlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/limits.h"
#include "output/profile/extbinary_format.h"

namespace forerun {
namespace {

using namespace extbinary;

class SectionParser {
 public:
  explicit SectionParser(StoredProfile& file) : file_(file), profile_(file.profile) {}

  void read(SectionType type, uint64_t flags, ByteReader in) {
    switch (type) {
      case SectionType::kSummary:
        profile_.has_contexts = (flags & kSummaryFullContext) != 0;
        profile_.is_flow_sensitive = (flags & kSummaryFlowSensitive) != 0;
        profile_.is_preinlined = (flags & kSummaryPreinlined) != 0;
        file_.has_vtables = (flags & kSummaryVtables) != 0;
        break;
      case SectionType::kNames:
        read_names(in, flags);
        break;
      case SectionType::kContexts:
        for (uint64_t left = in.uleb(); left > 0; --left) read_context(in);
        break;
      case SectionType::kProfiles:
        while (!in.at_end()) {
          const uint64_t head = in.uleb();
          ProfileNode& node = read_identity(in);
          node.ensure_samples().head += head;
          read_body(in, node, 0);
        }
        break;
      case SectionType::kMetadata:
        profile_.uses_probes = (flags & kMetadataChecksums) != 0;
        while (!in.at_end()) read_metadata(in, flags, read_identity(in), 0);
        break;
      case SectionType::kSymbols:
        file_.lists_symbols = true;
        break;
      case SectionType::kOffsets:
        break;
    }
  }

 private:
  void read_names(ByteReader& in, uint64_t flags) {
    file_.has_hashed_names = (flags & kNamesMd5) != 0;
    file_.keeps_unique_suffixes = (flags & kNamesUniqueSuffix) != 0;
    const bool has_fixed_width = (flags & kNamesFixedWidthMd5) == kNamesFixedWidthMd5;
    for (uint64_t left = in.uleb(); left > 0; --left) {
      if (file_.has_hashed_names) {
        const uint64_t hash = has_fixed_width ? in.fixed<uint64_t>() : in.uleb();
        file_.names.push_back({std::to_string(hash), Guid{hash}});
      } else {
        const std::string_view text = in.c_string();
        file_.names.push_back({std::string(text), guid_of(text)});
      }
    }
  }

  Name read_name(ByteReader& in) const {
    const uint64_t index = in.uleb();
    if (index >= file_.names.size()) in.fail_at("refers to a name that it lacks");
    return &file_.names[index];
  }

  static Location read_location(ByteReader& in) {
    return {static_cast<uint32_t>(in.uleb()), static_cast<uint32_t>(in.uleb())};
  }

  void read_context(ByteReader& in) {
    const uint64_t depth = in.uleb();
    if (depth == 0 || depth > kDeepestContext) in.fail_at("has a context of impossible depth");
    std::vector<Frame> frames(depth);
    for (Frame& frame : frames) frame = {read_name(in), read_location(in)};
    contexts_.push_back(&profile_.root->descend(frames));
  }

  ProfileNode& read_identity(ByteReader& in) {
    if (!profile_.has_contexts) return profile_.root->child({}, read_name(in));
    const uint64_t index = in.uleb();
    if (index >= contexts_.size()) in.fail_at("refers to a context that it lacks");
    return *contexts_[index];
  }

  void for_each_inlinee(ByteReader& in, ProfileNode& node, size_t depth, const auto& read_one) {
    if (depth > kDeepestContext) in.fail_at("nests functions too deeply");
    for (uint64_t left = in.uleb(); left > 0; --left) {
      const Location site = read_location(in);
      read_one(node.child(site, read_name(in)));
    }
  }

  void read_body(ByteReader& in, ProfileNode& node, size_t depth) {
    FunctionSamples& samples = node.ensure_samples();
    samples.total += in.uleb();
    for (uint64_t left = in.uleb(); left > 0; --left) {
      const Location location = read_location(in);
      samples.count_at(location) += in.uleb();
      for (uint64_t calls = in.uleb(); calls > 0; --calls) {
        const Name callee = read_name(in);
        samples.add_call(location, callee, in.uleb());
      }
    }
    for_each_inlinee(in, node, depth,
                     [&](ProfileNode& inlinee) { read_body(in, inlinee, depth + 1); });
    if (file_.has_vtables) skip_vtables(in);
  }

  void skip_vtables(ByteReader& in) const {
    for (uint64_t sites = in.uleb(); sites > 0; --sites) {
      read_location(in);
      for (uint64_t types = in.uleb(); types > 0; --types) {
        read_name(in);
        in.uleb();
      }
    }
  }

  void read_metadata(ByteReader& in, uint64_t flags, ProfileNode& node, size_t depth) {
    if (flags & kMetadataChecksums) node.ensure_samples().checksum = in.uleb();
    if (flags & kMetadataAttributes) node.ensure_samples().attributes = in.uleb();
    if (profile_.has_contexts) return;
    for_each_inlinee(in, node, depth,
                     [&](ProfileNode& inlinee) { read_metadata(in, flags, inlinee, depth + 1); });
  }

  StoredProfile& file_;
  Profile& profile_;
  std::vector<ProfileNode*> contexts_;
};

std::vector<uint8_t> decompress(ByteReader in) {
  uLongf size = in.uleb();
  const Bytes packed = in.bytes(in.uleb());
  if (size > largest_expansion_of(packed.size())) in.fail_at("claims an impossible size");
  std::vector<uint8_t> raw(size);
  if (uncompress(raw.data(), &size, packed.data(), packed.size()) != Z_OK || size != raw.size())
    in.fail_at("cannot be decompressed");
  return raw;
}

// In a nested profile every node has samples, even one that only metadata or a context names.
void complete(ProfileNode& node) {
  for (auto& [key, inlinee] : node.children()) {
    inlinee.ensure_samples();
    complete(inlinee);
  }
}

}  // namespace

bool is_binary_sample_profile(std::string_view content) {
  ByteWriter magic;
  magic.uleb(kMagic);
  // The first two bytes hold the format's number.
  return content.size() > 2 && content.substr(2).starts_with(magic.data().substr(2));
}

StoredProfile read_extbinary_profile(std::string_view content, std::string_view name) {
  ByteReader table(as_bytes(content), name);
  if (table.uleb() != kMagic || table.uleb() != kVersion) {
    fail(
        "{} is not in the extbinary form; convert it with `llvm-profdata merge --sample "
        "--extbinary`",
        name);
  }
  StoredProfile file;
  SectionParser parser(file);
  const std::string what = fmt::format("a section of {}", name);
  for (auto left = table.fixed<uint64_t>(); left > 0; --left) {
    const auto type = table.fixed<SectionType>();
    const auto [flags, offset, size] = table.fixed<std::array<uint64_t, 3>>();
    ByteReader whole(as_bytes(content), name);
    whole.bytes(offset);
    const ByteReader section(whole.bytes(size), what);
    if (size == 0) continue;
    if (flags & kCompressed) {
      parser.read(type, flags, ByteReader(decompress(section), what));
    } else {
      parser.read(type, flags, section);
    }
  }
  if (!file.profile.has_contexts) complete(*file.profile.root);
  return file;
}

}  // namespace forerun
