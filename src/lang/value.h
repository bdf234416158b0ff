// Typed operations on values, including literals that take the type of what they meet.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "lang/syntax.h"

namespace plait {

[[noreturn]] inline void type_error(const std::string& message, const Span& where, const std::string& hint = "") {
  throw Error(ErrorKind::Type, message, where, hint);
}

// Exactly one of `expr`, `literal` and `build` is set.
struct Value {
  Span where;
  Expr expr;  // an i64 may be an Index, which marks it as affine
  std::optional<syntax::Literal> literal;
  std::function<Expr(Scalar)> build;  // made of literals, but not a constant: select(c, 1, 0)
  bool fractional = false;            // with nothing to meet it is an f32, not an i64
  bool needs_integers = false;        // an operation in it is not for floats

  [[nodiscard]] std::optional<Scalar> type() const;
  [[nodiscard]] Scalar settled_type() const;
  // The value as a `wanted`, which it must be able to become without a cast.
  [[nodiscard]] Expr as(Scalar wanted) const;
  [[nodiscard]] Expr settled() const { return as(settled_type()); }
  [[nodiscard]] Expr as_condition() const;
  // As its own integer type.
  [[nodiscard]] Expr as_integer(const std::string& role) const;
};

Value literal_value(const syntax::Literal& literal, const Span& where);
// Turns an Index into a plain i64, and leaves any other expression as it is.
Expr plain(const Expr& e);

Value unary_operation(const std::string& op, const Value& a, const Span& where);
// With `fuse`, a product and a sum become one fma.
Value binary_operation(const std::string& op, const Value& a, const Value& b, const Span& where, bool fuse = false);
Value conversion(Scalar to, const Value& a, const Span& where);
// The built-in functions but bitcast, casts and reductions.
Value built_in_call(const std::string& name, const std::vector<Value>& operands, const Span& where);
std::vector<std::string> built_in_functions();

}  // namespace plait
