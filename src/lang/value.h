// Typed operations on values, including literals that take the type of what they meet.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "lang/syntax.h"

namespace plait {

[[noreturn]] inline void type_error(const std::string& message, const Span& where, const std::string& hint = "") {
  throw Error(ErrorKind::Type, message, where, hint);
}

struct Complex;

// Exactly one of `expr`, `literal`, `build` and `complex` is set.
struct Value {
  Span where;
  Expr expr;  // an i64 may be an Index, which marks it as affine
  std::optional<syntax::Literal> literal;
  std::function<Expr(Scalar)> build;  // made of literals, but not a constant: select(c, 1, 0)
  std::shared_ptr<const Complex> complex;
  bool fractional = false;      // with nothing to meet it is an f32, not an i64
  bool needs_integers = false;  // an operation in it is not for floats

  [[nodiscard]] std::optional<Scalar> type() const;
  [[nodiscard]] Scalar settled_type() const;
  // The value as a `wanted`, which it must be able to become without a cast.
  [[nodiscard]] Expr as(Scalar wanted) const;
  // The same for a type that may be complex: one expression, or two.
  [[nodiscard]] Exprs parts(Scalar wanted) const;
  [[nodiscard]] Expr settled() const { return as(settled_type()); }
  [[nodiscard]] Expr as_condition() const;
  // As its own integer type.
  [[nodiscard]] Expr as_integer(const std::string& role) const;
};

struct Complex {
  std::optional<Value> real;  // an imaginary number has none, so no infinity is ever multiplied by its zero
  Value imag;
};

Value value_of_parts(const Exprs& parts, const Span& where);
Value literal_value(const syntax::Literal& literal, const Span& where);
// Turns an Index into a plain i64, and leaves any other expression as it is.
Expr plain(const Expr& e);

Value unary_operation(const std::string& op, const Value& a, const Span& where);
// With `fuse`, a product and a sum become one fma.
Value binary_operation(const std::string& op, const Value& a, const Value& b, const Span& where, bool fuse = false);
Value conversion(Scalar to, const Value& a, const Span& where);
Value selection(const Expr& condition, const Value& then, const Value& otherwise, const Span& where);

// What a total takes in. A term that is written as a product keeps its factors, for the one fused case of the language.
struct Addend {
  Value whole;
  std::vector<Value> factors;
};
// `total op addend`, in the total's type. `op` may also be min or max.
Value accumulated(const std::string& op, const Value& total, const Addend& addend, const Span& where);

// What the files that define operations share.

enum class Needs : uint8_t { Anything, Number, Float, Integer, Bits };
void check_operand(Needs needs, Scalar type, const std::string& op, const Span& where);
// `op`, which keeps an Index where the result is affine.
Expr operate(Op op, Exprs args);
// Brings `operands` to one type, now if any of them has a type, or else when the result meets one.
using Builder = std::function<Expr(Scalar, const Exprs&)>;
Value unify(const std::vector<Value>& operands, const Span& where, bool fractional, const Builder& builder);

}  // namespace plait
