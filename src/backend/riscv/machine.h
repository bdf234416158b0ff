// The machine: a subset of RV64IMFD, as docs/riscv.md defines it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "ir/expr.h"

namespace plait::riscv {

enum class Opcode : uint8_t {
  // clang-format off
  Lui, Auipc, Jal, Jalr,
  Beq, Bne, Blt, Bge, Bltu, Bgeu,
  Lb, Lh, Lw, Ld, Lbu, Lhu, Lwu, Flw, Fld,
  Sb, Sh, Sw, Sd, Fsw, Fsd,
  Addi, Slti, Sltiu, Xori, Ori, Andi, Slli, Srli, Srai, Addiw,
  Add, Sub, Sll, Slt, Sltu, Xor, Srl, Sra, Or, And, Mul, Divu, Remu,
  // Each operation on f32 is followed by its twin on f64.
  FaddS, FaddD, FsubS, FsubD, FmulS, FmulD, FdivS, FdivD, FsqrtS, FsqrtD, FmaddS, FmaddD, FnmsubS, FnmsubD,
  FsgnjS, FsgnjD, FsgnjnS, FsgnjnD, FsgnjxS, FsgnjxD, FminS, FminD, FmaxS, FmaxD,
  FeqS, FeqD, FltS, FltD, FleS, FleD,
  FcvtLS, FcvtLD, FcvtLuS, FcvtLuD, FcvtSL, FcvtDL, FcvtSLu, FcvtDLu, FcvtSD, FcvtDS,
  FmvXW, FmvXD, FmvWX, FmvDX,
  // clang-format on
  // The rest have no encoding. These are gone after selection:
  Compute,  // `op` on operands of type `operand`; for Op::Const, `number`
  Load,     // a `scalar` at args[0] + number
  Store,    // args[1] to the same place
  Branch,   // to the first successor if args[0], else to the second
  // And these last until the frame is laid out, or the code is:
  Constant,      // number
  DataAddress,   // of byte `number` of the read-only data
  FrameAddress,  // of the frame's object `number`
  Select,        // args[2] if the branch `test` on args[0] and args[1] would be taken, else args[3]
  Move,          // between registers of either bank and spill slots
  Malloc,
  Free,
  Jump,
  Return,
};

constexpr bool is_branch(Opcode code) { return code >= Opcode::Beq && code <= Opcode::Bgeu; }
constexpr bool is_load(Opcode code) { return (code >= Opcode::Lb && code <= Opcode::Fld) || code == Opcode::Load; }
constexpr bool is_store(Opcode code) { return (code >= Opcode::Sb && code <= Opcode::Fsd) || code == Opcode::Store; }
constexpr bool is_call(Opcode code) { return code == Opcode::Malloc || code == Opcode::Free; }
// These need no operands, so they can be made again wherever they are wanted.
constexpr bool is_constant(Opcode code) { return code >= Opcode::Constant && code <= Opcode::FrameAddress; }
// The branch that is taken when this one is not.
constexpr Opcode opposite(Opcode branch) { return static_cast<Opcode>(static_cast<int>(branch) ^ 1); }
static_assert(opposite(Opcode::Beq) == Opcode::Bne);

// The `number` of a conversion to an integer.
enum Rounding : uint8_t { kToNearest, kTowardZero, kDownward, kUpward };

// Before allocation, a value in SSA form. After it, a place: x0 to x31, then f0 to f31, then the spill slots.
// Both use 0 for the register that reads as zero, which also stands for no operand and for no result.
using Value = int32_t;
constexpr Value kZero = 0;
constexpr Value kRa = 1;  // saved on entry, and then free to break a cycle of copies
constexpr Value kSp = 2;
constexpr Value kA0 = 10;
constexpr Value kT6 = 31;  // kept for distant addresses
constexpr Value kF0 = 32;
constexpr Value kFa0 = kF0 + 10;
constexpr Value kFt11 = kF0 + 31;  // kept for copies from slot to slot
constexpr Value kFirstSlot = 64;

enum class Bank : uint8_t { Integer, Float, Slot };
constexpr Bank bank_of(Value place) { return static_cast<Bank>(place < kFirstSlot ? place / kF0 : 2); }
constexpr Bank bank_of(Scalar s) { return s == Scalar::F32 || s == Scalar::F64 ? Bank::Float : Bank::Integer; }

// The registers that the allocator may use, in the order in which it prefers them. A `limit` of 0 means all.
std::span<const Value> allocatable(Bank bank, int64_t limit);
// Whether a function must leave this register as it found it.
bool is_callee_saved(Value place);
std::string place_name(Value place);

struct Instruction {
  Opcode code = Opcode::Addi;
  Value result = kZero;
  std::array<Value, 4> args{};  // rs1, rs2 and rs3
  int64_t number = 0;
  int32_t buffer = 0;  // what a load or store touches; two buffers never overlap where one is written
  Opcode test = Opcode::Bne;
  Op op = Op::Const;
  Scalar scalar = Scalar::I64;
  Scalar operand = Scalar::I64;

  bool operator==(const Instruction&) const = default;
};

constexpr bool fits_in(int64_t number, int bits) {
  return number >= -(int64_t{1} << (bits - 1)) && number < int64_t{1} << (bits - 1);
}
// The low twelve bits, as an immediate reads them.
constexpr int64_t low_part(int64_t number) { return ((number & 0xfff) ^ 0x800) - 0x800; }
// What lui or auipc must supply for an immediate to add the rest.
constexpr int64_t high_part(int64_t number) { return ((number - low_part(number)) >> 12) & 0xfffff; }

// The bytes that a load or store moves.
int width_of(Opcode access);
std::string_view mnemonic(Opcode code);

// Throws an internal error if an operand does not fit its field.
uint32_t encode(const Instruction& instruction);
// Nothing for a word outside the subset.
std::optional<Instruction> decode(uint32_t word);
// A real instruction in the assembler's syntax. `target` stands for where a branch or jump leads.
std::string assembly(const Instruction& instruction, const std::function<std::string(Value)>& name,
                     const std::string& target);
std::string disassemble(uint32_t word, int64_t address);

}  // namespace plait::riscv
