// cbrt, rsqrt and hypot.
#include <array>

#include "ir/math_parts.h"

namespace plait::math {
namespace {

// (1 - e)^(-1/3) = 1 + e * P(e), by Taylor
constexpr std::array kInverseCbrt = {1.0 / 3, 2.0 / 9, 14.0 / 81};

// a^(-1/3) to 4%, from a third of the leading bits: they are nearly its logarithm.
Expr rough_inverse_cbrt(const Expr& a) {
  const Format f(a);
  const int dropped = f.is_single() ? 8 : 40;
  const double ones = std::ldexp(1, f.fraction_bits() - dropped);
  const Expr leading =
      f.from_bits(apply(Op::BitOr, {shift_right(f.bits(a), dropped), f.bits(f(0x1p23, 0x1p52))})) - f(0x1p23, 0x1p52);
  const auto offset = static_cast<int>(ones * (f.bias() - 0.0497) * 4 / 3);
  return f.from_bits(shift_left(f.bits(fma(leading, f(-1.0 / 3), f(0x1p23 + offset, 0x1p52 + offset))), dropped));
}

}  // namespace

Expr cbrt(const Expr& x) {
  const Format f(x);
  const Expr is_small = lt(abs(x), f(0x1p-90, 0x1p-900));
  const Expr a = select(is_small, abs(x) * f(0x1p60, 0x1p180), abs(x));
  Expr inverse = rough_inverse_cbrt(a);
  for (size_t terms = 3; terms >= (f.is_single() ? 3 : 2); --terms) {
    const Expr error = fma(-a * inverse, inverse * inverse, f(1));
    inverse = fma(inverse * error, polynomial(error, std::span(kInverseCbrt).first(terms)), inverse);
  }
  const Expr square = inverse * inverse;
  const Expr near = a * square;
  const Expr root = fma(fma(-near * near, near, a), square * f(1.0 / 3), near);
  const Expr size = select(is_small, root * f(0x1p-20, 0x1p-60), root);
  return select(both(lt(f(0), a), lt(a, f(kInfinity))), f.flip_sign(size, f.bits(x)), x);
}

Expr rsqrt(const Expr& x) { return Format(x)(1) / sqrt(x); }

Expr hypot(const Expr& x, const Expr& y) {
  const Format f(x);
  const Expr is_swapped = lt(abs(x), abs(y));
  const Expr larger = select(is_swapped, abs(y), abs(x));
  const Expr scale = select(lt(f(0x1p60, 0x1p500), larger), f(0x1p-70, 0x1p-600),
                            select(lt(larger, f(0x1p-45, 0x1p-450)), f(0x1p90, 0x1p700), f(1)));
  const Expr a = larger * scale;
  const Expr b = select(is_swapped, x, y) * scale;
  const Expr undone = f.from_bits(f.bits(f(1)) + f.bits(f(1)) - f.bits(scale));
  return select(either(eq(abs(x), f(kInfinity)), eq(abs(y), f(kInfinity))), f(kInfinity),
                sqrt(fma(a, a, b * b)) * undone);
}

}  // namespace plait::math
