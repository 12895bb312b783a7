#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "output/report/stack_profile.h"
#include "symbolize/symbolizer.h"

namespace forerun {

enum class ModuleId : uint32_t {};
enum class FunctionId : uint32_t {};
enum class SourceFileId : uint32_t {};
inline constexpr SourceFileId kNoSourceFile{0};

// Every text in these types is printable(), except where noted.
struct Module {
  enum class Kind : uint8_t { kBinary, kKernel, kUnknown, kLabel };

  Kind kind = Kind::kBinary;
  std::string name;
  std::string path;
  std::string build_id;  // As stored.
  // Null unless the binary was found.
  std::unique_ptr<Binary> binary;
  std::unique_ptr<Symbolizer> symbolizer;
};

struct Function {
  ModuleId module;
  std::string name;
  std::string signature;  // With its parameters.
  std::string symbol;
  uint32_t first_line = 0;
};

// A line of a function.
struct Place {
  FunctionId function;
  SourceFileId file = kNoSourceFile;
  uint32_t line = 0;

  auto operator<=>(const Place&) const = default;
  friend size_t hash_value(const Place& place) {
    return hash_words(place.function, place.file, place.line);
  }
};

// Turns frames and addresses into functions and lines, each interned once.
class CodeNames {
 public:
  // Returns null if the build cannot be found. Its frames are then named after its file.
  using OpenBinary =
      std::function<std::unique_ptr<Binary>(const std::string& build_id, const std::string& path)>;

  // Covers the binaries in `profile`'s rows, and the code that `snapshot` counted in them. It
  // borrows `profile`.
  CodeNames(const StackProfile& profile, const Snapshot& snapshot, const OpenBinary& open);

  // Never empty: the function, then those inlined in it, outermost first. They stay valid.
  std::span<const Place> places_at(ModuleId module, ElfAddress address);
  std::span<const Place> places_of(StackFrameId frame);
  // Innermost first, with inlined frames.
  std::vector<Place> places_in(StackId stack);
  // Stands for a process or a unit among functions.
  FunctionId label(std::string_view text);

  const std::deque<Module>& modules() const { return modules_; }
  const Module& module(ModuleId id) const { return modules_[index_of(id)]; }
  const Function& function(FunctionId id) const { return functions_[index_of(id)]; }
  // Short, but with parameters if another function has the same name.
  std::string display_name(FunctionId id) const;
  size_t function_count() const { return functions_.size(); }
  // Its path is as the debug info has it.
  const dwarf::SourceFile& file(SourceFileId id) const { return files_[index_of(id)]; }
  // Such as "parse.c:12", or empty.
  std::string file_and_line(const Place& place) const;

 private:
  ModuleId module_named(Module::Kind kind, std::string_view name);
  FunctionId intern(ModuleId module, const std::string& symbol, uint32_t first_line = 0);
  SourceFileId intern(const dwarf::SourceFile* file);
  FunctionId kernel_function(std::string_view text);

  const StackTable& stacks_;
  std::deque<Module> modules_;
  HashMap<TextId, ModuleId> binaries_;  // By build id.
  std::map<std::pair<Module::Kind, std::string>, ModuleId> other_modules_;
  std::deque<Function> functions_;
  // Clones and constructor variants have symbols of their own, but one signature.
  HashMap<std::tuple<ModuleId, std::string, uint32_t>, FunctionId> by_symbol_, by_signature_;
  HashMap<std::pair<ModuleId, std::string>, unsigned> overloads_;  // By name.
  std::deque<dwarf::SourceFile> files_{{}};
  HashMap<std::pair<std::string, std::string>, SourceFileId> file_ids_;
  HashMap<std::pair<ModuleId, ElfAddress>, std::vector<Place>> by_address_;
  std::vector<std::vector<Place>> by_frame_;
};

}  // namespace forerun
