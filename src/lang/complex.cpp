#include "lang/complex.h"

#include <fmt/format.h>

#include <limits>

#include "ir/math.h"
#include "lang/built_ins.h"

namespace plait {
namespace {

// A part that is absent is a zero that takes part in no operation.
using Part = std::optional<Value>;
struct Parts {
  explicit Parts(const Value& value) : real(value.complex ? value.complex->real : value) {
    if (value.complex) imag = value.complex->imag;
  }
  Part real;
  Part imag;
};

class PartArithmetic {
 public:
  explicit PartArithmetic(const Span& where, bool fuse = false) : where_(where), fuse_(fuse) {}

  [[nodiscard]] Value zero() const { return literal_value(0.0, where_); }
  [[nodiscard]] Value filled(const Part& part) const { return part.value_or(zero()); }
  [[nodiscard]] Value joined(const Part& real, const Part& imag) const {
    return complex_value(real, filled(imag), where_);
  }
  [[nodiscard]] Part negated(const Part& a) const { return a ? unary_operation("-", *a, where_) : a; }

  [[nodiscard]] Part operator()(const std::string& op, const Part& a, const Part& b) const {
    if (a && b) return binary_operation(op, *a, *b, where_, fuse_);
    if (op == "*" || op == "/") return std::nullopt;
    return a ? a : op == "-" ? negated(b) : b;
  }

  // One part of a function of typed numbers, which waits for a type if they have none.
  [[nodiscard]] Value typed(const std::vector<Value>& operands, const std::function<Expr(const Exprs&)>& build) const {
    return unify(operands, where_, true, [build](Scalar, const Exprs& args) { return build(args); });
  }

 private:
  Span where_;
  bool fuse_;
};

void check_partners(const std::vector<Value>& operands, const Span& where) {
  std::optional<Scalar> seen;
  for (const Value& operand : operands) {
    const auto type = operand.type();
    if (!type) continue;
    if (part_type(*type) != Scalar::F32 && part_type(*type) != Scalar::F64) {
      type_error(fmt::format("a complex number's parts are f32 or f64, not {}", to_string(*type)),
                 operand.where.file ? operand.where : where, "cast the operand, as in f32(x)");
    }
    if (seen && part_type(*seen) != part_type(*type)) {
      type_error(fmt::format("{} and {} cannot meet without a cast", to_string(*seen), to_string(*type)), where,
                 "convert one of them, as in c128(z) or f32(x)");
    }
    seen = type;
  }
}

Expr number_like(const Expr& like, double value) { return float_constant(like.scalar(), value); }
Expr magnitude_of(const Expr& x) { return apply(Op::Abs, {x}); }

// Smith's rule, in which no square can overflow.
Exprs quotient_parts(const Exprs& x) {
  const Expr is_wide = le(magnitude_of(x[3]), magnitude_of(x[2]));
  const Expr large = select(is_wide, x[2], x[3]);
  const Expr small = select(is_wide, x[3], x[2]);
  const Expr zero = number_like(large, 0);
  const Expr ratio = select(eq(small, zero), zero, small / large);
  const Expr divisor = large + small * ratio;
  return {select(is_wide, x[0] + x[1] * ratio, x[0] * ratio + x[1]) / divisor,
          select(is_wide, x[1] - x[0] * ratio, x[1] * ratio - x[0]) / divisor};
}

Exprs root_parts(const Exprs& z) {
  const auto number = [&](double value) { return number_like(z[0], value); };
  const Expr infinity = number(std::numeric_limits<double>::infinity());
  // Scaling by an even power of two keeps the sum from overflowing, and subnormals from losing digits.
  const Expr is_large = le(number(1), max(magnitude_of(z[0]), magnitude_of(z[1])));
  const Expr scale = select(is_large, number(0.25), number(0x1p60));
  const Expr x = magnitude_of(z[0]) * scale;
  const Expr root = apply(Op::Sqrt, {(x + apply(Op::Hypot, {x, z[1] * scale})) * number(0.5)}) *
                    select(is_large, number(2), number(0x1p-30));
  const Expr is_unbounded = eq(magnitude_of(z[1]), infinity);
  const Expr large = select(is_unbounded, infinity, root);
  const Expr small = select(either(is_unbounded, eq(large, number(0))), large, magnitude_of(z[1]) / (large + large));
  const Expr is_left = lt(z[0], number(0));
  return {select(is_left, small, large), copy_sign(select(is_left, large, small), z[1])};
}

Value by_parts(const PartArithmetic& on, const std::vector<Value>& operands, Exprs (*build)(const Exprs&)) {
  return on.joined(on.typed(operands, [build](const Exprs& x) { return build(x)[0]; }),
                   on.typed(operands, [build](const Exprs& x) { return build(x)[1]; }));
}

Value exponential(const PartArithmetic& on, const Parts& z, const Span& where) {
  const Value cosine = built_in_call("cos", {*z.imag}, where);
  const Value sine = built_in_call("sin", {*z.imag}, where);
  if (!z.real) return on.joined(cosine, sine);
  const Value length = built_in_call("exp", {*z.real}, where);
  // A real argument has a real result, even an infinite one.
  const Value imag = on.typed({length, sine},
                              [](const Exprs& x) { return select(eq(x[1], number_like(x[1], 0)), x[1], x[0] * x[1]); });
  return on.joined(on("*", length, cosine), imag);
}

}  // namespace

Value complex_value(std::optional<Value> real, Value imag, const Span& where) {
  return {.where = where,
          .complex = std::make_shared<const Complex>(Complex{std::move(real), std::move(imag)}),
          .fractional = true};
}

Value complex_negation(const std::string& op, const Value& a, const Span& where) {
  if (op != "-") type_error(op + " needs integers, not complex numbers", where, "conj(z) is the conjugate");
  const PartArithmetic on(where);
  return on.joined(on.negated(a.complex->real), on.negated(a.complex->imag));
}

Value complex_operation(const std::string& op, const Value& a, const Value& b, const Span& where, bool fuse) {
  check_partners({a, b}, where);
  const PartArithmetic on(where, fuse);
  const Parts x(a);
  const Parts y(b);
  if (op == "+" || op == "-") return on.joined(on(op, x.real, y.real), on(op, x.imag, y.imag));
  if (op == "*") {
    return on.joined(on("-", on("*", x.real, y.real), on("*", x.imag, y.imag)),
                     on("+", on("*", x.real, y.imag), on("*", x.imag, y.real)));
  }
  if (op == "/" && !y.imag) return on.joined(on("/", x.real, y.real), on("/", x.imag, y.real));
  if (op == "/" && !y.real) return on.joined(on("/", x.imag, y.imag), on.negated(on("/", x.real, y.imag)));
  if (op == "/") return by_parts(on, {on.filled(x.real), on.filled(x.imag), *y.real, *y.imag}, quotient_parts);
  if (op != "==" && op != "!=")
    type_error(fmt::format("complex numbers have no {}", op), where, "use it on real(z), imag(z) or abs(z)");
  const Expr is_equal = both(binary_operation("==", on.filled(x.real), on.filled(y.real), where).expr,
                             binary_operation("==", on.filled(x.imag), on.filled(y.imag), where).expr);
  return {.where = where, .expr = op == "==" ? is_equal : negate(is_equal)};
}

Value complex_selection(const Expr& condition, const Value& then, const Value& otherwise, const Span& where) {
  check_partners({then, otherwise}, where);
  const PartArithmetic on(where);
  const Parts x(then);
  const Parts y(otherwise);
  return on.joined(selection(condition, on.filled(x.real), on.filled(y.real), where),
                   selection(condition, on.filled(x.imag), on.filled(y.imag), where));
}

Value complex_accumulated(const std::string& op, const Value& total, const Addend& addend, const Span& where) {
  if (op == "min" || op == "max")
    type_error("complex numbers have no order", addend.whole.where, "use real(z), imag(z) or abs(z)");
  check_partners({total, addend.whole}, where);
  const Scalar type = total.settled_type();
  if (addend.factors.empty())
    return value_of_parts(complex_operation(op, total, addend.whole, where, false).parts(type), where);
  Exprs sums = total.parts(type);
  const auto add = [&](Expr& sum, const Part& a, const Part& b, bool subtracts) {
    if (!a || !b) return;
    const Expr first = a->as(sum.scalar());
    sum = apply(Op::Fma, {subtracts != (op == "-") ? -first : first, b->as(sum.scalar()), sum});
  };
  const Parts x(addend.factors[0]);
  const Parts y(addend.factors[1]);
  add(sums[0], x.real, y.real, false);
  add(sums[0], x.imag, y.imag, true);
  add(sums[1], x.real, y.imag, false);
  add(sums[1], x.imag, y.real, false);
  return value_of_parts(sums, where);
}

Value complex_conversion(Scalar to, const Value& a, const Span& where) {
  const PartArithmetic on(where);
  const Parts z(a);
  return on.joined(conversion(part_type(to), on.filled(z.real), where),
                   conversion(part_type(to), on.filled(z.imag), where));
}

Value complex_call(const std::string& name, const std::vector<Value>& operands, const Span& where) {
  const PartArithmetic on(where);
  const Parts z(operands[0]);
  if (!z.imag && (name == "real" || name == "conj")) return operands[0];
  if (!z.imag && name == "imag") return conversion(operands[0].settled_type(), on.zero(), where);
  check_partners(operands, where);
  if (name == "complex") {
    if (z.imag || operands[1].complex) type_error("complex takes two real numbers", where, "write a + 1j * b");
    return on.joined(operands[0], operands[1]);
  }
  const std::vector<Value> pair = {on.filled(z.real), on.filled(z.imag)};
  if (name == "real" || name == "imag")
    return on.typed(pair, [is_real = name == "real"](const Exprs& x) { return x[is_real ? 0 : 1]; });
  if (name == "conj") return on.joined(z.real, on.negated(z.imag));
  if (name == "abs") return built_in_call("hypot", pair, where);
  if (name == "exp") return exponential(on, z, where);
  if (name == "sqrt") return by_parts(on, pair, root_parts);
  if (name == "isnan" || name == "isinf")
    return binary_operation("or", built_in_call(name, {pair[0]}, where), built_in_call(name, {pair[1]}, where), where);
  type_error(name + " does not take complex numbers", where,
             "those that do are real, imag, conj, abs, exp, sqrt, isnan, isinf and select");
}

}  // namespace plait
