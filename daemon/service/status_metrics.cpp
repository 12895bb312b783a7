#include <fmt/format.h>

#include <span>

#include "base/printable.h"
#include "daemon/service/status.h"

namespace forerun {
namespace {

// Each is a time series of its own in Prometheus.
constexpr size_t kMaxBinaryMetrics = 20;

std::string label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char letter : printable(value)) {
    if (letter == '\\' || letter == '"') escaped += '\\';
    escaped += letter;
  }
  return fmt::format("{}=\"{}\"", name, escaped);
}

class Metrics {
 public:
  void begin(std::string_view name, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP forerun_{0} {1}\n# TYPE forerun_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }
  void row(const std::string& labels, auto value) {
    text_ += fmt::format("forerun_{}{{{}}} {}\n", name_, labels, value);
  }
  void add(std::string_view name, std::string_view help, auto value) {
    begin(name, help);
    text_ += fmt::format("forerun_{} {}\n", name, value);
  }
  void add_each(std::string_view name, std::string_view help, std::string_view key,
                const auto& values) {
    begin(name, help);
    for (const auto& [which, value] : values) row(label(key, which), value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string_view name_;
  std::string text_;
};

}  // namespace

std::string to_metrics(const Status& status) {
  Metrics out;
  out.add("running", "0 after a clean stop.", status.running ? 1 : 0);
  out.add("start_time_seconds", "When the daemon started.", status.started);
  out.add("update_time_seconds", "When this file was written.", status.updated);
  out.begin("info", "Where branches come from.");
  out.row(label("branch_source", status.branch_source), 1);
  out.add("cgroups", "Cgroups being sampled; 0 also for the whole machine.", status.cgroups.size());
  out.add("frequency_hertz", "Samples per second of CPU time.", status.frequency_hz);
  out.begin("samples_total", "Samples taken.");
  out.row(label("mode", "user"), status.samples - status.kernel_samples);
  out.row(label("mode", "kernel"), status.kernel_samples);
  out.add_each("lost_samples_total", "Samples that gave no counts.", "cause", status.lost);
  out.add_each("trace_ends_total", "Traces, by why they ended.", "cause", status.trace_ends);
  out.add_each("stack_ends_total", "Stacks, by why they ended.", "cause", status.stack_ends);
  out.add("table_resets_total", "Times that the BPF tables were full.", status.table_resets);
  out.add_each("cpu_seconds_total", "CPU time used.", "part", status.cpu_seconds);
  out.add("cpu_ratio", "Share of the host's CPU time in the last 5 minutes.", status.cpu_share);
  out.add("cpu_budget_ratio", "The most that share should be.", status.cpu_budget_share);
  out.add("memory_bytes", "Memory used, with BPF maps.", status.memory_bytes);
  out.add("memory_budget_bytes", "The most that should be.", status.memory_budget_bytes);
  out.add("snapshots", "Snapshots in the store.", status.snapshots);
  out.add("snapshot_bytes", "Their size.", status.snapshot_bytes);
  out.add("snapshots_waiting", "Snapshots that the disk has refused so far.",
          status.snapshots_waiting);
  out.add("snapshots_dropped_total", "Those given up.", status.snapshots_dropped);
  out.add("snapshots_early_total", "Snapshots written to free memory.", status.snapshots_early);
  out.add("last_snapshot_time_seconds", "When a snapshot was last written.", status.last_snapshot);

  const auto busiest =
      std::span(status.binaries).first(std::min(status.binaries.size(), kMaxBinaryMetrics));
  const auto labels = [](const BinaryStatus& binary) {
    return label("path", binary.path) + "," + label("build_id", binary.build_id);
  };
  out.begin("binary_samples", "Samples within the profile window, for the busiest binaries.");
  for (const BinaryStatus& binary : busiest) out.row(labels(binary), binary.samples);
  out.begin("binary_has_enough_samples", "Whether those are enough for a good profile.");
  for (const BinaryStatus& binary : busiest)
    out.row(labels(binary), binary.has_enough_samples ? 1 : 0);
  return out.text();
}

}  // namespace forerun
