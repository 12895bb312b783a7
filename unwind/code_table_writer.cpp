#include "unwind/code_table_writer.h"

#include <algorithm>
#include <atomic>

#include "base/ids.h"

namespace forerun {
namespace {

constexpr uint32_t kMaxKeys = INDEX_SLOTS / 2;

template <typename T>
void store_release(T& place, std::type_identity_t<T> value) {
  std::atomic_ref(place).store(value, std::memory_order_release);
}

uop stop_at(uint32_t offset, trace_end cause) {
  return {.code = UOP_STOP, .aux = static_cast<u8>(cause), .offset = offset};
}

}  // namespace

bool CodeTableWriter::is_lifted(code_location at) const {
  return find_instruction(&tables_, at.file, at.offset) != 0;
}

void CodeTableWriter::refuse_lifting(code_location at) {
  reserve(1, 0, 1);
  tables_.uops[uop_count_] = stop_at(at.offset, TRACE_FOREIGN_CODE);
  publish({granule_key(at), uop_count_, bit_in_granule(at)});
  link_waiting_jumps(at, UopIndex{uop_count_++});
}

std::vector<code_location> CodeTableWriter::install(code_location wanted,
                                                    std::span<const uop> uops) {
  if (uops.empty()) return {};
  reserve(2 * uops.size(), 0, uops.size());  // Each jump may need a stub.
  const uint32_t file = wanted.file;
  // A later piece of a large function may be there already.
  const auto known = std::ranges::find_if(uops, [&](const uop& op) {
    return op.starts_instruction && op.offset > wanted.offset && is_lifted({file, op.offset});
  });
  if (known != uops.end()) uops = {uops.begin(), known + 1};
  const uint32_t first = std::exchange(uop_count_, uop_count_ + uops.size());
  const std::span<uop> placed(&tables_.uops[first], uops.size());
  std::ranges::copy(uops, placed.begin());
  placed.back() = exit_to(placed.back().offset);

  std::vector<code_location> missing;
  uint32_t instruction = first;
  for (uint32_t index = first; uop& op : placed) {
    if (op.starts_instruction) instruction = index;
    const bool is_exit = &op == &placed.back();
    if (op.code == UOP_JUMP || is_exit) {
      const auto target = static_cast<u32>(op.imm);
      const auto local = std::ranges::lower_bound(placed, target, {}, &uop::offset);
      const bool is_local =
          local != placed.end() && local->offset == target && local->starts_instruction;
      op.imm =
          static_cast<s32>(is_local ? first + (local - placed.begin())
                                    : index_of(link(UopIndex{index}, {file, target}, missing)));
      // Control rarely runs off a function's end, so what follows is no likely next step.
      if (is_exit && !missing.empty() && missing.back().offset == target) missing.pop_back();
    } else if (op.code == UOP_GOTO) {
      op.imm += static_cast<s32>(instruction);
    }
    ++index;
  }
  publish_instructions(file, UopIndex{first}, placed);
  return missing;
}

void CodeTableWriter::publish_instructions(uint32_t file, UopIndex first,
                                           std::span<const uop> uops) {
  index_slot entry{};
  for (uint32_t index = 0; index < uops.size(); ++index) {
    if (!uops[index].starts_instruction) continue;
    const code_location at{file, uops[index].offset};
    const uint32_t position = index_of(first) + index;
    if (entry.key != granule_key(at) || position - entry.position >= MAX_UOPS_SEARCHED) {
      if (entry.bits != 0) publish(entry);
      entry = {granule_key(at), position};
    }
    entry.bits |= bit_in_granule(at);
    link_waiting_jumps(at, UopIndex{position});
  }
  if (entry.bits != 0) publish(entry);
}

CodeTableWriter::UopIndex CodeTableWriter::link(UopIndex jump, code_location target,
                                                std::vector<code_location>& missing) {
  if (const int lifted = find_instruction(&tables_, target.file, target.offset))
    return static_cast<UopIndex>(lifted);
  auto& [stubs, jumps] = unlinked_[target.file];
  const auto [stub, is_new] = stubs.try_emplace(target.offset, Stub{UopIndex{uop_count_}});
  if (is_new) {
    tables_.uops[uop_count_++] = stop_at(target.offset, TRACE_NOT_LIFTED);
    missing.push_back(target);
  }
  jumps.push_back({jump, stub->second.last_jump});
  stub->second.last_jump = jumps.size();
  return stub->second.stop;
}

void CodeTableWriter::link_waiting_jumps(code_location at, UopIndex first) {
  auto& [stubs, jumps] = unlinked_[at.file];
  const auto stub = stubs.find(at.offset);
  if (stub == stubs.end()) return;
  for (uint32_t next = stub->second.last_jump; next != 0;) {
    const auto [jump, previous] = jumps[next - 1];
    store_release(tables_.uops[index_of(jump)].imm, static_cast<s32>(first));
    next = previous;
  }
  stubs.erase(stub);
}

void CodeTableWriter::forget_files(const std::function<bool(uint32_t)>& is_gone) {
  erase_if(unlinked_, [&](const auto& entry) { return is_gone(entry.first); });
}

bool CodeTableWriter::has_unwind_block(code_location at) const {
  return find_unwind_block(&tables_, at.file, at.offset) != 0;
}

unwind_rule CodeTableWriter::unwind_rule_at(code_location at) const {
  const int first = find_unwind_block(&tables_, at.file, at.offset);
  if (first == 0) return {};
  const std::span rows(&tables_.rows[first + 1], tables_.rows[first].offset);
  const auto after =
      std::ranges::upper_bound(rows, at.offset % kUnwindBlockBytes, {}, &unwind_row::offset);
  return tables_.rules[after[-1].rule];
}

void CodeTableWriter::install_unwind_block(code_location at, std::span<const BlockRow> block) {
  if (has_unwind_block(at)) return;
  reserve(0, kUnwindBlockBytes + 1, 1);
  std::vector<unwind_row> rows{{0, intern({})}};
  for (const BlockRow& given : block.first(std::min<size_t>(block.size(), kUnwindBlockBytes))) {
    const unwind_row row{static_cast<u16>(given.offset), intern(given.rule)};
    if (row.offset == rows.back().offset) rows.back() = row;
    if (row.offset > rows.back().offset && row.offset < kUnwindBlockBytes &&
        row.rule != rows.back().rule) {
      rows.push_back(row);
    }
  }

  const uint32_t first = std::exchange(row_count_, row_count_ + 1 + rows.size());
  tables_.rows[first] = {.offset = static_cast<u16>(rows.size())};
  std::ranges::copy(rows, &tables_.rows[first + 1]);
  publish({unwind_key(at), first, ~0U});
  ++unwind_block_count_;
}

uint16_t CodeTableWriter::intern(const unwind_rule& rule) {
  const auto [entry, is_new] = rule_ids_.try_emplace(
      std::tuple(rule.cfa_offset, rule.saved_bp, rule.saved_bx, rule.kind, rule.base),
      rule_ids_.size());
  if (is_new) tables_.rules[entry->second] = rule;
  return entry->second;
}

void CodeTableWriter::publish(const index_slot& entry) {
  for (uint64_t probe = 0; probe < MAX_INDEX_PROBES; ++probe) {
    index_slot& slot = tables_.index[(home_slot(entry.key) + probe) % INDEX_SLOTS];
    if (slot.key != 0) continue;
    slot.position = entry.position;
    slot.bits = entry.bits;
    store_release(slot.key, entry.key);
    ++key_count_;
    return;
  }
  key_count_ = kMaxKeys;  // Too crowded: start afresh at the next request.
}

void CodeTableWriter::reserve(size_t uops, size_t rows, size_t keys) {
  const bool rows_fit = row_count_ + rows <= MAX_UNWIND_ROWS &&
                        rule_ids_.size() + rows <= MAX_UNWIND_RULES &&
                        unwind_block_count_ < kMaxKeys / 2;
  if (rows_fit && uop_count_ + uops <= MAX_UOPS && key_count_ + keys <= kMaxKeys) return;
  std::vector<index_slot> kept;
  if (rows_fit) {
    kept.reserve(unwind_block_count_);
    std::ranges::copy_if(tables_.index, std::back_inserter(kept),
                         [](const index_slot& slot) { return (slot.key & IS_UNWIND_KEY) != 0; });
  } else {
    row_count_ = 1;
    rule_ids_.clear();
    unwind_block_count_ = 0;
  }
  uop_count_ = 1;
  key_count_ = 0;
  unlinked_.clear();
  std::atomic_ref(tables_.epoch).fetch_add(1);
  std::ranges::fill(tables_.index, index_slot{});
  for (const index_slot& entry : kept) publish(entry);
  std::atomic_ref(tables_.epoch).fetch_add(1);
}

double CodeTableWriter::fullness() const {
  return std::max(static_cast<double>(uop_count_) / MAX_UOPS,
                  static_cast<double>(key_count_) / kMaxKeys);
}

bool CodeTableWriter::has_spare_rows() const {
  return row_count_ < MAX_UNWIND_ROWS / 8 * 7 && rule_ids_.size() < MAX_UNWIND_RULES / 2 &&
         key_count_ < kMaxKeys / 2;
}

uint64_t CodeTableWriter::reset_count() const { return tables_.epoch / 2; }

}  // namespace forerun
