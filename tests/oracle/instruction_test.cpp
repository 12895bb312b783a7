// Runs every form of every instruction on the real CPU and in the interpreter, on seeded random
// operands. Whatever the interpreter claims to know must be right, also when some inputs are hidden
// from it; and of a form that it lifts exactly, it must know everything that is defined.

#include <Zydis/Zydis.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <random>

#include "tests/oracle/instruction_forms.h"
#include "tests/oracle/tracee.h"
#include "tests/support/host_machine.h"
#include "unwind/x86/lift/lanes.h"
#include "unwind/x86/lifter.h"

namespace forerun::testing {
namespace {

// Low enough for 32-bit addressing.
constexpr uint64_t kCode = 0x20000000, kPage = 4096, kData = kCode + kPage, kDataBytes = 2048;
constexpr uint64_t kFsBase = 0x1000;
constexpr uint32_t kFile = 1;

class Operands {
 public:
  uint64_t below(uint64_t limit) { return random_() % limit; }
  void choose_style() { style_ = below(8); }

  uint64_t word() {
    if (style_ == 0) return std::bit_cast<uint64_t>(real());
    if (style_ == 1) return uint64_t{single()} << 32 | single();
    if (style_ == 2) return below(3) == 0 ? random_() & 0x8101008001000180 : previous_;
    constexpr uint64_t kSpecial[] = {
        0, 1, ~0ULL, 0x7ff0000000000000, 0x7ff8000000000000, 0x7f800000, 0xffc00000};
    switch (below(6)) {
      case 0:
        return previous_ = kSpecial[below(std::size(kSpecial))];
      case 1:
        return previous_ = below(70);
      case 2:
        return previous_ = (1ULL << ((8 << below(4)) - 1)) - below(2);
      case 3:
        return previous_ = (random_() >> below(64)) * (below(2) == 0 ? 1 : ~0ULL);
      default:
        return previous_ = random_();
    }
  }

  uint64_t hidden_bits() {
    return below(3) == 0   ? random_() & random_() & (0xffffULL << below(64))
           : below(8) == 0 ? ~0ULL
                           : 0;
  }

 private:
  // Halves and near neighbours provoke ties and cancellation.
  double real() {
    const double size =
        below(3) == 0 ? static_cast<double>(below(12) + 1) / 2
                      : std::ldexp(1 + std::ldexp(static_cast<double>(random_() >> below(64)), -64),
                                   static_cast<int>(below(30)) - 12);
    return below(8) == 0 ? -size : size;
  }
  uint32_t single() { return std::bit_cast<uint32_t>(static_cast<float>(real())); }

  std::mt19937_64 random_{7};
  uint64_t style_ = 0;
  uint64_t previous_ = 0;
};

enum class Outcome : uint8_t { kDidNotRun, kPartlyKnown, kWhollyKnown };

class InstructionBench {
 public:
  InstructionBench() {
    target_.regions = {{kCode, kData, kCode, kFile, ACCESS_READ | ACCESS_EXECUTE},
                       {kData, kData + kDataBytes, 0, NO_FILE, ACCESS_READ | ACCESS_WRITE}};
    target_.read = [this](void* bytes, size_t size, uint64_t address) {
      return std::memcpy(bytes, &before_[address - kCode], size) != nullptr;
    };
  }

  static Fidelity fidelity_of(const Encoding& encoding) {
    std::vector<uop> uops;
    return lift_instruction({{kCode}, {}, encoding.bytes}, {kCode}, uops).fidelity;
  }

  Outcome compare(Encoding encoding, bool hides_inputs) {
    randomise(encoding);
    randomise_float_mode(hides_inputs);
    std::ranges::copy(encoding.bytes, code_);
    before_.assign(code_, data_ + kDataBytes);
    const trace_end end = interpret(hides_inputs);
    tracee_.set_thread(thread_);
    tracee_.set_vectors(vectors_);
    const int signal = tracee_.step(encoding.instruction.meta.category == ZYDIS_CATEGORY_STRINGOP);
    if (signal == SIGTRAP && !hides_inputs && (end == TRACE_RUNNING || end == TRACE_UNSUPPORTED))
      expect("the count of its accesses", !accesses_memory(encoding) || has_counted_access());
    const bool divides = encoding.instruction.mnemonic == ZYDIS_MNEMONIC_DIV ||
                         encoding.instruction.mnemonic == ZYDIS_MNEMONIC_IDIV;
    if (divides && !hides_inputs && signal != SIGILL && encoding.instruction.raw.modrm.mod == 3)
      expect("whether it faults", (signal == SIGFPE) == (end == TRACE_FAULT));
    // A gather may trap halfway.
    if (signal != SIGTRAP || end != TRACE_RUNNING || tracee_.thread().ip == kCode)
      return Outcome::kDidNotRun;

    is_whole_ = true;
    expect("the next instruction", next_ip_ == tracee_.thread().ip);
    compare_registers(encoding.instruction);
    compare_memory();
    return is_whole_ ? Outcome::kWhollyKnown : Outcome::kPartlyKnown;
  }

  std::string take_mismatch() { return std::exchange(mismatch_, ""); }

 private:
  void randomise(Encoding& encoding) {
    operands_.choose_style();
    thread_ = {.ip = kCode,
               .rflags = 0x202 | (operands_.below(4096) & 0x8d5),
               .fs_base = kFsBase,
               .mxcsr = MXCSR_DEFAULT};
    for (u64& value : thread_.registers) value = operands_.word();
    for (auto& vector : vectors_.vectors)
      std::ranges::generate(vector, [&] { return operands_.word(); });
    std::ranges::generate(vectors_.masks, [&] { return operands_.word(); });
    std::ranges::generate(std::span(reinterpret_cast<uint64_t*>(data_), kDataBytes / 8),
                          [&] { return operands_.word(); });

    thread_.registers[R_SP] = kData + kDataBytes - 256;
    const auto category = encoding.instruction.meta.category;
    if (category == ZYDIS_CATEGORY_STRINGOP)
      thread_.registers[R_CX] = operands_.below(operands_.below(4) == 0 ? 100 : 5);
    if (category == ZYDIS_CATEGORY_BINARY && operands_.below(2) == 0)
      thread_.registers[R_DX] = -operands_.below(2);
    for (const ZydisDecodedOperand& operand :
         std::span(encoding.operands, encoding.instruction.operand_count)) {
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_MEM)
        aim_at_data(encoding, operand.mem);
    }
  }

  // thread_.mxcsr keeps the default, like a copy that was saved before the mode changed.
  void randomise_float_mode(bool is_mode_changed) {
    constexpr int kRoundingShift = 13;
    constexpr uint64_t kFlushToZeroBits = 0x8040;
    thread_.had_other_float_mode = is_mode_changed && operands_.below(2) == 0;
    vectors_.mxcsr = MXCSR_DEFAULT;
    if (thread_.had_other_float_mode) vectors_.mxcsr |= operands_.below(4) << kRoundingShift;
    if (is_mode_changed && operands_.below(2) == 0) vectors_.mxcsr |= kFlushToZeroBits;
  }

  static bool accesses_memory(const Encoding& encoding) {
    const auto category = encoding.instruction.meta.category;
    // A string instruction may repeat zero times.
    if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_PREFETCH ||
        category == ZYDIS_CATEGORY_STRINGOP)
      return false;
    return std::ranges::any_of(std::span(encoding.operands, encoding.instruction.operand_count),
                               [](const ZydisDecodedOperand& operand) {
                                 return operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                        operand.mem.type == ZYDIS_MEMOP_TYPE_MEM &&
                                        operand.actions != 0;
                               });
  }

  bool has_counted_access() {
    const shadow_memory& memory = host_.state().memory;
    return memory.noted.line_count > 0 || memory.noted.has_unknown_address ||
           std::ranges::any_of(memory.accesses, [](u64 counts) { return counts != 0; });
  }

  void aim_at_data(Encoding& encoding, const ZydisDecodedOperandMem& memory) {
    const auto number = [](ZydisRegister name) {
      return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
             ZYDIS_REGISTER_RAX;
    };
    uint64_t rest =
        kData + 256 + (operands_.below(2) == 0 ? operands_.below(512) : 64 * operands_.below(8));
    if (memory.segment == ZYDIS_REGISTER_FS) rest -= kFsBase;
    const bool has_base = memory.base != ZYDIS_REGISTER_NONE && memory.base != ZYDIS_REGISTER_RIP &&
                          memory.base != ZYDIS_REGISTER_EIP;
    if (memory.index != ZYDIS_REGISTER_NONE)
      rest -= (thread_.registers[number(memory.index)] = operands_.below(64)) * memory.scale;
    if (has_base) {
      thread_.registers[number(memory.base)] = rest - memory.disp.value;
      return;
    }
    if (memory.base != ZYDIS_REGISTER_NONE) rest -= kCode + encoding.bytes.size();
    std::memcpy(&encoding.bytes[encoding.instruction.raw.disp.offset], &rest,
                encoding.instruction.raw.disp.size / 8);
  }

  // The registers that the interpreter keeps, each with its place in a VectorState or thread_state.
  static void for_each_register(const thread_state& thread, const VectorState& state,
                                const auto& visit) {
    for (int index = 0; index < 16; ++index) visit(index, thread.registers[index]);
    const bool has_avx512 = __builtin_cpu_supports("avx512bw");
    for (int index = 0; index < 8 && has_avx512; ++index) visit(R_MASK + index, state.masks[index]);
    for (int index = 0; index < (has_avx512 ? 32 : 16); ++index) {
      const lift::Lanes lanes =
          lift::lanes_of(static_cast<ZydisRegister>(ZYDIS_REGISTER_XMM0 + index), R_DISCARD);
      for (int lane = 0; lane < 8 && lanes[lane] != R_DISCARD; ++lane)
        visit(lanes[lane], state.vectors[index][lane]);
    }
  }

  trace_end interpret(bool hides_inputs) {
    std::vector<uop> uops{{}};
    next_ip_ = kCode + lift_instruction({{kCode}, {}, {code_, kPage}}, {kCode}, uops).length;
    // One more micro-op stands for a direct jump's target.
    const auto count = static_cast<s32>(uops.size());
    uop landing{};
    for (uop& op : uops) {
      if (op.code == UOP_GOTO) ++op.imm;
      if (op.code == UOP_JUMP) landing.offset = std::exchange(op.imm, count);
    }
    uops.push_back(landing);
    std::ranges::copy(uops, host_.tables().uops);

    host_.start_trace(thread_);
    machine& state = host_.state();
    std::ranges::fill(state.memory.accesses, 0);
    reset_noted_accesses(&state.memory.noted);
    const auto hide = [&](uint64_t bits) {
      const uint64_t hidden =
          hides_inputs && !thread_.had_other_float_mode ? operands_.hidden_bits() : 0;
      return make_value(bits ^ (hidden & operands_.word()), hidden);
    };
    for_each_register(thread_, vectors_,
                      [&](int index, uint64_t bits) { state.registers[index] = hide(bits); });
    state.flags = hide(state.flags.bits);
    state.flags = make_value(state.flags.bits & FLAGS_ALL, state.flags.unknown & FLAGS_ALL);

    for (state.next_uop = 1; std::cmp_less(state.next_uop, count);) {
      const uop& op = uops[state.next_uop];
      if (op.code == UOP_JUMP_INDIRECT) {
        const value base = state.registers[op.a], offset = operand_b(&state, &op);
        next_ip_ = base.bits + offset.bits;
        return base.unknown | offset.unknown ? TRACE_UNKNOWN_TARGET : TRACE_RUNNING;
      }
      if (const trace_end end = host_.run_uop()) return end;
    }
    if (host_.header().branch_count > 0) next_ip_ = kCode + landing.offset;
    return TRACE_RUNNING;
  }

  void expect(const std::string& what, bool holds) {
    if (!holds && mismatch_.empty())
      mismatch_ = fmt::format("{} is wrong for `{}`", what, disassemble({code_, kPage}, {kCode}));
  }

  void expect_value(const char* kind, uint64_t index, value claimed, uint64_t actual,
                    uint64_t may_be_unknown = 0) {
    is_whole_ &= (claimed.unknown & ~may_be_unknown) == 0;
    if (((claimed.bits ^ actual) & ~claimed.unknown) != 0) {
      expect(fmt::format("{} {} ({:#x} with {:#x} unknown, not {:#x})", kind, index, claimed.bits,
                         claimed.unknown, actual),
             false);
    }
  }

  void compare_registers(const ZydisDecodedInstruction& instruction) {
    const machine& state = host_.state();
    for_each_register(tracee_.thread(), tracee_.vectors(), [&](int index, uint64_t bits) {
      expect_value("register", index, state.registers[index], bits);
    });
    uint64_t undefined =
        instruction.cpu_flags != nullptr ? flags_from_rflags(instruction.cpu_flags->undefined) : 0;
    // Defined only for some counts, so that not every encoding has a trial in which they are.
    const auto category = instruction.meta.category;
    if (category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE)
      undefined |= FLAG_OVERFLOW | FLAG_CARRY;
    expect_value("flags", 0,
                 make_value(state.flags.bits & FLAGS_ALL, state.flags.unknown & FLAGS_ALL),
                 flags_from_rflags(tracee_.thread().rflags), undefined);
  }

  void compare_memory() {
    shadow_memory& memory = host_.state().memory;
    for (uint64_t offset = 0; offset < kDataBytes; offset += 8) {
      value word{};
      load(&memory, kData + offset, 0, &word);
      expect_value("memory", offset, word, *reinterpret_cast<const uint64_t*>(data_ + offset));
    }
  }

  // Shared with the child, which is forked after this.
  uint8_t* code_ = static_cast<uint8_t*>(
      mmap(reinterpret_cast<void*>(kCode), 2 * kPage, PROT_READ | PROT_WRITE | PROT_EXEC,
           MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
  uint8_t* data_ = code_ + kPage;
  Tracee tracee_{[] { raise(SIGSTOP); }};
  std::vector<uint8_t> before_;  // The memory as the interpreter sees it.
  HostTarget target_;
  HostMachine host_{target_};
  Operands operands_;
  thread_state thread_{};
  VectorState vectors_;
  uint64_t next_ip_ = 0;
  bool is_whole_ = true;
  std::string mismatch_;
};

TEST(Interpreter, AgreesWithTheCpuOnEveryInstructionForm) {
  const auto forms = discover_instruction_forms();
  InstructionBench bench;
  size_t exact_forms = 0, other_forms = 0, trials = 0;
  for (const auto& [form, encodings] : forms) {
    std::map<Outcome, int> exact_outcomes;
    bool ran = false;
    for (const Encoding& encoding : encodings) {
      const Fidelity fidelity = InstructionBench::fidelity_of(encoding);
      if (fidelity == Fidelity::kStops) continue;
      const bool is_scalar = encoding.instruction.avx.vector_length <= 128 &&
                             encoding.instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX;
      for (int trial = 0; trial < (fidelity != Fidelity::kExact ? 1
                                   : is_scalar                  ? 24
                                                                : 6);
           ++trial) {
        const bool hides_inputs = trial % 3 == 2;
        const Outcome outcome = bench.compare(encoding, hides_inputs);
        if (outcome == Outcome::kDidNotRun) continue;
        ran = true;
        ++trials;
        if (fidelity == Fidelity::kExact && !hides_inputs && is_scalar) ++exact_outcomes[outcome];
      }
    }
    EXPECT_EQ(bench.take_mismatch(), "") << form;
    EXPECT_TRUE(exact_outcomes[Outcome::kPartlyKnown] < 32 ||
                exact_outcomes[Outcome::kWhollyKnown] > 0)
        << form << " is never wholly known";
    if (ran)
      ++(InstructionBench::fidelity_of(encodings.front()) == Fidelity::kExact ? exact_forms
                                                                              : other_forms);
  }
  fmt::print("{} trials of {} exact forms and {} with unknown outputs\n", trials, exact_forms,
             other_forms);
  EXPECT_GT(exact_forms, 1500U);
}

}  // namespace
}  // namespace forerun::testing
