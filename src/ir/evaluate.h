// What each arithmetic operation does to constants.
#pragma once

#include <cstdint>
#include <span>

#include "ir/expr.h"

namespace plait {

// Whether evaluate() knows `op`. The transcendental functions are defined by ir/math.h instead.
bool can_evaluate(Op op);

// One lane of `op`, on and to values as support/scalar.h encodes them. `operand` is the first operand's type.
int64_t evaluate(Op op, Scalar result, Scalar operand, std::span<const int64_t> values);

// Division and remainder that round down, and give 0 for a zero divisor.
int64_t floor_div(int64_t a, int64_t b);
int64_t floor_mod(int64_t a, int64_t b);
inline int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }

}  // namespace plait
