#include "output/profile/extbinary_writer.h"

#include <zlib.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "base/hash_map.h"
#include "output/profile/extbinary_format.h"
#include "output/profile/file_order.h"
#include "output/profile/summary.h"

namespace forerun {
namespace {

using namespace extbinary;

struct Section {
  SectionType type;
  uint64_t flags = 0;
  ByteWriter out;
};

void compress_section(Section& section) {
  const Bytes raw = as_bytes(section.out.data());
  if (raw.empty()) return;
  uLongf size = compressBound(raw.size());
  std::vector<uint8_t> packed(size);
  if (compress(packed.data(), &size, raw.data(), raw.size()) != Z_OK) {
    fail("cannot compress the profile");
  }
  ByteWriter out;
  out.uleb(raw.size());
  out.sized_string(as_text(Bytes(packed).first(size)));
  section.out = std::move(out);
  section.flags |= kCompressed;
}

void write_location(ByteWriter& out, Location location) {
  out.uleb(location.offset);
  out.uleb(location.discriminator);
}

class SectionWriter {
 public:
  explicit SectionWriter(const Profile& profile)
      : profile_(profile), by_context_(profiles_by_context(profile)) {
    collect_names(*profile.root);
    for (const auto& [name, index] : name_indexes_) names_.push_back(name);
    std::ranges::sort(names_, {}, &FunctionName::text);
    for (size_t index = 0; const Name name : names_) name_indexes_[name] = index++;
    if (!profile.has_contexts) return;
    for (size_t index = 0; const ProfileNode* node : by_context_) context_indexes_[node] = index++;
  }

  Section summary() const {
    Section section{SectionType::kSummary,
                    (profile_.has_contexts ? kSummaryFullContext : 0) |
                        (profile_.is_flow_sensitive ? kSummaryFlowSensitive : 0) |
                        (profile_.is_preinlined ? kSummaryPreinlined : 0)};
    const Summary sums(profile_);
    for (const uint64_t value : {sums.total, sums.max_count, sums.max_head, sums.counts,
                                 sums.functions, uint64_t{kSummaryCutoffs.size()}}) {
      section.out.uleb(value);
    }
    for (size_t index = 0; index < kSummaryCutoffs.size(); ++index) {
      section.out.uleb(kSummaryCutoffs[index]);
      section.out.uleb(sums.shares[index].min_count);
      section.out.uleb(sums.shares[index].counts);
    }
    return section;
  }

  Section names(bool uses_md5) const {
    Section section{SectionType::kNames, uses_md5 ? kNamesFixedWidthMd5 : 0};
    section.out.uleb(names_.size());
    for (const Name name : names_) {
      // Without this flag clang strips the suffix before it looks a name up, hashed or not.
      if (name->text.contains(kUniqueSuffix)) section.flags |= kNamesUniqueSuffix;
      if (uses_md5) {
        section.out.fixed(name->guid);
      } else {
        section.out.c_string(name->text);
      }
    }
    return section;
  }

  Section contexts() const {
    Section section{SectionType::kContexts};
    section.out.uleb(context_indexes_.size());
    if (!profile_.has_contexts) return section;
    for (const ProfileNode* node : by_context_) {
      const std::vector<Frame> frames = node->context();
      section.out.uleb(frames.size());
      for (const Frame& frame : frames) {
        section.out.uleb(name_indexes_.at(frame.function));
        write_location(section.out, frame.location);
      }
    }
    return section;
  }

  // The offsets, then the profiles that they point into.
  std::pair<Section, Section> profiles() const {
    Section bodies{SectionType::kProfiles};
    HashMap<const ProfileNode*, size_t> starts;
    for (const ProfileNode* node : profiles_by_total(profile_)) {
      starts[node] = bodies.out.size();
      bodies.out.uleb(node->samples()->head);
      write_body(bodies.out, *node);
    }
    Section offsets{SectionType::kOffsets, profile_.has_contexts ? kOffsetsOrdered : 0};
    offsets.out.uleb(by_context_.size());
    for (const ProfileNode* node : by_context_) {
      write_identity(offsets.out, *node);
      offsets.out.uleb(starts[node]);
    }
    return {std::move(offsets), std::move(bodies)};
  }

  Section metadata() const {
    Section section{
        SectionType::kMetadata,
        (profile_.uses_probes ? kMetadataChecksums : 0) |
            (profile_.has_contexts || profile_.is_preinlined ? kMetadataAttributes : 0)};
    if (section.flags == 0) return section;
    for (const ProfileNode* node : by_context_) write_metadata(section, *node);
    return section;
  }

 private:
  // Returns whether anything at or below `node` is written.
  bool collect_names(const ProfileNode& node) {
    bool is_written = node.samples() != nullptr;
    if (is_written) {
      for (const CallCount& call : node.samples()->calls()) name_indexes_.try_emplace(call.callee);
    }
    for (const auto& [key, child] : node.children()) is_written |= collect_names(child);
    if (is_written && !node.is_root()) name_indexes_.try_emplace(node.function());
    return is_written;
  }

  void write_identity(ByteWriter& out, const ProfileNode& node) const {
    out.uleb(profile_.has_contexts ? context_indexes_.at(&node)
                                   : name_indexes_.at(node.function()));
  }

  void write_inlinees(ByteWriter& out, const ProfileNode& node, const auto& write_one) const {
    const std::vector<const ProfileNode*> inlinees = inlinees_of(node, profile_);
    out.uleb(inlinees.size());
    for (const ProfileNode* inlinee : inlinees) {
      write_location(out, inlinee->call_site());
      write_one(*inlinee);
    }
  }

  void write_body(ByteWriter& out, const ProfileNode& node) const {
    const FunctionSamples& samples = *node.samples();
    write_identity(out, node);
    out.uleb(samples.total);
    out.uleb(samples.body().size());
    for (const BodyCount& entry : samples.body()) {
      write_location(out, entry.location);
      out.uleb(entry.count);
      const std::vector<CallCount> calls = ranked_calls(samples, entry.location);
      out.uleb(calls.size());
      for (const CallCount& call : calls) {
        out.uleb(name_indexes_.at(call.callee));
        out.uleb(call.count);
      }
    }
    write_inlinees(out, node, [&](const ProfileNode& inlinee) { write_body(out, inlinee); });
  }

  void write_metadata(Section& section, const ProfileNode& node) const {
    write_identity(section.out, node);
    if (section.flags & kMetadataChecksums) section.out.uleb(node.samples()->checksum);
    if (section.flags & kMetadataAttributes) section.out.uleb(node.samples()->attributes);
    if (profile_.has_contexts) return;
    write_inlinees(section.out, node,
                   [&](const ProfileNode& inlinee) { write_metadata(section, inlinee); });
  }

  const Profile& profile_;
  std::vector<const ProfileNode*> by_context_;
  std::vector<Name> names_;
  HashMap<Name, size_t> name_indexes_;
  HashMap<const ProfileNode*, size_t> context_indexes_;
};

}  // namespace

std::string write_extbinary_profile(const Profile& profile, std::span<const Name> symbols,
                                    const EncodingOptions& options) {
  const SectionWriter writer(profile);
  auto [offsets, bodies] = writer.profiles();
  Section symbol_list{SectionType::kSymbols};
  for (const Name symbol : symbols) symbol_list.out.c_string(symbol->text);
  // Clang reads the sections in this order.
  Section sections[] = {
      writer.summary(),  writer.names(options.uses_md5), writer.contexts(), std::move(offsets),
      std::move(bodies), std::move(symbol_list),         writer.metadata()};

  ByteWriter file;
  file.uleb(kMagic);
  file.uleb(kVersion);
  file.fixed<uint64_t>(std::size(sections));
  uint64_t offset = file.size() + std::size(sections) * 4 * sizeof(uint64_t);
  for (Section& section : sections) {
    if (options.compresses) compress_section(section);
    file.fixed(section.type);
    file.fixed(section.flags);
    file.fixed(offset);
    file.fixed<uint64_t>(section.out.size());
    offset += section.out.size();
  }
  for (const Section& section : sections) file.raw(section.out.data());
  return std::move(file).data();
}

}  // namespace forerun
