// Instruction selection. Each operation looks at the definitions of its operands for something to absorb: a small
// constant, a comparison, a negation. What that leaves unused, share_values() removes.
#include <bit>
#include <numeric>
#include <utility>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

// Holds when the branch `code` on a and b would be taken.
struct Condition {
  Opcode code;
  Value a;
  Value b;
};

Opcode sized(Opcode single, Scalar scalar) {
  return static_cast<Opcode>(static_cast<int>(single) + (scalar == Scalar::F64 ? 1 : 0));
}

Opcode access_for(Scalar scalar, bool stores) {
  if (bank_of(scalar) == Bank::Float) return sized(stores ? Opcode::Fsw : Opcode::Flw, scalar);
  const Opcode byte = stores ? Opcode::Sb : is_signed(scalar) || bytes_of(scalar) == 8 ? Opcode::Lb : Opcode::Lbu;
  return static_cast<Opcode>(static_cast<int>(byte) + std::countr_zero(static_cast<unsigned>(bytes_of(scalar))));
}

class Selector {
 public:
  explicit Selector(Function& function)
      : function_(function), definitions_(function.definitions()), selected_(function.banks.size()) {
    std::iota(selected_.begin(), selected_.end(), 0);
  }

  void run() {
    for (Block& block : function_.blocks) {
      code_.reserve(block.code.size());
      for (const Instruction& instruction : block.code) select(instruction);
      block.code = std::exchange(code_, {});
    }
    for (Block& block : function_.blocks) {
      for (Phi& phi : block.phis) {
        for (Value& arg : phi.args) arg = selected_[arg];
      }
    }
  }

 private:
  Value emit(Bank bank, Instruction instruction) {
    instruction.result = function_.new_value(bank);
    return code_.emplace_back(instruction).result;
  }
  Value integer(Opcode code, Value a, Value b = kZero) { return emit(Bank::Integer, {.code = code, .args = {a, b}}); }
  Value immediate(Opcode code, Value a, int64_t number) {
    return emit(Bank::Integer, {.code = code, .args = {a}, .number = number});
  }
  Value real(Opcode single, Scalar scalar, Value a, Value b = kZero, Value c = kZero) {
    return emit(Bank::Float, {.code = sized(single, scalar), .args = {a, b, c}});
  }
  Value constant(int64_t number) { return number == 0 ? kZero : immediate(Opcode::Constant, kZero, number); }
  Value choose(Scalar scalar, const Condition& condition, Value then, Value otherwise) {
    return emit(bank_of(scalar),
                {.code = Opcode::Select, .args = {condition.a, condition.b, then, otherwise}, .test = condition.code});
  }

  // These take values as they were before selection.
  [[nodiscard]] bool is(Value value, Op op) const {
    return definitions_[value].code == Opcode::Compute && definitions_[value].op == op;
  }
  [[nodiscard]] std::optional<int64_t> known(Value value) const {
    return is(value, Op::Const) ? std::optional(definitions_[value].number) : std::nullopt;
  }
  [[nodiscard]] bool is_small(Value value) const { return known(value) && fits_in(*known(value), 12); }

  [[nodiscard]] Condition condition(Value value) const {
    const Instruction& made = definitions_[value];
    if (is(value, Op::Not)) {
      const Condition inner = condition(made.args[0]);
      return {opposite(inner.code), inner.a, inner.b};
    }
    const bool compares = is(value, Op::Eq) || is(value, Op::Lt) || is(value, Op::Le);
    if (!compares || is_float(made.operand)) return {Opcode::Bne, selected_[value], kZero};
    const Value a = selected_[made.args[0]];
    const Value b = selected_[made.args[1]];
    if (made.op == Op::Eq) return {Opcode::Beq, a, b};
    const Opcode below = made.operand == Scalar::U64 ? Opcode::Bltu : Opcode::Blt;
    return made.op == Op::Lt ? Condition{below, a, b} : Condition{opposite(below), b, a};
  }

  void select(const Instruction& given) {
    if (given.code == Opcode::Compute) {
      selected_[given.result] = compute(given);
      return;
    }
    Instruction made = given;
    for (Value& arg : made.args) arg = selected_[arg];
    if (given.code == Opcode::Branch) {
      const Condition taken = condition(given.args[0]);
      made = {.code = taken.code, .args = {taken.a, taken.b}};
    } else if (given.code == Opcode::Load || given.code == Opcode::Store) {
      made.code = access_for(given.scalar, given.code == Opcode::Store);
      made.number = low_part(given.number);
      const uint64_t rest = static_cast<uint64_t>(given.number) - static_cast<uint64_t>(made.number);
      if (rest != 0) made.args[0] = integer(Opcode::Add, made.args[0], constant(static_cast<int64_t>(rest)));
    }
    code_.push_back(made);
  }

  Value compute(const Instruction& given) {
    const auto arg = [&](size_t i) { return selected_[given.args[i]]; };
    switch (given.op) {
      case Op::Const: {
        if (bank_of(given.scalar) == Bank::Integer) return constant(given.number);
        const int64_t bits = given.scalar == Scalar::F32 ? wrap_integer(Scalar::I32, given.number) : given.number;
        return real(Opcode::FmvWX, given.scalar, constant(bits));
      }
      case Op::Select: return choose(given.scalar, condition(given.args[0]), arg(1), arg(2));
      case Op::Cast: return convert(given.scalar, given.operand, arg(0));
      case Op::Bitcast: {
        if (bank_of(given.scalar) == Bank::Float) return real(Opcode::FmvWX, given.scalar, arg(0));
        if (bank_of(given.operand) == Bank::Integer) return wrapped(given.scalar, arg(0));
        const Value bits = integer(sized(Opcode::FmvXW, given.operand), arg(0));
        return is_signed(given.scalar) ? bits : wrapped(given.scalar, bits);
      }
      default: return is_float(given.operand) ? float_operation(given) : integer_operation(given);
    }
  }

  // The low bits of `value`, extended as `to` asks.
  Value wrapped(Scalar to, Value value) {
    const int spare = 64 - bits_of(to);
    if (spare == 0) return value;
    if (to == Scalar::I32) return immediate(Opcode::Addiw, value, 0);
    if (to == Scalar::U8) return immediate(Opcode::Andi, value, 0xff);
    return immediate(is_signed(to) ? Opcode::Srai : Opcode::Srli, immediate(Opcode::Slli, value, spare), spare);
  }

  Value convert(Scalar to, Scalar from, Value value) {
    if (is_float(to))
      return real(is_float(from) ? Opcode::FcvtSD : from == Scalar::U64 ? Opcode::FcvtSLu : Opcode::FcvtSL, to, value);
    if (is_float(from))
      return immediate(sized(to == Scalar::U64 ? Opcode::FcvtLuS : Opcode::FcvtLS, from), value, kTowardZero);
    return lowest_of(to) <= lowest_of(from) && highest_of(to) >= highest_of(from) ? value : wrapped(to, value);
  }

  Value float_operation(const Instruction& given) {
    const Scalar scalar = given.operand;
    const Value a = selected_[given.args[0]];
    const Value b = selected_[given.args[1]];
    const Value c = selected_[given.args[2]];
    // The sign is put back for the sake of -0.
    const auto rounded = [&](Rounding rounding) {
      const Value whole = immediate(sized(Opcode::FcvtLS, scalar), a, rounding);
      return real(Opcode::FsgnjS, scalar, real(Opcode::FcvtSL, scalar, whole), a);
    };
    const auto negated = [&](size_t i) { return selected_[definitions_[given.args[i]].args[0]]; };
    switch (given.op) {
      case Op::Add: return real(Opcode::FaddS, scalar, a, b);
      case Op::Sub: return real(Opcode::FsubS, scalar, a, b);
      case Op::Mul: return real(Opcode::FmulS, scalar, a, b);
      case Op::Div: return real(Opcode::FdivS, scalar, a, b);
      case Op::Min: return real(Opcode::FminS, scalar, a, b);
      case Op::Max: return real(Opcode::FmaxS, scalar, a, b);
      case Op::Neg: return real(Opcode::FsgnjnS, scalar, a, a);
      case Op::Abs: return real(Opcode::FsgnjxS, scalar, a, a);
      case Op::Sqrt: return real(Opcode::FsqrtS, scalar, a);
      case Op::Floor: return rounded(kDownward);
      case Op::Ceil: return rounded(kUpward);
      case Op::Round: return rounded(kToNearest);
      case Op::Eq: return integer(sized(Opcode::FeqS, scalar), a, b);
      case Op::Lt: return integer(sized(Opcode::FltS, scalar), a, b);
      case Op::Le: return integer(sized(Opcode::FleS, scalar), a, b);
      case Op::Fma:
        if (is(given.args[0], Op::Neg)) return real(Opcode::FnmsubS, scalar, negated(0), b, c);
        return real(Opcode::FmaddS, scalar, a, b, c);
      default: internal_error("RISC-V has no such operation on floats");
    }
  }

  Value commutative(Opcode code, Opcode with_immediate, Value left, Value right) {
    if (is_small(left)) std::swap(left, right);
    if (!is_small(right)) return integer(code, selected_[left], selected_[right]);
    if (known(right) == 0 && code != Opcode::And) return selected_[left];
    return immediate(with_immediate, selected_[left], *known(right));
  }

  Value product(Value left, Value right) {
    if (known(left)) std::swap(left, right);
    const auto factor = static_cast<uint64_t>(known(right).value_or(0));
    if (std::has_single_bit(factor)) return immediate(Opcode::Slli, selected_[left], std::countr_zero(factor));
    if (known(right) == -1) return integer(Opcode::Sub, kZero, selected_[left]);
    return integer(Opcode::Mul, selected_[left], selected_[right]);
  }

  Value integer_operation(const Instruction& given) {
    const Value left = given.args[0];
    const Value right = given.args[1];
    const Value a = selected_[left];
    const Value b = selected_[right];
    const bool is_u64 = given.operand == Scalar::U64;
    const auto shift = [&](Opcode code, Opcode with_immediate) {
      return known(right) ? immediate(with_immediate, a, *known(right) & 63) : integer(code, a, b);
    };
    const auto less = [&](Value x, Value y) {
      return is_small(y) ? immediate(is_u64 ? Opcode::Sltiu : Opcode::Slti, selected_[x], *known(y))
                         : integer(is_u64 ? Opcode::Sltu : Opcode::Slt, selected_[x], selected_[y]);
    };
    const Condition is_less = {is_u64 ? Opcode::Bltu : Opcode::Blt, a, b};
    switch (given.op) {
      case Op::Add: return commutative(Opcode::Add, Opcode::Addi, left, right);
      case Op::Sub:
        if (is_small(right) && known(right) != -2048) return immediate(Opcode::Addi, a, -*known(right));
        return integer(Opcode::Sub, a, b);
      case Op::Neg: return integer(Opcode::Sub, kZero, a);
      case Op::Mul: return product(left, right);
      case Op::Div: return integer(Opcode::Divu, a, b);
      case Op::Mod: return integer(Opcode::Remu, a, b);
      case Op::Min: return choose(given.scalar, is_less, a, b);
      case Op::Max: return choose(given.scalar, is_less, b, a);
      case Op::And:
      case Op::BitAnd: return commutative(Opcode::And, Opcode::Andi, left, right);
      case Op::Or:
      case Op::BitOr: return commutative(Opcode::Or, Opcode::Ori, left, right);
      case Op::BitXor: return commutative(Opcode::Xor, Opcode::Xori, left, right);
      case Op::Shl: return shift(Opcode::Sll, Opcode::Slli);
      case Op::Shr: return is_u64 ? shift(Opcode::Srl, Opcode::Srli) : shift(Opcode::Sra, Opcode::Srai);
      case Op::Not: return immediate(Opcode::Xori, a, 1);
      case Op::Eq: return immediate(Opcode::Sltiu, commutative(Opcode::Xor, Opcode::Xori, left, right), 1);
      case Op::Lt: return less(left, right);
      case Op::Le: return immediate(Opcode::Xori, less(right, left), 1);
      default: internal_error("RISC-V has no such operation on integers");
    }
  }

  Function& function_;
  std::vector<Instruction> definitions_;
  std::vector<Value> selected_;
  std::vector<Instruction> code_;
};

}  // namespace

void select_instructions(Function& function) { Selector(function).run(); }

}  // namespace plait::riscv
