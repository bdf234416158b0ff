// What each instruction does to its operands. Both emulators use these.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "backend/riscv/memory.h"

namespace plait::riscv {

// An f32 sits in its register under 32 ones; anything else there reads as a NaN.
constexpr uint64_t kBox = 0xffffffff00000000;

template <typename Real>
Real real_in(uint64_t bits) {
  if constexpr (sizeof(Real) == 8) return std::bit_cast<double>(bits);
  return bits >= kBox ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::numeric_limits<float>::quiet_NaN();
}

inline uint64_t exact_bits(float x) { return kBox | std::bit_cast<uint32_t>(x); }
inline uint64_t exact_bits(double x) { return std::bit_cast<uint64_t>(x); }

// Arithmetic gives only the one NaN.
template <typename Real>
uint64_t result_bits(Real x) {
  return exact_bits(std::isnan(x) ? std::numeric_limits<Real>::quiet_NaN() : x);
}

// Saturates, and a NaN counts as too large.
template <typename Integer>
uint64_t to_integer(double x, int64_t rounding) {
  using Limits = std::numeric_limits<Integer>;
  const double whole = rounding == kToNearest    ? std::nearbyint(x)
                       : rounding == kTowardZero ? std::trunc(x)
                       : rounding == kDownward   ? std::floor(x)
                                                 : std::ceil(x);
  if (!(whole < static_cast<double>(Limits::max()))) return Limits::max();
  return whole < static_cast<double>(Limits::min()) ? Limits::min() : static_cast<Integer>(whole);
}

// `single` is the f32 twin of the instruction.
template <typename Real>
uint64_t execute_float(Opcode single, uint64_t a, uint64_t b, uint64_t c, int64_t number) {
  constexpr bool kIsDouble = sizeof(Real) == 8;
  const Real x = real_in<Real>(a);
  const Real y = real_in<Real>(b);
  const auto extreme = [&](bool smallest) {
    if (std::isnan(x) || std::isnan(y)) return result_bits(std::isnan(x) ? y : x);
    return result_bits((x < y || (x == y && std::signbit(x))) == smallest ? x : y);
  };
  switch (single) {
    case Opcode::FaddS: return result_bits(x + y);
    case Opcode::FsubS: return result_bits(x - y);
    case Opcode::FmulS: return result_bits(x * y);
    case Opcode::FdivS: return result_bits(x / y);
    case Opcode::FsqrtS: return result_bits(std::sqrt(x));
    case Opcode::FmaddS: return result_bits(std::fma(x, y, real_in<Real>(c)));
    case Opcode::FnmsubS: return result_bits(std::fma(-x, y, real_in<Real>(c)));
    case Opcode::FsgnjS: return exact_bits(std::copysign(x, y));
    case Opcode::FsgnjnS: return exact_bits(std::copysign(x, -y));
    case Opcode::FsgnjxS: return exact_bits(std::signbit(y) ? -x : x);
    case Opcode::FminS: return extreme(true);
    case Opcode::FmaxS: return extreme(false);
    case Opcode::FeqS: return x == y ? 1 : 0;
    case Opcode::FltS: return x < y ? 1 : 0;
    case Opcode::FleS: return x <= y ? 1 : 0;
    case Opcode::FcvtLS: return to_integer<int64_t>(x, number);
    case Opcode::FcvtLuS: return to_integer<uint64_t>(x, number);
    case Opcode::FcvtSL: return exact_bits(static_cast<Real>(static_cast<int64_t>(a)));
    case Opcode::FcvtSLu: return exact_bits(static_cast<Real>(a));
    case Opcode::FcvtSD: return result_bits(static_cast<Real>(kIsDouble ? real_in<float>(a) : real_in<double>(a)));
    case Opcode::FmvXW: return kIsDouble ? a : static_cast<uint64_t>(static_cast<int32_t>(a));
    case Opcode::FmvWX: return kIsDouble ? a : kBox | a;
    default: trap("an instruction that it cannot run");
  }
}

inline bool is_taken(Opcode branch, uint64_t a, uint64_t b) {
  switch (branch) {
    case Opcode::Beq: return a == b;
    case Opcode::Bne: return a != b;
    case Opcode::Blt: return static_cast<int64_t>(a) < static_cast<int64_t>(b);
    case Opcode::Bge: return static_cast<int64_t>(a) >= static_cast<int64_t>(b);
    case Opcode::Bltu: return a < b;
    default: return a >= b;
  }
}

// Runs any real instruction that does not involve the program counter, and returns its result. `recent` is the range
// that it last touched, which spares most searches.
[[gnu::always_inline]] inline uint64_t execute(const Instruction& instruction, const uint64_t* registers,
                                               const AddressSpace& memory, AddressSpace::Range& recent) {
  const uint64_t a = registers[instruction.args[0]];
  const uint64_t b = registers[instruction.args[1]];
  const auto n = static_cast<uint64_t>(instruction.number);
  const auto cell = [&](size_t bytes, bool writes) {
    if (!recent.holds(a + n, bytes)) recent = memory.find(a + n, bytes, writes);
    return reinterpret_cast<void*>(a + n);
  };
  const auto load = [&](auto value) {
    std::memcpy(&value, cell(sizeof value, false), sizeof value);
    return static_cast<uint64_t>(value);
  };
  const auto store = [&](size_t bytes) {
    std::memcpy(cell(bytes, true), &b, bytes);
    return uint64_t{0};
  };
  switch (instruction.code) {
    case Opcode::Lui: return static_cast<int32_t>(n << 12);
    case Opcode::Lb: return load(int8_t{});
    case Opcode::Lh: return load(int16_t{});
    case Opcode::Lw: return load(int32_t{});
    case Opcode::Lbu: return load(uint8_t{});
    case Opcode::Lhu: return load(uint16_t{});
    case Opcode::Lwu: return load(uint32_t{});
    case Opcode::Flw: return kBox | load(uint32_t{});
    case Opcode::Ld:
    case Opcode::Fld: return load(uint64_t{});
    case Opcode::Sb: return store(1);
    case Opcode::Sh: return store(2);
    case Opcode::Sw:
    case Opcode::Fsw: return store(4);
    case Opcode::Sd:
    case Opcode::Fsd: return store(8);
    case Opcode::Addi: return a + n;
    case Opcode::Slti: return is_taken(Opcode::Blt, a, n) ? 1 : 0;
    case Opcode::Sltiu: return a < n ? 1 : 0;
    case Opcode::Xori: return a ^ n;
    case Opcode::Ori: return a | n;
    case Opcode::Andi: return a & n;
    case Opcode::Slli: return a << n;
    case Opcode::Srli: return a >> n;
    case Opcode::Srai: return static_cast<int64_t>(a) >> n;
    case Opcode::Addiw: return static_cast<int32_t>(a + n);
    case Opcode::Add: return a + b;
    case Opcode::Sub: return a - b;
    case Opcode::Sll: return a << (b & 63);
    case Opcode::Slt: return is_taken(Opcode::Blt, a, b) ? 1 : 0;
    case Opcode::Sltu: return a < b ? 1 : 0;
    case Opcode::Xor: return a ^ b;
    case Opcode::Srl: return a >> (b & 63);
    case Opcode::Sra: return static_cast<int64_t>(a) >> (b & 63);
    case Opcode::Or: return a | b;
    case Opcode::And: return a & b;
    case Opcode::Mul: return a * b;
    case Opcode::Divu: return b == 0 ? ~uint64_t{0} : a / b;
    case Opcode::Remu: return b == 0 ? a : a % b;
    default: break;
  }
  const int is_double = (static_cast<int>(instruction.code) - static_cast<int>(Opcode::FaddS)) & 1;
  const auto single = static_cast<Opcode>(static_cast<int>(instruction.code) - is_double);
  const uint64_t c = registers[instruction.args[2]];
  return is_double != 0 ? execute_float<double>(single, a, b, c, instruction.number)
                        : execute_float<float>(single, a, b, c, instruction.number);
}

}  // namespace plait::riscv
