#include "daemon/capture/table_loader.h"

#include <algorithm>

namespace forerun {
namespace {

// Neighbouring blocks come in one request, which costs about as much as a few more blocks do.
constexpr uint32_t kUnwindGroupBytes = 16 * kUnwindBlockBytes;
constexpr size_t kMaxQueued = 1 << 15;
// A shorter branch most likely stays in its function.
constexpr uint32_t kFarBranchBytes = 1024;
// How full the tables may get with code that ran before they were emptied, and with mere callees.
constexpr double kFullAfterReload = 0.7;
constexpr double kFullWithGuesses = 0.25;

void enqueue(std::deque<code_location>& queue, code_location location) {
  if (queue.size() >= kMaxQueued) queue.pop_front();
  queue.push_back(location);
}

template <typename T>
T dequeue(std::deque<T>& queue) {
  const T front = queue.front();
  queue.pop_front();
  return front;
}

}  // namespace

void TableLoader::Recent::add(code_location location) {
  if (locations.size() < kMaxQueued) locations.emplace_back();
  locations[next++ % kMaxQueued] = location;
}

void TableLoader::supply_missing(const RawSample& sample) {
  if (sample.header.stack_end == STACK_NOT_LOADED && !sample.frames.empty()) {
    // The walk looks up a return address's call, which may lie in the block before.
    const code_location frame = sample.frames.back();
    load_unwind_rows(frame);
    load_unwind_rows({frame.file, frame.offset - 1});
  }
  if (sample.header.trace_end == TRACE_NOT_LIFTED) supply_code(sample.header.trace_end_at);
  remember(sample);
}

void TableLoader::supply_code(code_location at) {
  for (const code_location callee : lift(at)) enqueue(functions_ahead_, callee);
  enqueue(frames_ahead_, at);  // Code that runs will be on a stack too.
}

unwind_rule TableLoader::unwind_rule_at(code_location at) {
  load_unwind_rows(at);
  return writer_.unwind_rule_at(at);
}

void TableLoader::expect_samples_in(uint32_t file_id) {
  for (const SegmentPlace& segment : files_.find(file_id)->summary().segments) {
    const uint64_t begin = segment.offset.value - segment.offset.value % kUnwindGroupBytes;
    const uint64_t end = std::min<uint64_t>(segment.offset.value + segment.size, INT32_MAX);
    if (begin < end) spans_ahead_.push_back({{file_id, static_cast<u32>(begin)}, end});
  }
}

void TableLoader::work_ahead(std::chrono::microseconds budget) {
  const auto deadline = std::chrono::steady_clock::now() + budget;
  while (has_work_ahead() && std::chrono::steady_clock::now() < deadline) take_step_ahead();
}

void TableLoader::forget_removed_files() {
  const auto is_removed = [this](uint32_t file) { return files_.find(file) == nullptr; };
  const auto is_in_removed = [&](code_location at) { return is_removed(at.file); };
  writer_.forget_files(is_removed);
  erase_if(function_uses_, [&](const auto& entry) { return is_removed(entry.first.first); });
  erase_if(files_with_flags_, is_removed);
  std::erase_if(functions_ahead_, is_in_removed);
  std::erase_if(frames_ahead_, is_in_removed);
}

void TableLoader::take_step_ahead() {
  if (!frames_ahead_.empty()) {
    const code_location at = dequeue(frames_ahead_);
    if (writer_.has_spare_rows()) load_unwind_rows(at);
  } else if (!hot_functions_.empty()) {
    const code_location at = hot_functions_.back();
    hot_functions_.pop_back();
    if (writer_.fullness() < kFullAfterReload) lift(at);
  } else if (!spans_ahead_.empty()) {
    // Files take turns, so that a huge one does not hold up the rest.
    PendingSpan span = dequeue(spans_ahead_);
    if (!writer_.has_spare_rows()) return;
    load_unwind_rows(span.next);
    span.next.offset += kUnwindGroupBytes;
    if (span.next.offset < span.end) spans_ahead_.push_back(span);
  } else {
    const code_location at = dequeue(functions_ahead_);
    if (writer_.fullness() < kFullWithGuesses) lift(at);
  }
}

// A file that is only closed gets no entries, so that BPF asks again once it is open.
std::vector<code_location> TableLoader::lift(code_location at) {
  if (writer_.is_lifted(at)) return {};
  load_file_flags(at.file);
  const auto uops = files_.read(at.file, [&](CodeReader& reader, CodeReader::File file) {
    return reader.lift_function(file, at.offset);
  });
  if (uops && !uops->empty()) return writer_.install(at, *uops);
  if (uops || files_.is_refused(at.file)) writer_.refuse_lifting(at);
  return {};
}

void TableLoader::load_unwind_rows(code_location at) {
  if (writer_.has_unwind_block(at)) return;
  load_file_flags(at.file);
  std::array<uint32_t, kUnwindGroupBytes / kUnwindBlockBytes> offsets{};
  for (uint32_t index = 0; index < offsets.size(); ++index)
    offsets[index] = at.offset - at.offset % kUnwindGroupBytes + index * kUnwindBlockBytes;
  const auto blocks = files_.read(at.file, [&](CodeReader& reader, CodeReader::File file) {
    return reader.unwind_blocks(file, offsets);
  });
  if (blocks) {
    for (size_t index = 0; index < offsets.size(); ++index)
      writer_.install_unwind_block({at.file, offsets[index]}, (*blocks)[index]);
  } else if (files_.is_refused(at.file)) {
    writer_.install_unwind_block(at, {});
  }
}

void TableLoader::load_file_flags(uint32_t file_id) {
  if (files_with_flags_.contains(file_id)) return;
  const auto is_setter = files_.read(file_id, [](CodeReader& reader, CodeReader::File file) {
    return reader.can_set_rounding_mode(file);
  });
  if (is_setter) files_with_flags_.insert(file_id);
  if (is_setter.value_or(false)) writer_.mark_rounding_mode_setter(file_id);
}

void TableLoader::remember(const RawSample& sample) {
  for (const code_location frame : sample.frames) recent_frames_.add(frame);
  for (size_t index = 0; index < sample.branch_ends.size(); index += 2) {
    const code_location from = sample.branch_ends[index], to = sample.branch_ends[index + 1];
    const bool is_far =
        from.file != to.file || to.offset - from.offset + kFarBranchBytes > 2 * kFarBranchBytes;
    if (!is_far || sample.header.trace_end == TRACE_RUNNING) continue;
    if (function_uses_.size() < kMaxQueued || function_uses_.contains({to.file, to.offset}))
      ++function_uses_[{to.file, to.offset}];
  }
  if (std::exchange(resets_seen_, reset_count()) == reset_count()) return;
  frames_ahead_.assign(recent_frames_.locations.begin(), recent_frames_.locations.end());
  queue_hot_functions();
}

void TableLoader::queue_hot_functions() {
  std::vector<std::pair<uint32_t, std::pair<u32, u32>>> by_uses;
  for (const auto& [place, uses] : std::exchange(function_uses_, {})) {
    if (uses > 1) by_uses.emplace_back(uses, place);
  }
  std::ranges::sort(by_uses);
  hot_functions_.clear();
  for (const auto& [uses, place] : by_uses) hot_functions_.push_back({place.first, place.second});
}

}  // namespace forerun
