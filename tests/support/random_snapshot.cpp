#include "tests/support/random_snapshot.h"

#include <fmt/format.h>

#include <set>

#include "tests/support/stack_texts.h"

namespace forerun::testing {
namespace {

constexpr int kRows = 12;

// Near 0 and near the top, so that distances wrap around.
ElfAddress random_address(std::mt19937& random) { return {uint64_t{random() % 5} * 0x40 - 0x80}; }

SampledCounts random_counts(std::mt19937& random) {
  SampledCounts counts{.samples = random(), .weight = random(), .cpu_ns = random()};
  ContextTrie& contexts = counts.execution.contexts;
  for (int row = 0; row < kRows; ++row) {
    const ContextId context =
        contexts.enter(static_cast<ContextId>(random() % contexts.size()), random_address(random));
    const ContextPoint point{context, random_address(random)};
    counts.execution.ranges[{context, point.address, random_address(random)}] += random();
    counts.execution.branches[{contexts.parent(context), point.address, kForeignAddress}] +=
        random();
    (row % 2 != 0 ? counts.starts : counts.landings)[point] += random();
    counts.ends[{point, static_cast<trace_end>(random() % TRACE_END_COUNT)}] += random();
  }
  return counts;
}

StackId random_stack(std::mt19937& random, StackTable& stacks) {
  const std::string name = fmt::format("{:040x}", random() % 2);
  const StackFrame frame{FrameKind::kBinary, stacks.intern_binary(name, "/lib/" + name),
                         random_address(random)};
  return stacks.enter(static_cast<StackId>(random() % stacks.stack_count()), frame);
}

// Whole numbers, which add up exactly in any order.
HeapProfile random_heap(std::mt19937& random) {
  HeapProfile heap;
  HeapCensus& census = heap.censuses[random() % 2];
  census.sequence = random();
  for (int row = 0; row < kRows; ++row) {
    const HeapContext context{random_stack(random, heap.stacks)};
    const HeapAmount amount{1, 2, static_cast<double>(random())};
    heap.events[context].allocated += amount;
    census.live[context][Cohort::of_live(random() % 4)].amount += amount;
  }
  return heap;
}

std::string text_of(const ContextTrie& contexts, ContextId context) {
  if (context == kRootContext) return "";
  return fmt::format("{}/{:x}", text_of(contexts, contexts.parent(context)),
                     contexts.return_address(context).value);
}

std::string text_of(const StackTable& stacks, StackId stack) {
  if (stack == kEmptyStack) return "";
  const StackFrame& frame = stacks.frame(stacks.innermost(stack));
  return fmt::format("{}/{}+{:x}", text_of(stacks, stacks.caller(stack)), stacks.text(frame.name),
                     frame.address.value);
}

void describe_counts(const std::string& prefix, const SampledCounts& counts,
                     std::set<std::string>& lines) {
  const auto add = [&](char table, ContextPoint point, uint64_t detail, uint64_t count) {
    lines.insert(fmt::format("{} {} {} {:x} {:x} {}", prefix, table,
                             text_of(counts.execution.contexts, point.context), point.address.value,
                             detail, count));
  };
  for (const auto& [edge, count] : counts.execution.ranges)
    add('r', {edge.context, edge.from}, edge.to.value, count);
  for (const auto& [edge, count] : counts.execution.branches)
    add('b', {edge.context, edge.from}, edge.to.value, count);
  for (const auto& [point, count] : counts.starts) add('s', point, 0, count);
  for (const auto& [point, count] : counts.landings) add('l', point, 0, count);
  for (const auto& [end, count] : counts.ends) add('e', end.point, end.cause, count);
  lines.insert(fmt::format("{} {} {} {}", prefix, counts.samples, counts.weight, counts.cpu_ns));
}

}  // namespace

Snapshot random_snapshot(std::mt19937& random) {
  Snapshot snapshot{.id = fmt::format("{:08x}{:08x}", random(), random()),
                    .host = fmt::format("host{}", random() % 3),
                    .begin = Snapshot::Time(std::chrono::seconds(1'700'000'000 + random() % 9000))};
  snapshot.end = snapshot.begin + std::chrono::minutes(5);
  for (int round = 0; round < 3; ++round) {
    snapshot.counters[fmt::format("counter{}", random() % 3)] = random();
    BinarySamples& samples = snapshot.binaries[fmt::format("{:040x}", random() % 2)];
    samples.path = fmt::format("/opt/{}/app", random() % 3);
    samples.by_method[{.source = random() % 2 != 0 ? SOURCE_RUN_AHEAD : SOURCE_LBR}] =
        random_counts(random);
  }
  for (int row = 0; row < kRows; ++row)
    snapshot.timed.times[{random_stack(random, snapshot.timed.stacks)}] += {random(), random()};
  snapshot.heap = random_heap(random);
  return snapshot;
}

std::string describe_sums(const Snapshot& snapshot) {
  std::set<std::string> lines{fmt::format("from {} to {}",
                                          snapshot.begin.time_since_epoch().count(),
                                          snapshot.end.time_since_epoch().count())};
  for (const auto& [name, count] : snapshot.counters)
    lines.insert(fmt::format("{} {}", name, count));
  for (const auto& [build_id, samples] : snapshot.binaries) {
    for (const auto& [method, counts] : samples.by_method) {
      describe_counts(fmt::format("{} {} {}", build_id, samples.path, index_of(method.source)),
                      counts, lines);
    }
  }
  for (const auto& [stack, samples] : samples_by_text(snapshot.timed))
    lines.insert(fmt::format("timed {} {}", stack, samples));
  for (const auto& [context, totals] : snapshot.heap.totals()) {
    lines.insert(fmt::format("heap {} {} {}", text_of(snapshot.heap.stacks, context.stack),
                             totals.allocated.bytes, totals.live_amount().bytes));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace forerun::testing
