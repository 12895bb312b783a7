#include "unwind/x86/lift/lanes.h"

#include <Zydis/Register.h>

#include <algorithm>
#include <vector>

namespace forerun::lift {
namespace {

// Chooses between `value` and `old` for each element, by the write mask.
Lanes apply_mask(Builder& b, const Lanes& value, const Lanes& old) {
  const int element_bits = b.operand(0).element_size;
  if (element_bits > 64 || b.bits() < 128) b.give_up();
  Lanes result;
  for (int lane = 0; lane < lane_count(b) && !b.gave_up(); ++lane) {
    result[lane] = b.temporary();
    const Builder::Scratch scratch(b);
    const Reg chosen = b.compute(UOP_PACKED, element_bits, write_mask(b),
                                 immediate(lane * 64 / element_bits), PACKED_SPREAD_BITS);
    const Reg kept = b.compute(UOP_AND, 64, old[lane], b.complement(chosen));
    b.emit(UOP_OR, 64, result[lane], kept, b.compute(UOP_AND, 64, value[lane], chosen));
  }
  return result;
}

void store_lanes(Builder& b, const Lanes& value) {
  const MemoryAddress address = b.address(0);
  for (int lane = 0; lane < lane_count(b); ++lane) {
    b.store(b.advance(address, 8 * lane), value[lane], std::min(b.bits(), 64));
  }
}

// Bits that go from one register to a lane under assembly.
struct Run {
  Reg source;
  int from;
  int to;
  int bits;
};

Reg join_runs(Builder& b, const std::vector<Run>& runs) {
  const auto in_place =
      std::ranges::find_if(runs, [](const Run& run) { return run.from == run.to; });
  const Reg base = in_place != runs.end() ? in_place->source : R_ZERO;
  Reg lane = base;
  for (const Run& run : runs) {
    if (run.source == base && run.from == run.to) continue;
    lane = b.deposit(lane == base ? b.temporary() : lane, lane, run.to, run.source, run.from,
                     run.bits);
  }
  return lane;
}

}  // namespace

bool is_vector_register(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value >= ZYDIS_REGISTER_XMM0 &&
         operand.reg.value <= ZYDIS_REGISTER_ZMM31;
}

int lane_count(const Builder& b, int index) {
  const ZydisDecodedOperand& operand = b.operand(index);
  const int bits = is_vector_register(operand)
                       ? ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value)
                       : operand.size;
  return (bits + 63) / 64;
}

Reg write_mask(Builder& b) {
  const auto& mask = b.instruction().avx.mask;
  const bool is_masked =
      mask.mode != ZYDIS_MASK_MODE_INVALID && mask.mode != ZYDIS_MASK_MODE_DISABLED;
  return is_masked ? b.whole_register(mask.reg) : R_ZERO;
}

Lanes lanes_of(ZydisRegister name, Reg absent) {
  const int number = static_cast<uint8_t>(ZydisRegisterGetId(name));
  Lanes lanes;
  for (int lane = 0; lane < 8; ++lane) {
    if (number >= 16) {
      lanes[lane] = R_HIGH_VECTORS + (8 * (number - 16) + lane);
    } else {
      lanes[lane] = lane < 4 ? R_LOW_VECTORS + (4 * number + lane) : absent;
    }
  }
  return lanes;
}

Lanes read_lanes(Builder& b, int index) {
  if (is_vector_register(b.operand(index))) return lanes_of(b.operand(index).reg.value, R_UNKNOWN);
  Lanes lanes;
  if (lane_count(b, index) == 1) {
    lanes[0] = b.read(index);
    const auto& broadcast = b.instruction().avx.broadcast;
    if (b.is_memory(index) && broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID &&
        !broadcast.is_static) {
      lanes.registers.fill(b.compute(UOP_PACKED, b.bits(index), lanes[0], {}, PACKED_BROADCAST));
    }
    return lanes;
  }
  const MemoryAddress address = b.address(index);
  const Reg first = b.temporary(lane_count(b, index));
  for (int lane = 0; lane < lane_count(b, index); ++lane) {
    lanes[lane] = b.load(first + lane, b.advance(address, 8 * lane), 64);
  }
  return lanes;
}

std::array<Lanes, 2> read_sources(Builder& b, bool equal_sources_cancel) {
  const int first = first_source(b);
  if (equal_sources_cancel && b.same_register(first, first + 1)) return {};
  return {read_lanes(b, first), read_lanes(b, first + 1)};
}

Lanes result_lanes(Builder& b) {
  if (is_vector_register(b.operand(0)) && write_mask(b) == R_ZERO)
    return lanes_of(b.operand(0).reg.value, R_DISCARD);
  Lanes lanes;
  for (int lane = 0; lane < lane_count(b); ++lane) lanes[lane] = b.temporary();
  return lanes;
}

void write_lanes(Builder& b, Lanes value) {
  if (write_mask(b) != R_ZERO) {
    const bool zeroes = b.instruction().avx.mask.mode == ZYDIS_MASK_MODE_ZEROING;
    value = apply_mask(b, value, zeroes ? Lanes() : read_lanes(b, 0));
  }
  if (b.is_memory(0)) return store_lanes(b, value);
  if (!is_vector_register(b.operand(0))) return b.write(0, value[0]);

  const int count = lane_count(b);
  const Lanes target = lanes_of(b.operand(0).reg.value, R_DISCARD);
  for (int lane = 1; lane < count; ++lane) {
    for (int earlier = 0; earlier < lane; ++earlier) {
      const bool is_overwritten =
          value[lane] == target[earlier] && value[earlier] != target[earlier];
      if (is_overwritten) value[lane] = b.move(b.temporary(), value[lane]);
    }
  }
  for (int lane = 0; lane < count; ++lane) {
    if (value[lane] != target[lane] && target[lane] != R_DISCARD) b.move(target[lane], value[lane]);
  }
  if (is_avx(b)) clear_lanes(b, b.operand(0).reg.value, count);
}

void clear_lanes(Builder& b, ZydisRegister name, int first_lane) {
  const Lanes lanes = lanes_of(name, R_DISCARD);
  for (int lane = first_lane; lane < 8 && lanes[lane] != R_DISCARD; lane += 2) {
    b.emit(UOP_CLEAR_PAIR, 64, lanes[lane], R_ZERO);
  }
}

void write_each_lane(Builder& b, const std::function<void(int, Reg)>& compute) {
  const Lanes result = result_lanes(b);
  for (int lane = 0; lane < lane_count(b); ++lane) {
    const Builder::Scratch scratch(b);
    if (result[lane] != R_DISCARD) compute(lane, result[lane]);
  }
  write_lanes(b, result);
}

Lanes assemble(Builder& b, int lanes, int bits, const std::function<Element(int)>& pick) {
  Lanes result;
  std::vector<Run> runs;
  const int step = std::min(bits, 64);
  for (int lane = 0; lane < lanes; ++lane) {
    runs.clear();
    for (int to = 0; to < 64; to += step) {
      const int position = 64 * lane + to;
      const Element element = pick(position / bits);
      const int from = element.index * bits + position % bits;
      const Run run = element.vector != nullptr
                          ? Run{(*element.vector)[from / 64], from % 64, to, step}
                          : Run{R_ZERO, to, to, step};
      if (!runs.empty() && runs.back().source == run.source &&
          runs.back().from + runs.back().bits == run.from) {
        runs.back().bits += step;
      } else {
        runs.push_back(run);
      }
    }
    result[lane] = join_runs(b, runs);
  }
  return result;
}

Reg extract(Builder& b, const Lanes& vector, int bits, int index) {
  const Reg lane = vector[index * bits / 64];
  const int position = index * bits % 64;
  return position == 0 ? lane : b.deposit(b.temporary(), R_ZERO, 0, lane, position, bits);
}

}  // namespace forerun::lift
