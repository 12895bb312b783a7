#include "snapshot/counts_encoding.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/limits.h"

namespace forerun {
namespace {

// The tables are sorted rows of a context, an address, one more number and a count. Each
// context and address is stored as its distance from the one before.
using Row = StoredCounts::Row;

Row row_of(const ContextEdge& edge) {
  return {{edge.context, edge.from}, static_cast<int64_t>(edge.to - edge.from)};
}
Row row_of(const ContextPoint& point) { return {point}; }
Row row_of(const TraceEnd& end) { return {end.point, end.cause}; }

template <typename Key>
void write_table(ByteWriter& out, const HashMap<Key, uint64_t>& table) {
  std::vector<Row> rows;
  rows.reserve(table.size());
  for (const auto& [key, count] : table) rows.emplace_back(row_of(key)).count = count;
  std::ranges::sort(rows);
  out.uleb(rows.size());
  ContextPoint previous{};
  for (const Row& row : rows) {
    out.uleb(index_of(row.point.context) - index_of(previous.context));
    out.sleb(static_cast<int64_t>(row.point.address - previous.address));
    out.sleb(row.detail);
    out.uleb(row.count);
    previous = row.point;
  }
}

std::vector<Row> read_table(ByteReader& in, const ContextTrie& contexts) {
  const uint64_t size = in.uleb();
  if (size > in.remaining() / 4) in.fail_at("is cut short");
  std::vector<Row> rows;
  rows.reserve(size);
  for (ContextPoint point{}; rows.size() < size;) {
    const uint64_t step = in.uleb();
    if (step >= contexts.size() - index_of(point.context)) in.fail_at("names a missing context");
    point.context = static_cast<ContextId>(index_of(point.context) + step);
    point.address = point.address + in.sleb();
    rows.push_back({point, in.sleb(), in.uleb()});
  }
  return rows;
}

void write_counts(ByteWriter& out, const SampledCounts& counts) {
  for (const uint64_t total : {counts.samples, counts.weight, counts.cpu_ns}) out.uleb(total);
  const ContextTrie& contexts = counts.execution.contexts;
  out.uleb(contexts.size());
  for (uint32_t index = 1; index < contexts.size(); ++index) {
    out.uleb(index - index_of(contexts.parent(ContextId{index})));
    out.uleb(contexts.return_address(ContextId{index}).value);
  }
  write_table(out, counts.execution.ranges);
  write_table(out, counts.execution.branches);
  write_table(out, counts.starts);
  write_table(out, counts.landings);
  write_table(out, counts.ends);
}

Method read_method(ByteReader& in) {
  const uint64_t source = in.uleb(), trigger = in.uleb();
  if (source > SOURCE_LBR || trigger > index_of(Trigger::kTakenBranches))
    in.fail_at("has an unknown sampling method");
  return {static_cast<branch_source>(source), static_cast<Trigger>(trigger),
          static_cast<uint32_t>(in.uleb()), static_cast<uint32_t>(in.uleb())};
}

ContextTrie read_contexts(ByteReader& in) {
  ContextTrie contexts;
  const uint64_t context_count = in.uleb();
  std::vector<uint16_t> depths{0};
  for (uint64_t index = 1; index < context_count; ++index) {
    const uint64_t distance = in.uleb();
    if (distance == 0 || distance > index ||
        index_of(contexts.enter(static_cast<ContextId>(index - distance), {in.uleb()})) != index) {
      in.fail_at("has a malformed context");
    }
    if (depths.emplace_back(depths[index - distance] + 1) > kDeepestContext)
      in.fail_at(fmt::format("has a context of more than {} frames", kDeepestContext));
  }
  return contexts;
}

}  // namespace

std::string encode_counts(const std::map<Method, SampledCounts>& by_method) {
  ByteWriter out;
  for (const auto& [method, counts] : by_method) {
    out.uleb(method.source);
    out.uleb(index_of(method.trigger));
    out.uleb(method.branch_limit);
    out.uleb(method.instruction_limit);
    write_counts(out, counts);
  }
  return std::move(out).data();
}

StoredCounts::StoredCounts(ByteReader& in) : method_(read_method(in)) {
  for (uint64_t* total : {&totals_.samples, &totals_.weight, &totals_.cpu_ns}) *total = in.uleb();
  totals_.execution.contexts = read_contexts(in);
  for (std::vector<Row>* table : {&ranges_, &branches_, &starts_, &landings_, &ends_})
    *table = read_table(in, totals_.execution.contexts);
  for (const Row& end : ends_) {
    if (end.detail < 0 || end.detail >= TRACE_END_COUNT)
      in.fail_at("has an unknown kind of trace end");
  }
}

void StoredCounts::add_to(std::map<Method, SampledCounts>& sums) const {
  SampledCounts& sum = sums[method_];
  const std::vector<ContextId> contexts = sum.add(totals_);
  const auto add = [&contexts](auto& table, const std::vector<Row>& rows, auto make_key) {
    if (table.empty()) table.reserve(rows.size());
    for (const auto& [point, detail, count] : rows)
      table[make_key({contexts[index_of(point.context)], point.address}, detail)] += count;
  };
  const auto as_edge = [](ContextPoint from, int64_t distance) {
    return ContextEdge{from.context, from.address, from.address + distance};
  };
  const auto as_point = [](ContextPoint point, int64_t) { return point; };
  add(sum.execution.ranges, ranges_, as_edge);
  add(sum.execution.branches, branches_, as_edge);
  add(sum.starts, starts_, as_point);
  add(sum.landings, landings_, as_point);
  add(sum.ends, ends_, [](ContextPoint point, int64_t cause) {
    return TraceEnd{point, static_cast<trace_end>(cause)};
  });
}

std::vector<StoredCounts> decode_counts(ByteReader in) {
  std::vector<StoredCounts> by_method;
  while (!in.at_end()) by_method.emplace_back(in);
  return by_method;
}

}  // namespace forerun
