#include "output/report/code_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/printable.h"
#include "base/text.h"
#include "symbolize/demangle.h"

namespace forerun {
namespace {

std::string file_name_in(std::string_view path) {
  return printable(path.substr(path.rfind('/') + 1));
}

std::map<TextId, HashSet<ElfAddress>> addresses_by_binary(const StackProfile& profile) {
  const StackTable& stacks = profile.stacks;
  std::map<TextId, HashSet<ElfAddress>> addresses;
  std::vector<bool> is_seen(stacks.stack_count());
  for (const StackRow& row : profile.rows) {
    for (StackId stack = row.key.stack; stack != kEmptyStack && !is_seen[index_of(stack)];
         stack = stacks.caller(stack)) {
      is_seen[index_of(stack)] = true;
      const StackFrame& frame = stacks.frame(stacks.innermost(stack));
      if (frame.kind == FrameKind::kBinary) addresses[frame.name].insert(frame.address);
    }
  }
  return addresses;
}

void add_counted_addresses(const BinarySamples& samples, HashSet<ElfAddress>& addresses) {
  for (const auto& [method, counts] : samples.by_method) {
    const ExecutionCounts& execution = counts.execution;
    for (const auto& [range, count] : execution.ranges) addresses.insert(range.from);
    for (const auto& [branch, count] : execution.branches) addresses.insert(branch.to);
    for (uint32_t index = 1; index < execution.contexts.size(); ++index)
      addresses.insert(execution.contexts.return_address(ContextId{index}) - 1);
  }
}

}  // namespace

CodeNames::CodeNames(const StackProfile& profile, const Snapshot& snapshot, const OpenBinary& open)
    : stacks_(profile.stacks), by_frame_(stacks_.frame_count()) {
  for (auto& [name, addresses] : addresses_by_binary(profile)) {
    const std::string &build_id = stacks_.text(name), &path = stacks_.path_of(name);
    binaries_[name] = next_id<ModuleId>(modules_);
    Module& module = modules_.emplace_back(Module{Module::Kind::kBinary, file_name_in(path),
                                                  printable(path), build_id, open(build_id, path)});
    if (!module.binary) continue;
    if (const auto samples = snapshot.binaries.find(build_id); samples != snapshot.binaries.end())
      add_counted_addresses(samples->second, addresses);
    std::vector<ElfAddress> sorted(addresses.begin(), addresses.end());
    std::ranges::sort(sorted);
    module.symbolizer = std::make_unique<Symbolizer>(*module.binary, sorted);
  }
}

std::span<const Place> CodeNames::places_at(ModuleId module_id, ElfAddress address) {
  std::vector<Place>& places = by_address_[{module_id, address}];
  if (!places.empty()) return places;
  const Module& in = module(module_id);
  if (!in.symbolizer) return places = {{intern(module_id, fmt::format("[{}]", in.name))}};
  for (SourceFrame& frame : in.symbolizer->frames_at(address)) {
    if (frame.symbol.empty())
      frame.symbol = fmt::format("{}+{:#x}", in.name, in.symbolizer->function_start(address).value);
    places.push_back(
        {intern(module_id, frame.symbol, frame.first_line), intern(frame.file), frame.line});
  }
  return places;
}

std::span<const Place> CodeNames::places_of(StackFrameId id) {
  std::vector<Place>& places = by_frame_[index_of(id)];
  if (!places.empty()) return places;
  const StackFrame& frame = stacks_.frame(id);
  if (frame.kind == FrameKind::kBinary) {
    const std::span<const Place> found = places_at(binaries_.at(frame.name), frame.address);
    places.assign(found.begin(), found.end());
  } else if (frame.kind == FrameKind::kKernel) {
    places = {{kernel_function(stacks_.text(frame.name))}};
  } else {
    places = {{intern(module_named(Module::Kind::kUnknown, "[unknown]"),
                      frame.kind == FrameKind::kUnknown ? "[unknown]" : "[missing callers]")}};
  }
  return places;
}

std::vector<Place> CodeNames::places_in(StackId stack) {
  std::vector<Place> places;
  for (; stack != kEmptyStack; stack = stacks_.caller(stack)) {
    const std::span<const Place> frame = places_of(stacks_.innermost(stack));
    places.insert(places.end(), frame.rbegin(), frame.rend());
  }
  return places;
}

FunctionId CodeNames::label(std::string_view text) {
  return intern(module_named(Module::Kind::kLabel, ""), std::string(text));
}

std::string CodeNames::display_name(FunctionId id) const {
  const Function& named = function(id);
  return abbreviate(overloads_.at({named.module, named.name}) > 1 ? named.signature : named.name);
}

std::string CodeNames::file_and_line(const Place& place) const {
  if (place.file == kNoSourceFile) return "";
  const std::string name = file_name_in(file(place.file).path);
  return place.line > 0 ? fmt::format("{}:{}", name, place.line) : name;
}

ModuleId CodeNames::module_named(Module::Kind kind, std::string_view name) {
  const auto [entry, is_new] =
      other_modules_.try_emplace({kind, std::string(name)}, next_id<ModuleId>(modules_));
  if (is_new) modules_.push_back({kind, printable(name), printable(name)});
  return entry->second;
}

FunctionId CodeNames::intern(ModuleId module, const std::string& symbol, uint32_t first_line) {
  const auto [known, is_new_symbol] = by_symbol_.try_emplace({module, symbol, first_line});
  if (!is_new_symbol) return known->second;
  std::string signature = printable(demangle(symbol, NameDetail::kSignature));
  const auto [entry, is_new] =
      by_signature_.try_emplace({module, signature, first_line}, next_id<FunctionId>(functions_));
  if (is_new) {
    functions_.push_back({module, printable(demangle(symbol, NameDetail::kName)),
                          std::move(signature), printable(symbol), first_line});
    ++overloads_[{module, functions_.back().name}];
  }
  return known->second = entry->second;
}

SourceFileId CodeNames::intern(const dwarf::SourceFile* file) {
  if (file == nullptr || file->path.empty()) return kNoSourceFile;
  const auto [entry, is_new] =
      file_ids_.try_emplace({file->path, file->md5}, next_id<SourceFileId>(files_));
  if (is_new) files_.push_back(*file);
  return entry->second;
}

FunctionId CodeNames::kernel_function(std::string_view text) {
  const std::string_view name = take_until(text, " ");
  return intern(module_named(Module::Kind::kKernel, text.empty() ? "[kernel]" : text),
                name.empty() ? "[kernel]" : std::string(name));
}

}  // namespace forerun
