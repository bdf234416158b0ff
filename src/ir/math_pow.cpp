// pow, as exp(y * log |x|) in extra precision, with C's special cases.
#include "ir/math_parts.h"

namespace plait::math {
namespace {

Expr is_whole(const Expr& y) { return eq(apply(Op::Round, {y}), y); }

Expr power_of_magnitude(const Expr& a, const Expr& y) {
  if (!Format(a).is_single()) return wide_exp(wide_product(wide_log(a), y));
  return cast(Scalar::F32, short_exp(cast(Scalar::F64, y) * short_log(cast(Scalar::F64, a))));
}

}  // namespace

Expr pow(const Expr& x, const Expr& y) {
  const Format f(x);
  const Expr magnitude = power_of_magnitude(abs(x), y);
  const Expr is_odd = both(is_whole(y), negate(is_whole(y * f(0.5))));
  const Expr with_sign = select(is_odd, f.flip_sign(magnitude, f.bits(x)), magnitude);
  const Expr is_complex = all_of({lt(x, f(0)), lt(f(-kInfinity), x), negate(is_whole(y))});
  // Here the product of y and the logarithm may be NaN.
  const Expr is_one = any_of({eq(y, f(0)), eq(x, f(1)), both(eq(x, f(-1)), eq(abs(y), f(kInfinity)))});
  return select(is_one, f(1), select(is_complex, f(kNan), with_sign));
}

}  // namespace plait::math
