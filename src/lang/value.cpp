#include "lang/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/index.h"
#include "lang/complex.h"

namespace plait {
namespace {

using syntax::Literal;

// Arithmetic on loop variables and sizes stays affine while it cannot overflow in any loop that could ever finish.
constexpr double kHeaviestAffineWeight = 1 << 24;
constexpr int64_t kLargestAffineConstant = int64_t{1} << 56;
// A constant of this size weighs as much as a counter, so the sum of two light values fits in 64 bits.
constexpr double kConstantPerWeight = 0x1p37;

double as_double(const Literal& literal) {
  return std::visit([](auto held) { return static_cast<double>(held); }, literal);
}

std::string literal_text(const Literal& literal) {
  return std::visit([](auto held) { return fmt::format("{}", held); }, literal);
}

bool widens(Scalar narrow, Scalar wide) {
  return narrow == wide || (is_integer(narrow) && is_integer(wide) && lowest_of(wide) <= lowest_of(narrow) &&
                            highest_of(wide) >= highest_of(narrow));
}

Expr typed_literal(const Literal& literal, Scalar wanted, const Span& where) {
  if (is_float(wanted)) return float_constant(wanted, as_double(literal));
  const double real = as_double(literal);
  const bool whole = std::holds_alternative<__int128>(literal) || (std::abs(real) < 0x1p65 && real == std::floor(real));
  const __int128 value = !whole ? 0 : std::visit([](auto held) { return static_cast<__int128>(held); }, literal);
  if (!whole || value < lowest_of(wanted) || value > highest_of(wanted)) {
    type_error(fmt::format("{} cannot hold {}", to_string(wanted), literal_text(literal)), where,
               whole ? "cast the other operand to a wider type" : "cast the other operand to a float, as in f32(x)");
  }
  const bool affine = wanted == Scalar::I64 && value < kLargestAffineConstant && value > -kLargestAffineConstant;
  return constant(affine ? Scalar::Index : wanted, static_cast<int64_t>(value));
}

double weight_of(const Expr& e) {
  if (e.is(Op::Const)) return std::abs(static_cast<double>(e->value)) / kConstantPerWeight;
  if (e.is(Op::Var)) return 1;
  double weight = e.is(Op::Sum) ? std::abs(static_cast<double>(e->value)) / kConstantPerWeight : 0;
  for (size_t i = e.is(Op::Select) ? 1 : 0; i < e->args.size(); ++i) {
    weight = e.is(Op::Sum) ? weight + (std::abs(static_cast<double>(e->numbers[i])) * weight_of(e[i]))
                           : std::max(weight, weight_of(e[i]));
  }
  return weight;
}

bool is_light(const Expr& e, double times) {
  constexpr int kTallestAffine = 12;
  if (e.is(Op::Const)) return std::abs(static_cast<double>(e->value)) * times < kLargestAffineConstant;
  return e->height <= kTallestAffine && weight_of(e) * times <= kHeaviestAffineWeight;
}

// `op` on Index operands as an Index, or nothing if that would not be affine.
Expr affine_operation(Op op, const Exprs& args) {
  const Expr& a = args[0];
  const auto n = args.back().integer();
  const bool small_shift = n && *n >= 0 && *n < 48;
  if (!std::ranges::all_of(args, [](const Expr& arg) { return is_light(arg, 1); })) return {};
  switch (op) {
    case Op::Mul:
      if (a.is(Op::Const) && !n) return affine_operation(op, {args[1], a});
      return n && is_light(a, std::abs(static_cast<double>(*n))) ? a * *n : Expr();
    case Op::Div:
    case Op::Mod: return n ? apply(op, args) : Expr();
    case Op::Shl: return small_shift ? affine_operation(Op::Mul, {a, int64_t{1} << *n}) : Expr();
    case Op::Shr: return small_shift ? a / (int64_t{1} << *n) : Expr();
    case Op::BitAnd: return n && *n >= 0 && (*n & (*n + 1)) == 0 ? a % (*n + 1) : Expr();
    case Op::BitOr:
    case Op::BitXor: return {};
    default: return apply(op, args);
  }
}

std::optional<Scalar> common_type(const std::vector<Value>& operands, const Span& where) {
  std::vector<Scalar> types;
  for (const Value& operand : operands) {
    if (const auto type = operand.type()) types.push_back(*type);
  }
  for (const Scalar wide : types) {
    if (std::ranges::all_of(types, [wide](Scalar narrow) { return widens(narrow, wide); })) return wide;
  }
  if (types.empty()) return std::nullopt;
  const Scalar other = *std::ranges::find_if(types, [&](Scalar type) { return type != types[0]; });
  type_error(fmt::format("{} and {} cannot meet without a cast", to_string(types[0]), to_string(other)), where,
             fmt::format("convert one of them, as in {}(x)", to_string(std::max(types[0], other))));
}

struct Operation {
  Op op;
  Needs needs;
};

__int128 exact_operation(Op op, __int128 a, __int128 b, const Span& where) {
  __int128 result = 0;
  bool overflow = false;
  const __int128 quotient = b == 0 || op == Op::Mul ? 0 : (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  if ((op == Op::Shl || op == Op::Shr) && b < 0) type_error("a literal is shifted by a negative count", where);
  switch (op) {
    case Op::Add: result = a + b; break;
    case Op::Sub: result = a - b; break;
    case Op::Mul:
      overflow = std::abs(static_cast<double>(a) * static_cast<double>(b)) > 0x1p125;
      result = overflow ? 0 : a * b;
      break;
    case Op::Div: result = quotient; break;
    case Op::Mod: result = b == 0 ? 0 : a - (quotient * b); break;
    case Op::BitAnd: result = a & b; break;
    case Op::BitOr: result = a | b; break;
    case Op::BitXor: result = a ^ b; break;
    case Op::Shr: result = a >> std::min<__int128>(b, 127); break;
    default: return exact_operation(Op::Mul, a, __int128{1} << std::min<__int128>(b, 126), where);
  }
  if (overflow || std::abs(static_cast<double>(result)) > 0x1p125)
    type_error("no integer type can hold this literal", where, "write it as a float");
  return result;
}

Literal literal_operation(const std::string& text, const Operation& operation, const Literal& a, const Literal& b,
                          const Span& where) {
  if (text != "/" && std::holds_alternative<__int128>(a) && std::holds_alternative<__int128>(b)) {
    return exact_operation(operation.op, std::get<__int128>(a), std::get<__int128>(b), where);
  }
  check_operand(operation.needs, Scalar::F64, text, where);
  const Expr x = float_constant(Scalar::F64, as_double(a));
  return decode_float(Scalar::F64, apply(operation.op, {x, float_constant(Scalar::F64, as_double(b))})->value);
}

Value compare(const std::string& op, const Value& a, const Value& b, const Span& where) {
  const Builder builder = [op](Scalar, const Exprs& args) {
    if (op == "==" || op == "!=") return op == "==" ? operate(Op::Eq, args) : negate(operate(Op::Eq, args));
    const Op relation = op.size() == 1 ? Op::Lt : Op::Le;
    return op[0] == '<' ? operate(relation, args) : operate(relation, {args[1], args[0]});
  };
  Value result = unify({a, b}, where, false, builder);
  if (result.expr) return result;
  const Scalar real = a.literal && b.literal ? Scalar::F64 : Scalar::F32;
  return {.where = where, .expr = result.build(result.fractional ? real : Scalar::I64)};
}

Expr fused(Op op, const Expr& a, const Expr& b) {
  if (b.is(Op::Mul)) return apply(Op::Fma, {op == Op::Sub ? -b[0] : b[0], b[1], a});
  if (a.is(Op::Mul)) return apply(Op::Fma, {a[0], a[1], op == Op::Sub ? -b : b});
  return apply(op, {a, b});
}

}  // namespace

Expr operate(Op op, Exprs args) {
  if (std::ranges::all_of(args, [](const Expr& arg) { return arg.scalar() == Scalar::Index; })) {
    if (Expr affine = affine_operation(op, args)) return affine;
  }
  for (Expr& arg : args) arg = plain(arg);
  return apply(op, std::move(args));
}

Value unify(const std::vector<Value>& operands, const Span& where, bool fractional, const Builder& builder) {
  const auto finish = [builder](const std::vector<Value>& values, Scalar type) {
    Exprs args;
    for (const Value& value : values) args.push_back(value.as(type));
    return builder(type, args);
  };
  if (const auto type = common_type(operands, where)) return {.where = where, .expr = finish(operands, *type)};
  const auto kept = std::make_shared<std::vector<Value>>(operands);
  return {.where = where,
          .build = [finish, kept](Scalar type) { return finish(*kept, type); },
          .fractional = fractional || std::ranges::any_of(operands, &Value::fractional),
          .needs_integers = std::ranges::any_of(operands, &Value::needs_integers)};
}

void check_operand(Needs needs, Scalar type, const std::string& op, const Span& where) {
  if (needs == Needs::Float && !is_float(type)) {
    type_error(fmt::format("{} needs floats, not {}", op, to_string(type)), where,
               op == "/" ? "use // to divide integers, or cast to f32" : "cast the operand, as in f32(x)");
  }
  if ((needs == Needs::Integer && !is_integer(type)) || (needs == Needs::Bits && is_float(type))) {
    type_error(fmt::format("{} needs integers, not {}", op, to_string(type)), where,
               op == "//" ? "use / to divide floats" : "cast the operand, as in i32(x)");
  }
  if (needs == Needs::Number && type == Scalar::Bool)
    type_error(op + " needs numbers, not bool", where, "cast the operand, as in i32(x)");
}

Expr plain(const Expr& e) { return e.scalar() == Scalar::Index ? cast(Scalar::I64, e) : e; }

Value literal_value(const Literal& literal, const Span& where) {
  return {.where = where, .literal = literal, .fractional = std::holds_alternative<double>(literal)};
}

Value value_of_parts(const Exprs& parts, const Span& where) {
  const Value first{.where = where, .expr = parts[0]};
  return parts.size() == 1 ? first : complex_value(first, {.where = where, .expr = parts[1]}, where);
}

std::optional<Scalar> Value::type() const {
  if (complex) {
    const auto part = complex->real && complex->real->expr ? complex->real->type() : complex->imag.type();
    return part ? std::optional(complex_type(*part)) : part;
  }
  if (!expr) return std::nullopt;
  return expr.scalar() == Scalar::Index ? Scalar::I64 : expr.scalar();
}

Scalar Value::settled_type() const {
  return type().value_or(complex ? Scalar::C64 : fractional ? Scalar::F32 : Scalar::I64);
}

Exprs Value::parts(Scalar wanted) const {
  if (!is_complex(wanted)) return {as(wanted)};
  const Scalar part = part_type(wanted);
  if (type() && part_type(*type()) != part) {
    type_error(fmt::format("this has type {}, where {} is needed", to_string(*type()), to_string(wanted)), where,
               fmt::format("convert it with {}(...)", to_string(wanted)));
  }
  const Expr zero = constant(part, 0);
  if (!complex) return {as(part), zero};
  return {complex->real ? complex->real->as(part) : zero, complex->imag.as(part)};
}

Expr Value::as(Scalar wanted) const {
  if (complex) type_error("this is complex, where a real number is needed", where, "take real(z), imag(z) or abs(z)");
  if (literal) return typed_literal(*literal, wanted, where);
  if (build) return build(wanted);
  if (!widens(settled_type(), wanted)) {
    type_error(fmt::format("this has type {}, where {} is needed", to_string(expr.scalar()), to_string(wanted)), where,
               fmt::format("convert it with {}(...)", to_string(wanted)));
  }
  return settled_type() == wanted ? expr : cast(wanted, expr);
}

Expr Value::as_condition() const {
  if (type() != Scalar::Bool) {
    type_error(fmt::format("a condition must be a bool, not {}", to_string(settled_type())), where,
               "compare it, as in x != 0");
  }
  return expr;
}

Expr Value::as_integer(const std::string& role) const {
  if (literal && as_double(*literal) == std::floor(as_double(*literal))) return as(Scalar::I64);
  if (!is_integer(settled_type())) {
    type_error(fmt::format("{} must be an integer, not {}", role, to_string(settled_type())), where,
               "use // to divide, or cast with i64(x)");
  }
  return settled();
}

Value unary_operation(const std::string& op, const Value& a, const Span& where) {
  if (op == "not") return {.where = where, .expr = negate(a.as_condition())};
  if (op == "j") return complex_value(std::nullopt, a, where);
  if (a.complex) return complex_negation(op, a, where);
  if (a.literal && std::holds_alternative<__int128>(*a.literal)) {
    const __int128 value = std::get<__int128>(*a.literal);
    return literal_value(op == "-" ? -value : ~value, where);
  }
  if (a.literal && op == "-") return literal_value(-as_double(*a.literal), where);
  return unify({a}, where, false, [op, where](Scalar type, const Exprs& args) {
    check_operand(op == "-" ? Needs::Number : Needs::Bits, type, op, where);
    if (op == "-") return operate(Op::Neg, args);
    return type == Scalar::Bool ? negate(args[0]) : operate(Op::BitXor, {args[0], constant(type, -1)});
  });
}

Value binary_operation(const std::string& op, const Value& a, const Value& b, const Span& where, bool fuse) {
  static const std::map<std::string, Operation> kOperators = {
      {"+", {Op::Add, Needs::Number}},   {"-", {Op::Sub, Needs::Number}},   {"*", {Op::Mul, Needs::Number}},
      {"/", {Op::Div, Needs::Float}},    {"//", {Op::Div, Needs::Integer}}, {"%", {Op::Mod, Needs::Integer}},
      {"&", {Op::BitAnd, Needs::Bits}},  {"|", {Op::BitOr, Needs::Bits}},   {"^", {Op::BitXor, Needs::Bits}},
      {"<<", {Op::Shl, Needs::Integer}}, {">>", {Op::Shr, Needs::Integer}}};
  if (op == "and" || op == "or") {
    return {.where = where, .expr = apply(op == "and" ? Op::And : Op::Or, {a.as_condition(), b.as_condition()})};
  }
  if (a.complex || b.complex) return complex_operation(op, a, b, where, fuse);
  if (!kOperators.contains(op)) return compare(op, a, b, where);
  const Operation operation = kOperators.at(op);
  if (a.literal && b.literal)
    return literal_value(literal_operation(op, operation, *a.literal, *b.literal, where), where);
  const bool shifts = operation.op == Op::Shl || operation.op == Op::Shr;
  const Expr count = shifts ? b.as_integer("a shift's count") : Expr();
  const auto build = [=](Scalar type, const Exprs& args) {
    check_operand(operation.needs, type, op, where);
    if (fuse && is_float(type) && (operation.op == Op::Add || operation.op == Op::Sub))
      return fused(operation.op, args[0], args[1]);
    return operate(operation.op, {args[0], shifts ? count : args[1]});
  };
  Value result = unify(shifts ? std::vector{a} : std::vector{a, b}, where, op == "/", build);
  result.needs_integers = !result.expr && (result.needs_integers || operation.needs >= Needs::Integer);
  return result;
}

Value conversion(Scalar to, const Value& a, const Span& where) {
  if (is_complex(to)) return complex_conversion(to, a, where);
  if (a.complex) type_error("a complex number cannot be cast to a real one", where, "take real(z), imag(z) or abs(z)");
  if (!a.expr && is_float(to) && !a.needs_integers) return {.where = where, .expr = a.as(to)};
  if (a.literal && std::holds_alternative<double>(*a.literal))
    return {.where = where, .expr = cast(to, a.as(Scalar::F64))};
  if (a.literal) {
    const __int128 value = std::get<__int128>(*a.literal);
    if (to == Scalar::Bool) return {.where = where, .expr = boolean(value != 0)};
    const int64_t bits = wrap_integer(to, static_cast<int64_t>(value));
    return {.where = where, .expr = to == Scalar::I64 ? typed_literal(__int128{bits}, to, where) : constant(to, bits)};
  }
  return {.where = where, .expr = a.settled_type() == to ? a.settled() : cast(to, a.settled())};
}

Value selection(const Expr& condition, const Value& then, const Value& otherwise, const Span& where) {
  if (then.complex || otherwise.complex) return complex_selection(condition, then, otherwise, where);
  return unify({then, otherwise}, where, false, [condition](Scalar, const Exprs& args) {
    const bool affine = args[0].scalar() == args[1].scalar() && is_affine(condition);
    return affine ? select(condition, args[0], args[1]) : select(condition, plain(args[0]), plain(args[1]));
  });
}

Value accumulated(const std::string& op, const Value& total, const Addend& addend, const Span& where) {
  if (total.complex) return complex_accumulated(op, total, addend, where);
  const Scalar scalar = total.settled_type();
  const Value term{.where = where, .expr = plain(addend.whole.as(scalar))};
  if (op == "min" || op == "max")
    return {.where = where, .expr = apply(op == "min" ? Op::Min : Op::Max, {plain(total.expr), term.expr})};
  if (addend.factors.empty() || !is_float(scalar) || addend.whole.literal)
    return binary_operation(op, total, term, where);
  const Expr first = addend.factors[0].as(scalar);
  return {.where = where,
          .expr = apply(Op::Fma, {op == "-" ? -first : first, addend.factors[1].as(scalar), total.expr})};
}

}  // namespace plait
