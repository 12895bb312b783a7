#include <zlib.h>
#include <protozero/pbf_builder.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/printable.h"
#include "output/report/stack_formats.h"

namespace forerun {
namespace {

// The field numbers of profile.proto's messages.
// clang-format off
enum class ProfileField : uint32_t {
  kSampleType = 1, kSample, kMapping, kLocation, kFunction, kString,
  kTime = 9, kDuration, kPeriodType, kPeriod, kDefaultSampleType = 14
};
enum class ValueTypeField : uint32_t { kType = 1, kUnit };
enum class SampleField : uint32_t { kLocations = 1, kValues, kLabel };
enum class LabelField : uint32_t { kKey = 1, kText };
enum class MappingField : uint32_t {
  kId = 1, kLimit = 3, kFile = 5, kBuildId, kHasFunctions, kHasFiles, kHasLines, kHasInlining
};
enum class LocationField : uint32_t { kId = 1, kMapping, kAddress, kLine };
enum class LineField : uint32_t { kFunction = 1, kLine };
enum class FunctionField : uint32_t { kId = 1, kName, kSymbol, kFile, kFirstLine };
// clang-format on

template <typename Field>
using Message = protozero::pbf_builder<Field>;

std::string gzip(std::string_view raw) {
  constexpr int kWindowBitsWithGzipHeader = 15 + 16, kDefaultMemoryLevel = 8;
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kWindowBitsWithGzipHeader, kDefaultMemoryLevel,
               Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, raw.size()), '\0');
  stream.next_in = const_cast<Bytef*>(as_bytes(raw).data());
  stream.avail_in = raw.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const int status = deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  if (status != Z_STREAM_END || stream.total_in != raw.size()) fail("cannot compress the profile");
  packed.resize(stream.total_out);
  return packed;
}

// Ids in the file are ours plus one, since pprof reserves zero.
class PprofWriter {
 public:
  PprofWriter(const StackProfile& profile, CodeNames& names) : profile_(profile), names_(names) {
    string_id("");
  }

  std::string write(const Snapshot& snapshot) && {
    write_types();
    out_.add_int64(ProfileField::kTime, snapshot.begin.time_since_epoch().count());
    out_.add_int64(ProfileField::kDuration, (snapshot.end - snapshot.begin).count());
    for (const StackRow& row : profile_.rows) write_sample(row);
    for (uint32_t frame = 0; frame < is_used_.size(); ++frame) {
      if (is_used_[frame]) write_location(StackFrameId{frame});
    }
    for (const auto& [key, id] : function_ids_) write_function(id, key.first, key.second);
    for (const ModuleId module : modules_by_importance()) write_mapping(module);
    for (const std::string& text : strings_) out_.add_string(ProfileField::kString, text);
    return std::move(bytes_);
  }

 private:
  uint64_t string_id(std::string_view text) {
    const auto [entry, is_new] = string_ids_.try_emplace(std::string(text), strings_.size());
    if (is_new) strings_.push_back(printable(text));
    return entry->second;
  }

  void write_type(ProfileField field, Measure measure) {
    Message<ValueTypeField> type(out_, field);
    type.add_uint64(ValueTypeField::kType, string_id(kMeasureNames[index_of(measure)].type));
    type.add_uint64(ValueTypeField::kUnit, string_id(kMeasureNames[index_of(measure)].unit));
  }

  void write_types() {
    const uint64_t samples = profile_.total(Measure::kSamples);
    if (samples > 0) {
      measures_ = {Measure::kSamples, Measure::kCpuTime};
      out_.add_uint64(ProfileField::kPeriod, profile_.total(Measure::kCpuTime) / samples);
    }
    const Measure shown_first = samples > 0 ? Measure::kCpuTime : Measure::kLiveBytes;
    if (!profile_.heap.empty()) {
      measures_.insert(measures_.end(), {Measure::kAllocatedObjects, Measure::kAllocatedBytes,
                                         Measure::kLiveObjects, Measure::kLiveBytes});
    }
    for (const Measure measure : measures_) write_type(ProfileField::kSampleType, measure);
    write_type(ProfileField::kPeriodType, shown_first);
    out_.add_uint64(ProfileField::kDefaultSampleType,
                    string_id(kMeasureNames[index_of(shown_first)].type));
  }

  void write_sample(const StackRow& row) {
    const StackTable& stacks = profile_.stacks;
    std::vector<uint64_t> locations, values;
    for (StackId stack = row.key.stack; stack != kEmptyStack; stack = stacks.caller(stack)) {
      is_used_[index_of(stacks.innermost(stack))] = true;
      locations.push_back(index_of(stacks.innermost(stack)) + 1);
    }
    values.reserve(measures_.size());
    for (const Measure measure : measures_) values.push_back(row[measure]);

    Message<SampleField> sample(out_, ProfileField::kSample);
    sample.add_packed_uint64(SampleField::kLocations, locations.begin(), locations.end());
    sample.add_packed_uint64(SampleField::kValues, values.begin(), values.end());
    const std::pair<std::string_view, std::string_view> labels[] = {
        {"process", stacks.text(row.key.process)},
        {"unit", unit_of(stacks.text(row.key.cgroup))},
        {"cgroup", stacks.text(row.key.cgroup)}};
    for (const auto& [key, text] : labels) {
      if (text.empty()) continue;
      Message<LabelField> label(sample, SampleField::kLabel);
      label.add_uint64(LabelField::kKey, string_id(key));
      label.add_uint64(LabelField::kText, string_id(text));
    }
  }

  void write_location(StackFrameId frame) {
    const std::span<const Place> places = names_.places_of(frame);
    const ModuleId module = module_of(frame);
    Message<LocationField> location(out_, ProfileField::kLocation);
    location.add_uint64(LocationField::kId, index_of(frame) + 1);
    location.add_uint64(LocationField::kMapping, index_of(module) + 1);
    location.add_uint64(LocationField::kAddress, profile_.stacks.frame(frame).address.value);
    if (!is_named(names_.module(module))) return;
    for (size_t level = places.size(); level-- > 0;) {
      const Place& place = places[level];
      const auto id =
          function_ids_.try_emplace({place.function, place.file}, function_ids_.size() + 1);
      Message<LineField> line(location, LocationField::kLine);
      line.add_uint64(LineField::kFunction, id.first->second);
      line.add_uint64(LineField::kLine, place.line);
    }
  }

  void write_function(uint64_t id, FunctionId function_id, SourceFileId file) {
    const Function& function = names_.function(function_id);
    Message<FunctionField> out(out_, ProfileField::kFunction);
    out.add_uint64(FunctionField::kId, id);
    out.add_uint64(FunctionField::kName, string_id(function.name));
    out.add_uint64(FunctionField::kSymbol, string_id(function.symbol));
    out.add_uint64(FunctionField::kFile, string_id(names_.file(file).path));
    out.add_uint64(FunctionField::kFirstLine, function.first_line);
  }

  // pprof takes the first mapping for the program.
  std::vector<ModuleId> modules_by_importance() const {
    std::vector<uint64_t> frames(names_.modules().size());
    for (uint32_t frame = 0; frame < is_used_.size(); ++frame) {
      if (is_used_[frame]) ++frames[index_of(module_of(StackFrameId{frame}))];
    }
    std::vector<ModuleId> modules(frames.size());
    for (uint32_t index = 0; index < modules.size(); ++index) modules[index] = ModuleId{index};
    std::ranges::stable_sort(modules, std::greater(), [&](ModuleId id) {
      const Module& module = names_.module(id);
      const bool is_program = module.path.starts_with('/') && !module.name.contains(".so");
      return std::pair(is_program, frames[index_of(id)]);
    });
    return modules;
  }

  ModuleId module_of(StackFrameId frame) const {
    return names_.function(names_.places_of(frame).front().function).module;
  }

  // A mapping of everything from zero tells pprof that addresses are the ELF file's own. It can
  // then disassemble, and name the code of a binary that was not found here.
  void write_mapping(ModuleId id) {
    const Module& module = names_.module(id);
    Message<MappingField> mapping(out_, ProfileField::kMapping);
    mapping.add_uint64(MappingField::kId, index_of(id) + 1);
    mapping.add_uint64(MappingField::kLimit, UINT64_MAX);
    mapping.add_uint64(MappingField::kFile, string_id(module.path));
    if (module.binary == nullptr || !module.binary->elf().gnu_build_id().empty())
      mapping.add_uint64(MappingField::kBuildId, string_id(module.build_id));
    for (const MappingField field : {MappingField::kHasFunctions, MappingField::kHasFiles,
                                     MappingField::kHasLines, MappingField::kHasInlining})
      mapping.add_bool(field, is_named(module));
  }

  static bool is_named(const Module& module) {
    return module.kind != Module::Kind::kBinary || module.symbolizer != nullptr;
  }

  const StackProfile& profile_;
  CodeNames& names_;
  std::string bytes_;
  Message<ProfileField> out_{bytes_};
  std::vector<Measure> measures_;
  std::vector<bool> is_used_ = std::vector<bool>(profile_.stacks.frame_count());
  std::map<std::pair<FunctionId, SourceFileId>, uint64_t> function_ids_;
  std::vector<std::string> strings_;
  HashMap<std::string, uint64_t> string_ids_;
};

}  // namespace

std::string format_pprof(const StackProfile& profile, CodeNames& names, const Snapshot& snapshot) {
  return gzip(PprofWriter(profile, names).write(snapshot));
}

}  // namespace forerun
