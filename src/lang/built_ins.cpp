#include "lang/built_ins.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>

#include "ir/math.h"
#include "lang/complex.h"

namespace plait {
namespace {

struct BuiltIn {
  Needs needs;
  size_t operands;  // 0 for two or more
  std::function<Expr(const Exprs& args, const std::string& mark)> build;
  bool is_test = false;
};

BuiltIn by_operation(Op op, Needs needs, size_t operands) {
  return {needs, operands, [op, operands](const Exprs& args, const std::string&) {
            if (operands > 0) return operate(op, args);
            Expr result = args[0];
            for (const Expr& next : std::span(args).subspan(1)) result = operate(op, {result, next});
            return result;
          }};
}

template <typename Build>
BuiltIn of_one(Needs needs, Build build, bool is_test = false) {
  return {needs, 1, [build](const Exprs& args, const std::string&) { return build(args[0]); }, is_test};
}

BuiltIn rounding(Op op) {
  return of_one(Needs::Number, [op](const Expr& x) { return is_float(x.scalar()) ? apply(op, {x}) : x; });
}

Expr trailing_zeros(const Expr& x) {
  const Expr below = apply(Op::BitAnd, {x - constant(x.scalar(), 1), apply(Op::BitXor, {x, constant(x.scalar(), -1)})});
  return apply(Op::PopCount, {below});
}

Expr is_infinite(const Expr& x) {
  return eq(apply(Op::Abs, {x}), float_constant(x.scalar(), std::numeric_limits<double>::infinity()));
}

const std::map<std::string, BuiltIn>& built_ins() {
  static const auto kAll = [] {
    std::map<std::string, BuiltIn> all = {
        {"abs", by_operation(Op::Abs, Needs::Number, 1)},
        {"floor", rounding(Op::Floor)},
        {"ceil", rounding(Op::Ceil)},
        {"round", rounding(Op::Round)},
        {"trunc", of_one(Needs::Number, [](const Expr& x) { return is_float(x.scalar()) ? truncated(x) : x; })},
        {"sqrt", by_operation(Op::Sqrt, Needs::Float, 1)},
        {"fma", by_operation(Op::Fma, Needs::Float, 3)},
        {"min", by_operation(Op::Min, Needs::Anything, 0)},
        {"max", by_operation(Op::Max, Needs::Anything, 0)},
        {"clamp",
         {Needs::Anything, 3,
          [](const Exprs& x, const std::string&) { return operate(Op::Min, {operate(Op::Max, {x[0], x[1]}), x[2]}); }}},
        {"copysign", {Needs::Float, 2, [](const Exprs& x, const std::string&) { return copy_sign(x[0], x[1]); }}},
        {"fmod",
         {Needs::Float, 2, [](const Exprs& x, const std::string& mark) { return float_remainder(x[0], x[1], mark); }}},
        {"isnan", of_one(
                      Needs::Float, [](const Expr& x) { return negate(eq(x, x)); }, true)},
        {"isinf", of_one(Needs::Float, is_infinite, true)},
        {"popcount", of_one(Needs::Integer, [](const Expr& x) { return apply(Op::PopCount, {plain(x)}); })},
        {"clz", of_one(Needs::Integer, [](const Expr& x) { return apply(Op::LeadingZeros, {plain(x)}); })},
        {"ctz", of_one(Needs::Integer, [](const Expr& x) { return trailing_zeros(plain(x)); })},
        // These are built elsewhere.
        {"select", {Needs::Anything, 3}},
        {"complex", {Needs::Float, 2}},
        {"real", {Needs::Float, 1}},
        {"imag", {Needs::Float, 1}},
        {"conj", {Needs::Float, 1}}};
    for (const MathFunction& each : math_functions())
      all.emplace(each.name, by_operation(each.op, Needs::Float, each.operands()));
    return all;
  }();
  return kAll;
}

}  // namespace

std::vector<std::string> built_in_functions() {
  std::vector<std::string> names;
  for (const auto& [name, function] : built_ins()) names.push_back(name);
  return names;
}

Value built_in_call(const std::string& name, const std::vector<Value>& operands, const Span& where,
                    const std::string& mark) {
  const BuiltIn& function = built_ins().at(name);
  if (function.operands == 0 ? operands.size() < 2 : operands.size() != function.operands) {
    type_error(function.operands == 0 ? name + " takes two or more operands, or a term and ranges"
                                      : fmt::format("{} takes {} operand{}, not {}", name, function.operands,
                                                    function.operands == 1 ? "" : "s", operands.size()),
               where);
  }
  if (name == "select") return selection(operands[0].as_condition(), operands[1], operands[2], where);
  if (!function.build || std::ranges::any_of(operands, [](const Value& each) { return each.complex != nullptr; }))
    return complex_call(name, operands, where);
  Value result = unify(operands, where, function.needs == Needs::Float, [=](Scalar type, const Exprs& args) {
    check_operand(function.needs, type, name, where);
    return function.build(args, mark);
  });
  if (!result.expr && function.is_test) return {.where = where, .expr = result.build(Scalar::F64)};
  result.needs_integers = !result.expr && (result.needs_integers || function.needs == Needs::Integer);
  return result;
}

Value saturated(Scalar to, const Value& a, const Span& where) {
  if (!is_integer(to))
    type_error(fmt::format("saturate gives an integer, not {}", to_string(to)), where, "write clamp(x, lo, hi)");
  if (a.literal && std::holds_alternative<__int128>(*a.literal)) {
    const __int128 nearest = std::clamp(std::get<__int128>(*a.literal), lowest_of(to), highest_of(to));
    return conversion(to, literal_value(nearest, where), where);
  }
  const Scalar from = a.settled_type();
  if (!is_integer(from)) return conversion(to, a, where);
  Expr value = plain(a.settled());
  if (lowest_of(from) < lowest_of(to)) value = max(value, constant(from, static_cast<int64_t>(lowest_of(to))));
  if (highest_of(from) > highest_of(to)) value = min(value, constant(from, static_cast<int64_t>(highest_of(to))));
  return {.where = where, .expr = cast(to, value)};
}

}  // namespace plait
