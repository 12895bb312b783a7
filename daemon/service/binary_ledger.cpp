#include "daemon/service/binary_ledger.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "daemon/service/store_files.h"

namespace forerun {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BinaryAccount, path, samples_by_time, profile, profile_problem,
                                   profile_time, has_new_samples, samples_wanted)

namespace {

constexpr size_t kMaxAccounts = 256;
constexpr int64_t kPartsOfWindow = 24;

}  // namespace

uint64_t BinaryAccount::samples() const {
  uint64_t sum = 0;
  for (const auto& [time, count] : samples_by_time) sum += count;
  return sum;
}

BinaryLedger::BinaryLedger(std::filesystem::path file) : file_(std::move(file)) {
  try {
    nlohmann::json::parse(read_file(file_)).get_to(accounts_);
  } catch (const std::exception&) {
    accounts_.clear();
  }
}

void BinaryLedger::add(const Snapshot& snapshot, std::chrono::duration<double> window) {
  const int64_t now = unix_seconds(snapshot.end);
  const auto length = static_cast<int64_t>(window.count());
  const int64_t part = std::max<int64_t>(length / kPartsOfWindow, 1);
  for (const auto& [build_id, binary] : snapshot.binaries) {
    BinaryAccount& account = accounts_[build_id];
    account.path = binary.path;
    account.has_new_samples = true;
    for (const auto& [method, counts] : binary.by_method)
      account.samples_by_time[now - now % part] += counts.samples;
  }
  for (auto& [build_id, account] : accounts_) {
    std::erase_if(account.samples_by_time,
                  [&](const auto& entry) { return std::abs(now - entry.first) > length; });
  }
  std::erase_if(accounts_, [](const auto& entry) { return entry.second.samples() == 0; });
  keep_busiest();
}

// The busiest of late, so that a new build is not crowded out by those that it replaced.
void BinaryLedger::keep_busiest() {
  if (accounts_.size() <= kMaxAccounts) return;
  std::vector<std::pair<double, std::string>> ranking;
  ranking.reserve(accounts_.size());
  for (const auto& [build_id, account] : accounts_) {
    ranking.emplace_back(static_cast<double>(account.samples()) /
                             static_cast<double>(account.samples_by_time.size()),
                         build_id);
  }
  std::ranges::sort(ranking, std::greater());
  for (const auto& [rate, build_id] : std::span(ranking).subspan(kMaxAccounts))
    accounts_.erase(build_id);
}

void BinaryLedger::save() const {
  replace_file(file_, nlohmann::json(accounts_).dump(-1, ' ', false,
                                                     nlohmann::json::error_handler_t::replace));
}

int64_t unix_seconds(Snapshot::Time time) {
  return time.time_since_epoch() / std::chrono::seconds(1);
}

}  // namespace forerun
