// exp and tanh, from x = n * ln 2 + r with |r| <= ln 2 / 2.
#include <array>
#include <numbers>

#include "ir/math_parts.h"

namespace plait::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// What ln 2 loses when it is rounded.
constexpr double kLn2Rest32 = -0x1.05c61p-29;
constexpr double kLn2Rest64 = 0x1.abc9e3b39803fp-56;

// exp(r) = 1 + r * P(r)
constexpr std::array kExp32 = {0.9999997, 0.4999915, 0.16667652, 0.041897837, 0.008289304};
constexpr std::array kShortExp = {1.0000000002087852,    0.5000000077196319,   0.16666665162804148,
                                  0.04166627238477255,   0.008333569003149367, 0.001394590968182698,
                                  0.00019767653501260012};
// exp(r) = 1 + r + r^2 * P(r)
constexpr std::array kExp64 = {0.5000000000000011,     0.1666666666666644,     0.04166666666652714,
                               0.008333333333477607,   0.0013888888944281193,  0.00019841269541154494,
                               2.4801492519857416e-05, 2.7557556726577097e-06, 2.763043092218134e-07,
                               2.5009148908375887e-08};
// (exp(2r) - 1) / 2 = r + r^2 * P(r), for |r| <= ln 2 / 4
constexpr std::array kTanh32 = {0.99999994, 0.6666618, 0.3333399, 0.13386229, 0.044370763};
constexpr std::array kTanh64 = {
    1.000000000000001,    0.666666666666665,     0.33333333333259424,  0.13333333333388156,    0.04444444458277863,
    0.012698412650293613, 0.0031745926101198908, 0.000705468564294692, 0.00014144615298847745, 2.566852048693903e-05};

struct ReducedExponent {
  Expr n;
  Expr r;  // exact, but taken with a rounded ln 2
  // 2^n as two factors, since n may lie outside the exponent's range. The last product overflows or underflows.
  Expr first_factor;
  Expr second_factor;
};

ReducedExponent reduce(const Expr& unbounded) {
  const Format f(unbounded);
  const Expr x = f.is_single() ? clamp(unbounded, -105, 89) : clamp(unbounded, -746, 710);
  const Rounded n = round_product(x, log2e, 2 * f.bias());
  const Expr half = mask(shift_left(n.word, f.fraction_bits() - 1), ~f.fraction_mask());
  const Expr rest = shift_left(n.word, f.fraction_bits()) - half;
  return {n.value, fma(n.value, f(-ln2), x), f.from_bits(half), f.from_bits(rest)};
}

}  // namespace

Expr exp(const Expr& x) {
  const Format f(x);
  const ReducedExponent parts = reduce(x);
  const Expr r = fma(parts.n, f(f.is_single() ? -kLn2Rest32 : -kLn2Rest64), parts.r);
  const Expr slope = f.is_single() ? polynomial(r, kExp32) : fma(polynomial(r, kExp64), r, f(1));
  return fma(r * parts.first_factor, slope, parts.first_factor) * parts.second_factor;
}

Expr short_exp(const Expr& unbounded) {
  const Format f(unbounded);
  const Expr x = clamp(unbounded, -105, 89);
  const Rounded n = round_product(x, log2e, f.bias());
  const Expr r = fma(n.value, f(-ln2), x);
  const Expr scale = f.from_bits(shift_left(n.word, f.fraction_bits()));
  return fma(r * scale, polynomial(r, kShortExp), scale);
}

Expr wide_exp(const Wide& x) {
  const Format f(x.high);
  const ReducedExponent parts = reduce(x.high);
  // Beyond the clamp, the low part may be huge or NaN.
  const Expr low = fma(parts.n, f(-kLn2Rest64), select(lt(abs(x.high), f(746)), x.low, f(0)));
  const Wide r = wide_sum(parts.r, low);
  const Wide linear = wide_sum(f(1), r.high);
  const Expr rest = fma(r.high * r.high, polynomial(r.high, kExp64), linear.low + r.low);
  return (linear.high + rest) * parts.first_factor * parts.second_factor;
}

// tanh(a) = h / (h + 1) with h = (exp(2a) - 1) / 2, which keeps its digits near 0 and saturates to exactly 1.
Expr tanh(const Expr& x) {
  const Format f(x);
  const Expr a = at_most(abs(x), f.is_single() ? 10 : 20);
  const Rounded n = round_product(a, 2 * log2e, f.bias());
  // One step is enough: the quotient damps the error in ln 2 faster than n magnifies it.
  const Expr r = fma(n.value, f(-ln2 / 2), a);
  const Expr scale = f.from_bits(shift_left(n.word, f.fraction_bits()));
  const Expr reduced = fma(r * r, f.is_single() ? polynomial(r, kTanh32) : polynomial(r, kTanh64), r);
  const Expr h = fma(reduced, scale, fma(scale, f(0.5), f(-0.5)));
  return f.flip_sign(h / (h + f(1)), f.bits(x));
}

}  // namespace plait::math
