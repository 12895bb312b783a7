#include "daemon/service/profile_job.h"

#include "base/error.h"
#include "base/printable.h"
#include "base/text.h"
#include "daemon/commands/profile_advice.h"
#include "output/estimate/estimator.h"
#include "symbolize/elf_code.h"

namespace forerun {
namespace {

std::string encode_summary(const ProfileSummary& summary) {
  ByteWriter out;
  out.uleb(std::to_underlying(summary.skip_reason));
  out.uleb(summary.failure ? 1 : 0);
  if (summary.failure) {
    out.uleb(summary.failure->is_empty ? 1 : 0);
    out.sized_string(summary.failure->cause);
  }
  out.uleb(summary.required_samples);
  out.sized_string(summary.description);
  out.sized_string(summary.rebuild_advice);
  return std::move(out).data();
}

std::string escape_lines(std::string_view text) {
  std::string escaped;
  while (!text.empty()) escaped += printable(take_until(text, "\n")) + '\n';
  return escaped;
}

ProfileSummary decode_summary(std::string_view response) {
  ByteReader in(as_bytes(response), "the sandbox's response");
  const uint64_t skip_reason = in.uleb();
  if (skip_reason >= std::to_underlying(SkipReason::kCount)) in.fail_at("has an invalid reason");
  ProfileSummary summary{.skip_reason = static_cast<SkipReason>(skip_reason)};
  if (in.uleb() != 0) summary.failure = {in.uleb() != 0, printable(in.sized_string())};
  summary.required_samples = in.uleb();
  summary.description = escape_lines(in.sized_string());
  summary.rebuild_advice = escape_lines(in.sized_string());
  return summary;
}

// The sandbox's side. Its first response is the summary, and the next ones are the pieces of the
// profile, up to an empty one.
class ProfileServer {
 public:
  ProfileServer(const std::string& binary_path, const ProfileJob::Builder& build)
      : binary_path_(binary_path), build_(build) {}

  std::string handle_request(Bytes /*request*/, const FileDescriptor& binary) {
    if (!binary) {
      std::string piece = profile_.substr(sent_, ProfileJob::kPieceBytes);
      sent_ += piece.size();
      return piece;
    }
    BuiltProfile profile = build_(Binary({binary_path_}, ElfFile(binary, binary_path_)));
    profile_ = std::move(profile.bytes);
    return encode_summary(profile.summary);
  }

 private:
  const std::string& binary_path_;
  const ProfileJob::Builder& build_;
  std::string profile_;
  size_t sent_ = 0;
};

}  // namespace

BuiltProfile build_sample_profile(const Binary& binary, const BinarySamples& samples,
                                  const std::map<std::string, uint64_t>& counters, unsigned threads,
                                  ProfileReport& report) {
  ProfileOptions options;
  options.threads = threads;
  require_profilable(binary, options);
  SampleProfile profile =
      make_sample_profile(binary, estimate_execution(code_of(binary.elf()), samples), options);
  report = std::move(profile.report);
  return {std::move(profile.bytes),
          {.failure = diagnose_profile(report, binary, counters),
           .required_samples = samples_wanted(samples, report)}};
}

// The child never returns from Sandbox's constructor, so the references stay valid in it.
ProfileJob::ProfileJob(const FileDescriptor& binary, const std::string& binary_path, Output output,
                       const SandboxLimits& limits, const Builder& build,
                       const std::function<void()>& prepare)
    : output_(std::move(output)),
      sandbox_(limits,
               std::bind_front(&ProfileServer::handle_request, ProfileServer(binary_path, build)),
               prepare) {
  sandbox_.send({}, binary);
}

bool ProfileJob::advance() { return sandbox_.is_done() && process_response(sandbox_.receive()); }

void ProfileJob::run_to_completion(int cancel_fd) {
  while (!process_response(sandbox_.receive(cancel_fd))) {
  }
}

bool ProfileJob::process_response(const std::string& response) {
  if (!summary_) {
    summary_ = decode_summary(response);
    if (const auto& failure = summary_->failure) {
      if (output_.accepts_partial_profile ? failure->is_empty
                                          : !may_write_profile(*failure, output_.path))
        return true;
    }
  } else if (response.empty()) {
    if (file_) file_->commit();
    return true;
  } else {
    output_bytes_ += response.size();
    if (output_bytes_ > output_.max_bytes)
      fail("it is larger than {} MiB", output_.max_bytes >> 20);
    if (!file_) file_.emplace(output_.path, output_.mode);
    file_->write(response);
  }
  sandbox_.send({}, {});
  return false;
}

}  // namespace forerun
