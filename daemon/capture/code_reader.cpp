#include "daemon/capture/code_reader.h"

#include <algorithm>

#include "base/error.h"
#include "bpf/code_tables.h"
#include "daemon/capture/code_parser.h"

namespace forerun {
namespace {

constexpr std::string_view kAnswer = "what its parser found";
constexpr size_t kMaxSegments = 64;
constexpr size_t kMaxBuildIdDigits = 128;
// With a stub for each, one function still fits the tables.
constexpr size_t kMaxFunctionUops = MAX_UOPS / 16;

template <typename T>
std::vector<T> array_in(const std::string& answer, size_t max_count) {
  ByteReader in(as_bytes(answer), kAnswer);
  return read_array<T>(in, max_count);
}

}  // namespace

CodeSummary CodeReader::summarise(File file) {
  const std::string answer = ask(CodeQuestion::kSummary, file);
  ByteReader in(as_bytes(answer), kAnswer);
  CodeSummary summary{std::string(in.sized_string())};
  summary.invites_profile = in.uleb() != 0;
  summary.segments = read_array<SegmentPlace>(in, kMaxSegments);
  summary.data_segments = read_array<SegmentPlace>(in, UINT16_MAX);
  if (summary.build_id.empty() || summary.build_id.size() > kMaxBuildIdDigits ||
      summary.build_id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fail("its build id is malformed");
  }
  return summary;
}

std::vector<uop> CodeReader::lift_function(File file, uint32_t offset) {
  std::vector<uop> uops =
      array_in<uop>(ask(CodeQuestion::kFunction, file, {&offset, 1}), SIZE_MAX / sizeof(uop));
  if (uops.size() > kMaxFunctionUops) return {};
  // The verifier keeps BPF within its tables, but this value comes back as an index.
  if (std::ranges::any_of(
          uops, [](const uop& op) { return op.code == UOP_STOP && op.aux >= TRACE_END_COUNT; })) {
    fail("{} is malformed", kAnswer);
  }
  return uops;
}

bool CodeReader::can_set_rounding_mode(File file) {
  const std::string answer = ask(CodeQuestion::kRoundingMode, file);
  return ByteReader(as_bytes(answer), kAnswer).uleb() != 0;
}

std::vector<std::vector<BlockRow>> CodeReader::unwind_blocks(File file,
                                                             std::span<const uint32_t> offsets) {
  const std::string answer = ask(CodeQuestion::kUnwindBlocks, file, offsets);
  ByteReader in(as_bytes(answer), kAnswer);
  std::vector<std::vector<BlockRow>> blocks(offsets.size());
  for (std::vector<BlockRow>& rows : blocks) rows = read_array<BlockRow>(in, kUnwindBlockBytes);
  return blocks;
}

std::vector<CodeSite> CodeReader::inspect_sites(File file, std::span<const uint32_t> offsets,
                                                bool measures_straight_runs) {
  const auto question = measures_straight_runs ? CodeQuestion::kStraightRuns : CodeQuestion::kSites;
  std::vector<CodeSite> sites = array_in<CodeSite>(ask(question, file, offsets), offsets.size());
  sites.resize(offsets.size());
  return sites;
}

std::vector<text_hashes> CodeReader::hash_text_blocks(File file,
                                                      std::span<const uint32_t> offsets) {
  const std::string answer = ask(CodeQuestion::kTextHashes, file, offsets);
  ByteReader in(as_bytes(answer), kAnswer);
  std::vector<text_hashes> blocks(offsets.size());
  for (text_hashes& block : blocks) block = in.fixed<text_hashes>();
  return blocks;
}

void CodeReader::wait_until_ready() { ask(CodeQuestion::kForget, {NO_FILE, {}}); }

void CodeReader::forget(uint32_t file_id) {
  try {
    if (pid()) ask(CodeQuestion::kForget, {file_id, {}});
  } catch (const Error&) {
    stop();
  }
}

void CodeReader::restart(const SandboxLimits& limits) {
  limits_ = limits;
  start();
}

void CodeReader::start() {
  stop();
  CodeParser parser(limits_.memory_bytes);  // The child goes on with its copy.
  sandbox_.emplace(limits_, std::bind_front(&CodeParser::answer, &parser));
}

void CodeReader::stop() {
  earlier_cpu_time_ = cpu_time();
  sandbox_.reset();
}

std::optional<pid_t> CodeReader::pid() const {
  return sandbox_ && sandbox_->is_alive() ? std::optional(sandbox_->pid()) : std::nullopt;
}

std::chrono::nanoseconds CodeReader::cpu_time() const {
  return earlier_cpu_time_ + (sandbox_ ? sandbox_->cpu_time() : std::chrono::nanoseconds());
}

std::string CodeReader::ask(CodeQuestion question, File file, std::span<const uint32_t> offsets) {
  ByteWriter request;
  request.fixed(CodeRequest{question, file.id});
  write_array(request, offsets);
  // A sandbox that has ended since its last answer is no fault of this file.
  if (!sandbox_ || !sandbox_->send(request.data(), file.fd)) {
    start();
    sandbox_->send(request.data(), file.fd);
  }
  return sandbox_->receive();
}

}  // namespace forerun
