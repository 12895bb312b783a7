#include "output/profile/folded_counts.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "output/profile/line_rules.h"

namespace forerun {
namespace {

// The line rows of `part` must not be empty.
Location locate_address(const FunctionPart& part, ScopeId scope, ElfAddress address) {
  auto row = std::ranges::upper_bound(part.lines, address, {}, &dwarf::LineRow::address);
  if (row != part.lines.begin()) --row;
  return part.scopes[index_of(scope)].locate(row->line, row->discriminator);
}

// Translates the profile of a function into that of one with the same machine code.
class ProfileTranslator {
 public:
  // `alias` has the runs of `part`.
  void map_inlinees(const FunctionPart& part, const FunctionPart& alias) {
    for (size_t index = 0; index < part.scopes.size(); ++index)
      names_.try_emplace(part.scopes[index].function, alias.scopes[index].function);
  }

  void map_lines(const FunctionPart& part, const FunctionPart& alias, const LineRules& rules) {
    const auto add = [&](ScopeId scope, Location from, Location to) {
      lines_[{part.scopes[index_of(scope)].function, rules.unpack(from)}].insert(rules.unpack(to));
    };
    const auto add_address = [&](ElfAddress address) {
      const auto run = std::ranges::upper_bound(part.runs, address, {},
                                                [](const ScopeRun& each) { return each.span.end; });
      add(run->scope, locate_address(part, run->scope, address),
          locate_address(alias, run->scope, address));
    };
    for (const ScopeRun& run : part.runs) add_address(run.span.begin);
    for (const dwarf::LineRow& row : part.lines) add_address(row.address);
    for (const dwarf::LineRow& row : alias.lines) add_address(row.address);
    for (size_t index = 1; index < part.scopes.size(); ++index) {
      const InlineScope& scope = part.scopes[index];
      add(scope.caller, scope.call_site, alias.scopes[index].call_site);
    }
  }

  void add_translation(const ProfileNode& source, ProfileNode& destination) const {
    if (const FunctionSamples* samples = source.samples()) {
      destination.ensure_samples().add(translate_samples(source.function(), *samples));
      destination.samples()->attributes |= samples->attributes;
    }
    for (const auto& [key, inlinee] : source.children()) {
      const std::set<Location> sites = translate_location(source.function(), inlinee.call_site());
      if (sites.empty()) continue;
      add_translation(inlinee,
                      destination.child(*sites.begin(), translate_name(inlinee.function())));
    }
  }

 private:
  Name translate_name(Name function) const {
    const auto found = names_.find(function);
    return found != names_.end() ? found->second : function;
  }

  std::set<Location> translate_location(Name function, Location location) const {
    if (lines_.empty()) return {location};  // Equal checksums imply equal probe ids.
    const auto found = lines_.find({function, location});
    return found != lines_.end() ? found->second : std::set<Location>();
  }

  FunctionSamples translate_samples(Name function, const FunctionSamples& source) const {
    FunctionSamples result;
    result.total = source.total;
    result.head = source.head;
    result.checksum = source.checksum;
    for (const auto& [source_location, count] : source.body()) {
      for (const Location location : translate_location(function, source_location)) {
        uint64_t& translated_count = result.count_at(location);
        translated_count = std::max(translated_count, count);
        for (const CallCount& call : source.calls_at(source_location))
          result.add_call(location, translate_name(call.callee), call.count);
      }
    }
    return result;
  }

  HashMap<Name, Name> names_;
  std::map<std::pair<Name, Location>, std::set<Location>> lines_;
};

class FoldedCountSharer {
 public:
  FoldedCountSharer(const Binary& binary, const BuildJob& job, Profile& profile)
      : job_(job), profile_(profile) {
    if (profile.uses_probes) read_checksums(binary);
  }

  void run() {
    // A symbol without a descriptor or a debug entry is only another name for the function.
    std::map<const FunctionPart*, std::vector<const FunctionPart*>> groups;
    HashSet<Name> folded;
    for (const FunctionPart& alias : job_.code.functions().aliases()) {
      if (profile_.uses_probes ? !checksums_.contains(alias.function) : alias.scopes.empty())
        continue;
      const FunctionPart* part = job_.code.functions().part_at(alias.span.begin);
      groups.try_emplace(part, std::vector{part}).first->second.push_back(&alias);
      folded.insert({part->function, alias.function});
    }
    if (groups.empty()) return;
    restart_contexts(profile_, folded, folded);
    for (const auto& [part, members] : groups) share_counts(members);
    if (unmatched_.empty()) return;
    job_.report.warnings.push_back(
        fmt::format("{} functions, such as {}, have no profile because the linker folded them into "
                    "functions with a different source structure; profile a build without --icf",
                    unmatched_.size(), unmatched_.front()->text));
  }

 private:
  void read_checksums(const Binary& binary) {
    HashMap<Guid, Name> candidates;
    for (const FunctionPart& alias : job_.code.functions().aliases()) {
      for (const Name name :
           {alias.function, job_.code.functions().part_at(alias.span.begin)->function})
        candidates.emplace(name->guid, name);
    }
    for_each_probe_descriptor(binary, [&](const ProbeDescriptor& descriptor) {
      if (const auto found = candidates.find(descriptor.guid); found != candidates.end())
        checksums_.emplace(found->second, descriptor.checksum);
    });
  }

  ProfileNode* find_base(const FunctionPart* part) const {
    ProfileNode* base = profile_.root->find_child({}, part->function);
    return base != nullptr && base->samples() != nullptr ? base : nullptr;
  }

  // The first of `members` is the part that the others were folded into. Several have counts
  // already if the linker kept their probes.
  void share_counts(std::span<const FunctionPart* const> members) {
    std::vector<const FunctionPart*> sources;
    for (const FunctionPart* member : members) {
      if (find_base(member) != nullptr && (profile_.uses_probes || member == members.front()))
        sources.push_back(member);
    }
    if (sources.empty()) return;
    std::vector<std::pair<const FunctionPart*, const FunctionPart*>> copies;
    for (const FunctionPart* member : members) {
      if (std::ranges::contains(sources, member)) continue;
      const auto source = std::ranges::find_if(
          sources, [&](const FunctionPart* each) { return can_translate(*each, *member); });
      if (source != sources.end()) {
        copies.emplace_back(*source, member);
      } else {
        unmatched_.push_back(member->function);
      }
    }
    const double share = 1.0 / static_cast<double>(sources.size() + copies.size());
    for (const FunctionPart* source : sources) {
      ProfileNode& base = *find_base(source);
      base.samples()->scale(share);
      for_each_sampled(base, [share](ProfileNode& node) { node.samples()->scale(share); });
    }
    for (const auto& [source, alias] : copies) copy_profile(*source, *alias);
  }

  bool can_translate(const FunctionPart& source, const FunctionPart& alias) const {
    if (!profile_.uses_probes) return !alias.runs.empty() && !source.lines.empty();
    const auto checksum = checksums_.find(alias.function);
    return checksum != checksums_.end() &&
           checksum->second == find_base(&source)->samples()->checksum;
  }

  void copy_profile(const FunctionPart& source, const FunctionPart& alias) {
    ProfileTranslator translator;
    if (!source.runs.empty() && !alias.runs.empty()) translator.map_inlinees(source, alias);
    if (!profile_.uses_probes)
      translator.map_lines(source, alias, LineRules(job_.report.is_flow_sensitive));
    translator.add_translation(*find_base(&source), profile_.root->child({}, alias.function));
  }

  const BuildJob& job_;
  Profile& profile_;
  HashMap<Name, uint64_t> checksums_;
  std::vector<Name> unmatched_;
};

}  // namespace

void share_folded_counts(const Binary& binary, const BuildJob& job, Profile& profile) {
  if (!job.code.functions().aliases().empty()) FoldedCountSharer(binary, job, profile).run();
}

}  // namespace forerun
