// The transcendental functions, defined by exact operations so that every target gives the same bits.
#pragma once

#include <span>
#include <string_view>

#include "ir/expr.h"

namespace plait {

inline bool is_transcendental(Op op) { return op >= Op::Exp && op <= Op::Pow; }

struct MathFunction {
  Op op;
  std::string_view name;
  Expr (*of_one)(const Expr&) = nullptr;
  Expr (*of_two)(const Expr&, const Expr&) = nullptr;

  [[nodiscard]] size_t operands() const { return of_one != nullptr ? 1 : 2; }
};
// In the order of their Ops.
std::span<const MathFunction> math_functions();
const MathFunction& math_function(Op op);

// The definition of `op` on scalar float operands of one type. It has no branch, load or table.
Expr define_transcendental(Op op, const Exprs& args);

// PopCount or LeadingZeros by shifts and masks, for a target that may have no instruction for it.
Expr define_bit_count(Op op, const Expr& x);

// These are exact, and work on any float.
Expr copy_sign(const Expr& magnitude, const Expr& sign);
Expr truncated(const Expr& x);
// C's fmod. `mark` makes the names of its loop unique.
Expr float_remainder(const Expr& x, const Expr& y, const std::string& mark);

}  // namespace plait
