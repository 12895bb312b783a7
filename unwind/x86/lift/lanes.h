// Vector operands as runs of 64-bit lanes.
#pragma once

#include <array>
#include <functional>

#include "unwind/x86/lift/builder.h"

namespace forerun::lift {

struct Lanes {
  Lanes() { registers.fill(R_ZERO); }
  Reg& operator[](int lane) { return registers[lane & 7]; }
  Reg operator[](int lane) const { return registers[lane & 7]; }

  std::array<Reg, 8> registers;
};

bool is_vector_register(const ZydisDecodedOperand& operand);
// AVX instructions zero the rest of their destination; SSE ones leave it.
inline bool is_avx(const Builder& b) {
  return b.instruction().encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY;
}
// The first of two sources. SSE uses the destination as that.
inline int first_source(const Builder& b) { return is_avx(b) ? 1 : 0; }
// The lanes of a whole register, or of a memory operand.
int lane_count(const Builder& b, int index = 0);
// The AVX-512 write mask, or R_ZERO for none.
Reg write_mask(Builder& b);

// The lanes that the interpreter keeps of a vector register; `absent` stands for the others.
Lanes lanes_of(ZydisRegister name, Reg absent);
// A general-purpose register or a narrow memory operand fills the start of lane 0.
Lanes read_lanes(Builder& b, int index);
// Both sources. An instruction whose result does not depend on equal sources gets zeros for them.
std::array<Lanes, 2> read_sources(Builder& b, bool equal_sources_cancel = false);
// Where to compute operand 0, if each lane depends only on the same lane of the sources.
Lanes result_lanes(Builder& b);
// Writes operand 0, through its mask.
void write_lanes(Builder& b, Lanes value);
void clear_lanes(Builder& b, ZydisRegister name, int first_lane);

// Computes operand 0 a lane at a time. `compute` gets the lane's number and its register.
void write_each_lane(Builder& b, const std::function<void(int lane, Reg result)>& compute);

// An element of some vector; zero if there is none.
struct Element {
  const Lanes* vector = nullptr;
  int index = 0;
};

// A vector of `lanes` lanes whose elements, `bits` wide, are chosen by `pick`.
Lanes assemble(Builder& b, int lanes, int bits, const std::function<Element(int index)>& pick);
// A register whose low bits are the element.
Reg extract(Builder& b, const Lanes& vector, int bits, int index);

}  // namespace forerun::lift
