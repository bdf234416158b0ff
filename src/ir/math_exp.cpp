// The exponential and hyperbolic functions, from x = n * ln 2 + r with |r| <= ln 2 / 2.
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
// The same, for the error of exp(r) - 1
constexpr std::array kExpm32 = {0.49999997, 0.16666542, 0.041667525, 0.00836668, 0.0013862433};
constexpr std::array kExpm64 = {0.5000000000000006,    0.166666666666666,      0.04166666666657381,
                                0.0083333333333835,    0.0013888888932305293,  0.00019841269731653684,
                                2.480150453376314e-05, 2.7557396576458956e-06, 2.7626294119862927e-07,
                                2.5057163509011717e-08};
// 2^r = 1 + r * P(r), for |r| <= 1/2
constexpr std::array kExpTwo32 = {0.6931472, 0.24022645, 0.055503592, 0.009618841, 0.0013391137, 0.00015238006};
constexpr std::array kExpTwo64 = {0.6931471805599453,     0.24022650695910133,    0.05550410866482226,
                                  0.009618129107593498,   0.0013333558146380658,  0.00015403530457765014,
                                  1.5252733805508415e-05, 1.3215435001110848e-06, 1.0178086773687693e-07,
                                  7.073826046303358e-09,  4.449955477539561e-10};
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

ReducedExponent with_factors(const Rounded& n, const Expr& r) {
  const Format f(r);
  const Expr half = mask(shift_left(n.word, f.fraction_bits() - 1), ~f.fraction_mask());
  const Expr rest = shift_left(n.word, f.fraction_bits()) - half;
  return {n.value, r, f.from_bits(half), f.from_bits(rest)};
}

ReducedExponent reduce(const Expr& unbounded) {
  const Format f(unbounded);
  const Expr x = f.is_single() ? clamp(unbounded, -105, 89) : clamp(unbounded, -746, 710);
  const Rounded n = round_product(x, log2e, 2 * f.bias());
  return with_factors(n, fma(n.value, f(-ln2), x));
}

// exp(x) = scale * (1 + excess) * 2^spare. The spare doublings keep `scale` finite up to where the result overflows.
struct Scaled {
  Expr scale;
  Expr excess;
};

Expr excess_of(const Expr& n, const Expr& rough) {
  const Format f(n);
  const Expr r = fma(n, f(-kLn2Rest32, -kLn2Rest64), rough);
  return fma(r * r, polynomial(r, f.pick(kExpm32, kExpm64)), r);
}

Scaled scaled_exp(const Expr& x, int spare) {
  const Format f(x);
  const Rounded n = round_product(x, log2e, f.bias() - spare);
  return {f.from_bits(shift_left(n.word, f.fraction_bits())), excess_of(n.value, fma(n.value, f(-ln2), x))};
}

Scaled quarter_exp_of_size(const Expr& x) {
  return scaled_exp(at_most(abs(x), Format(x).is_single() ? 89.5 : 710.6), 2);
}

// Scaling would lose the sign of a zero and the last bits of a subnormal.
Expr unless_tiny(const Expr& x, const Expr& usual) { return select(lt(abs(x), Format(x)(0x1p-60)), x, usual); }

}  // namespace

Expr exp(const Expr& x) {
  const Format f(x);
  const ReducedExponent parts = reduce(x);
  const Expr r = fma(parts.n, f(f.is_single() ? -kLn2Rest32 : -kLn2Rest64), parts.r);
  const Expr slope = f.is_single() ? polynomial(r, kExp32) : fma(polynomial(r, kExp64), r, f(1));
  return fma(r * parts.first_factor, slope, parts.first_factor) * parts.second_factor;
}

Expr exp2(const Expr& unbounded) {
  const Format f(unbounded);
  const Expr x = f.is_single() ? clamp(unbounded, -151, 129) : clamp(unbounded, -1076, 1025);
  const Rounded n = round_product(x, 1, 2 * f.bias());
  const auto [whole, r, first, second] = with_factors(n, x - n.value);
  return fma(r * first, polynomial(r, f.pick(kExpTwo32, kExpTwo64)), first) * second;
}

Expr expm1(const Expr& x) {
  const Format f(x);
  const auto [half, excess] = scaled_exp(clamp(x, -40, f.is_single() ? 89 : 710), 1);
  return unless_tiny(x, fma(excess, half, half - f(0.5)) * f(2));
}

// exp(-|x|) cannot overflow, and keeps its digits where the result is tiny.
Expr sigmoid(const Expr& x) {
  const Format f(x);
  const auto [n, r, first, second] = reduce(-abs(x));
  const Expr small = fma(excess_of(n, r), first, first) * second;
  return select(lt(x, f(0)), small, f(1)) / (f(1) + small);
}

// 2 sinh(a) = m + m / (m + 1) with m = exp(a) - 1.
Expr sinh(const Expr& x) {
  const Format f(x);
  const auto [quarter, excess] = quarter_exp_of_size(x);
  const Expr m = fma(excess, quarter, quarter - f(0.25));
  return unless_tiny(x, f.flip_sign(fma(m, f(2), m / (m + f(0.25)) * f(0.5)), f.bits(x)));
}

Expr cosh(const Expr& x) {
  const Format f(x);
  const auto [quarter, excess] = quarter_exp_of_size(x);
  const Expr grown = fma(excess, quarter, quarter);
  return at_least(fma(grown, f(2), f(0.125) / grown), 1);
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
