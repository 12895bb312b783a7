#include "daemon/commands/export_formats/execution.h"

#include <fmt/core.h>

#include "base/tell.h"
#include "daemon/commands/profile_advice.h"
#include "daemon/commands/profile_notes.h"
#include "output/address_profiles.h"
#include "output/estimate/estimator.h"
#include "symbolize/elf_code.h"

namespace forerun {
namespace {

const MergedSnapshots& load_one_binary(ExportJob& job) {
  return job.load([wanted = job.build_id()](const std::string& id) { return id == wanted; });
}

ExecutionCounts execution_of(const ExportJob& job, const Binary& binary) {
  if (const auto note = describe_inferred_branches(job.samples())) tell("forerun: {}\n", *note);
  return (job.options().raw_counts ? raw_execution : estimate_execution)(code_of(binary.elf()),
                                                                         job.samples());
}

void export_for_clang(ExportJob& job, ProfileFormat format) {
  ProfileOptions options = job.options().profile;
  options.encoding.format = format;
  const MergedSnapshots& merged = load_one_binary(job);
  const Binary binary = job.open_binary(job.samples().path);
  require_profilable(binary, options);
  const SampleProfile profile = make_sample_profile(binary, execution_of(job, binary), options);
  job.write_profile(profile.bytes, diagnose_profile(profile.report, binary, merged.sum.counters));

  for (const std::string& line : describe_skipped(profile.report)) tell("forerun: {}\n", line);
  for (const std::string& warning : profile.report.warnings)
    tell("forerun: warning: {}\n", warning);
  const std::filesystem::path& output = job.options().output;
  tell("Wrote {} from {}.\nRebuild with: clang {}\n", output.string(),
       sufficiency(job.samples(), profile.report, merged.recorded),
       clang_flags(profile.report, output));
}

ExecutionCounts load_execution(ExportJob& job) {
  load_one_binary(job);
  return execution_of(job, job.open_binary(job.samples().path));
}

}  // namespace

void export_extbinary(ExportJob& job) { export_for_clang(job, ProfileFormat::kExtbinary); }
void export_text(ExportJob& job) { export_for_clang(job, ProfileFormat::kText); }
void export_bolt(ExportJob& job) { job.write_profile(format_bolt_profile(load_execution(job))); }
void export_counts(ExportJob& job) { job.write_profile(format_counts(load_execution(job))); }

}  // namespace forerun
