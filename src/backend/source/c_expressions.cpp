#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "backend/source/c_writer.h"

namespace plait {
namespace {

// A longer expression gets a name, which also keeps nesting within what C compilers take.
constexpr size_t kLongestOperand = 100;

std::string without_parentheses(const std::string& text) {
  if (!text.starts_with('(')) return text;
  size_t close = 0;
  for (int open = 1; open > 0;) {
    const char c = text[++close];
    open += static_cast<int>(c == '(') - static_cast<int>(c == ')');
  }
  return close + 1 == text.size() ? text.substr(1, close - 1) : text;
}

// The float that `e` is the negative of, if any.
Expr negated_in(const Expr& e) {
  if (e.scalar() != Scalar::F32 && e.scalar() != Scalar::F64) return {};
  const Expr minus_one = constant(e.scalar(), encode_float(e.scalar(), -1), e.lanes());
  if (e.is(Op::Neg) || ((e.is(Op::Mul) || e.is(Op::Div)) && e[1] == minus_one)) return e[0];
  return e.is(Op::Mul) && e[0] == minus_one ? e[1] : Expr();
}

}  // namespace

void CWriter::count_uses(const Exprs& roots) {
  uses_.clear();
  temporaries_.clear();
  const std::function<void(const Expr&)> count = [&](const Expr& e) {
    if (!e || ++uses_[e] > 1) return;
    for (const Expr& arg : e->args) count(arg);
  };
  for (const Expr& root : roots) count(root);
}

std::string CWriter::value(const Expr& e) {
  if (e.is(Op::Var)) return scope_.names.at(e->name);
  if (e.is(Op::Const)) return operations_.constant(ValueType::of(e), e->value);
  if (const auto known = temporaries_.find(e); known != temporaries_.end()) return known->second;
  return uses_[e] > 1 ? named(e) : compute(e);
}

std::string CWriter::bare(const Expr& e) { return without_parentheses(value(e)); }

std::string CWriter::named(const Expr& e) {
  if (e.is(Op::Var) || temporaries_.contains(e)) return value(e);
  const std::string text = without_parentheses(e.is(Op::Const) ? value(e) : compute(e));
  const std::string name = declare(fmt::format("t{}#", ++serial_));
  line(fmt::format("const {} {} = {};", operations_.type(ValueType::of(e)), name, text));
  return temporaries_[e] = name;
}

std::string CWriter::compute(const Expr& e) {
  switch (e->op) {
    case Op::Sum: return sum(e);
    case Op::Load:
    case Op::Gather: return load(e);
    case Op::Shuffle: return shuffle(e);
    case Op::Field: return field(e);
    default: break;
  }
  if (e.is(Op::Cast) && ValueType::of(e).tag() == ValueType::of(e[0]).tag()) return value(e[0]);
  if (e.is(Op::Not) && e[0].is(Op::Eq) && e.lanes() == 1) {
    const std::string left = value(e[0][0]);
    return fmt::format("({} != {})", left, value(e[0][1]));
  }
  // GCC makes one instruction of a negated vector fma, which gives the other zero where the terms cancel.
  if (const Expr x = negated_in(e); x && e.lanes() > 1 &&
                                    (!x.is(Op::Load) || nest_.buffers.at(x->name).is_mutable() ||
                                     nest_.buffers.at(x->name).kind == BufferKind::Let)) {
    const Scalar bits = e.scalar() == Scalar::F32 ? Scalar::I32 : Scalar::I64;
    const Expr sign = plait::constant(bits, e.scalar() == Scalar::F32 ? INT32_MIN : INT64_MIN, e.lanes());
    return compute(bitcast(e.scalar(), apply(Op::BitXor, {bitcast(bits, x), sign})));
  }
  Operands operands;
  for (const Expr& arg : e->args) {
    Operand& made = operands.emplace_back(operand(arg));
    if (made.text.size() <= kLongestOperand) continue;
    const std::string name = declare(fmt::format("t{}#", ++serial_));
    line(fmt::format("const {} {} = {};", operations_.type(made.type), name, without_parentheses(made.text)));
    made.text = name;
  }
  if (e.scalar() == Scalar::Index && (e.is(Op::Div) || e.is(Op::Mod))) {
    if (const int64_t n = e[1].integer().value_or(0); n > 0 && std::has_single_bit(static_cast<uint64_t>(n))) {
      return e.is(Op::Mod) ? fmt::format("({} & {})", operands[0].text, n - 1)
                           : fmt::format("({} >> {})", operands[0].text, std::countr_zero(static_cast<uint64_t>(n)));
    }
  }
  return operations_.apply(e->op, ValueType::of(e), operands);
}

std::string CWriter::sum(const Expr& e) {
  std::string text;
  const auto add = [&](int64_t factor, const std::string& term) {
    const uint64_t size = factor < 0 ? -static_cast<uint64_t>(factor) : factor;
    text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
    text += term.empty() ? std::to_string(size) : size == 1 ? term : fmt::format("{} * {}", size, term);
  };
  for (const bool positive : {true, false}) {
    for (size_t i = 0; i < e->args.size(); ++i) {
      if ((e->numbers[i] > 0) == positive) add(e->numbers[i], value(e[i]));
    }
  }
  if (e->value != 0) add(e->value, "");
  return "(" + text + ")";
}

CellAccess CWriter::access(const std::string& buffer, const Expr& index, const Expr& offsets, const Expr& predicate) {
  CellAccess result{.address = fmt::format("&{}[{}]", scope_.names.at(buffer), bare(index))};
  if (offsets) result.offsets = {operand(offsets)};
  if (!is_true(predicate)) result.predicate = {operand(predicate)};
  return result;
}

std::string CWriter::load(const Expr& e) {
  const CellAccess cells = access(e->name, e[0], e.is(Op::Gather) ? e[1] : Expr(), e->args.back());
  if (e.lanes() > 1) return operations_.load(ValueType::of(e), cells);
  std::string cell = cells.address.substr(1);
  if (e.scalar() == Scalar::Bool) cell = "(" + cell + " != 0)";
  return cells.predicate.empty() ? cell : fmt::format("({} ? {} : 0)", cells.predicate[0].text, cell);
}

std::string CWriter::shuffle(const Expr& e) {
  const bool is_bool = e.scalar() == Scalar::Bool;
  std::vector<std::string> lanes;
  for (const Expr& arg : e->args) {
    if (arg.lanes() == 1) {
      lanes.push_back((is_bool ? "-" : "") + value(arg));
      continue;
    }
    const std::string source = named(arg);
    for (int lane = 0; lane < arg.lanes(); ++lane) lanes.push_back(fmt::format("{}[{}]", source, lane));
  }
  std::vector<std::string> picked;
  for (const int64_t lane : e->numbers) picked.push_back(lanes[lane]);
  if (e.lanes() == 1) return is_bool ? "(" + picked[0] + " != 0)" : picked[0];
  return fmt::format("(({}){{{}}})", operations_.type(ValueType::of(e)), fmt::join(picked, ", "));
}

std::string CWriter::field(const Expr& e) {
  const std::string& array = descriptors_.at(e->name);
  switch (static_cast<ArrayField>(e->value)) {
    case ArrayField::Present: return fmt::format("({} != 0)", array);
    case ArrayField::Address: return fmt::format("((int64_t)((uintptr_t){0}->data + {0}->byte_offset))", array);
    case ArrayField::Device: return array + "->device_type";
    case ArrayField::Rank: return array + "->rank";
    case ArrayField::Type:
      return fmt::format("({0}->type_code | {0}->type_bits << 8 | (int64_t){0}->type_lanes << 16)", array);
    case ArrayField::HasShape: return fmt::format("({}->shape != 0)", array);
    case ArrayField::HasStrides: return fmt::format("({}->strides != 0)", array);
    case ArrayField::Extent: return fmt::format("{}->shape[{}]", array, e->numbers[0]);
    case ArrayField::Stride: return fmt::format("({0}->strides ? {0}->strides[{1}] : 0)", array, e->numbers[0]);
  }
  internal_error("an unknown field of an array");
}

}  // namespace plait
