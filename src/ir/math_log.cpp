// The logarithms and the inverse hyperbolic functions, from x = 2^n * (1 + t) with 1 + t between sqrt(1/2) and sqrt(2).
#include <array>
#include <numbers>

#include "ir/math_parts.h"

namespace plait::math {
namespace {

using std::numbers::ln2;

// The head of ln 2 is short enough for n times it to be exact.
constexpr double kLn2Head = 0x1.62e42fefa38p-1;
constexpr double kLn2Tail = 0x1.ef35793c7673p-45;
constexpr double kTwoThirdsRest = 0x1.5555555555555p-55;

// log(1 + t) = t + t^2 * P(t)
constexpr std::array kLog32 = {-0.4999999,  0.33333948, -0.25001788, 0.1996216,
                               -0.16569942, 0.1491663,  -0.14310496, 0.087417334};
// log(1 + t) = 2s + s^3 * P(s^2), with s = t / (2 + t)
constexpr std::array kShortLog = {0.6666666564481137, 0.4000033533345611, 0.2853729942743583, 0.23582327470601272};
constexpr std::array kLog64 = {0.6666666666666734,  0.39999999999416624, 0.28571428742040655, 0.22222198602787546,
                               0.18183563019328813, 0.15314079320425955, 0.14795700133032108};
// log(1 + t) = 2s + 2/3 * s^3 + s^5 * P(s^2)
constexpr std::array kWideLog = {0.3999999999999998, 0.2857142857144384,  0.22222222217789653, 0.1818181884401667,
                                 0.1538455842600521, 0.13336264630093417, 0.11675777413241059, 0.11981785798610685};

struct Reduced {
  Expr n;
  Expr t;
};

// The bits of `x`, as if the exponent field could go below zero in place of subnormals.
Expr normalised_bits(const Expr& x) {
  const Format f(x);
  const int lift = f.fraction_bits();
  const Expr lifted = f.bits(x * f(std::ldexp(1, lift))) - f.word(int64_t{lift} << f.fraction_bits());
  return select(lt(x, f(std::ldexp(1, 1 - f.bias()))), lifted, f.bits(x));
}

// The signed number above the fraction bits of `word`, as a float.
Expr exponent_field(const Format& f, const Expr& word) {
  if (f.is_single()) return cast(Scalar::F32, shift_right(bitcast(Scalar::I32, word), f.fraction_bits()));
  // AVX2 can neither shift an i64 right nor convert it, so the field goes, biased, into the low bits of 2^52.
  const Expr shifter = f(0x1p52 + 0x800);
  return f.from_bits(apply(Op::BitXor, {shift_right(word, f.fraction_bits()), f.bits(shifter)})) - shifter;
}

Reduced reduce(const Format& f, const Expr& bits) {
  const Expr lowest = f.bits(f(std::numbers::sqrt2 / 2));
  const Expr above = bits - lowest;
  return {exponent_field(f, above), f.from_bits(mask(above, f.fraction_mask()) + lowest) - f(1)};
}

// `usual` where x is positive and finite.
Expr with_special_cases(const Expr& x, const Expr& usual) {
  const Format f(x);
  return select(lt(f(0), x), select(lt(x, f(kInfinity)), usual, x), select(eq(x, f(0)), f(-kInfinity), f(kNan)));
}

// log(1 + t) = t + factor * rest
struct Series {
  Expr factor;
  Expr rest;
};

// Since 2s = t - s * t, the leading term is the exact t, and the quotient's error touches only the rest.
Series series_by_quotient(const Expr& t, Coefficients coefficients) {
  const Expr s = t / (t + Format(t)(2));
  const Expr square = s * s;
  return {s, fma(square, polynomial(square, coefficients), -t)};
}

Series series_of(const Expr& t) {
  return Format(t).is_single() ? Series{t * t, polynomial(t, kLog32)} : series_by_quotient(t, kLog64);
}

Expr natural_log(const Expr& n, const Expr& t) {
  const Format f(t);
  const Series series = series_of(t);
  const Expr small = fma(series.factor, series.rest, t);
  return f.is_single() ? fma(n, f(ln2), small) : fma(n, f(kLn2Head), fma(n, f(kLn2Tail), small));
}

// log(1 + t) * (head + rest)
Expr scaled_log(const Expr& t, const Expr& head, const Expr& rest) {
  const Series series = series_of(t);
  return fma(t, head, fma(series.factor * series.rest, head, t * rest));
}

// log(1 + x) + doublings * ln 2. The rounded sum only picks n, and t comes from x itself.
Expr log_one_plus(const Expr& x, const Expr& doublings = {}) {
  const Format f(x);
  const Expr sum = x + f(1);
  const Expr above = f.bits(sum) - f.bits(f(std::numbers::sqrt2 / 2));
  const Expr n = exponent_field(f, above);
  const Expr scale = f.from_bits(f.bits(f(4)) - mask(above, ~f.fraction_mask())) * f(0.25);
  return with_special_cases(sum, natural_log(doublings ? n + doublings : n, fma(x, scale, scale - f(1))));
}

// log(1 + excess), but log(2a) where a is so large that the two are equal, for a square in `excess` may overflow.
Expr area(const Expr& a, const Expr& excess) {
  const Format f(a);
  const Expr is_large = lt(f(0x1p28), a);
  return log_one_plus(select(is_large, a - f(1), excess), select(is_large, f(1), f(0)));
}

}  // namespace

Expr log(const Expr& x) {
  const Format f(x);
  const auto [n, t] = reduce(f, normalised_bits(x));
  return with_special_cases(x, natural_log(n, t));
}

Expr log2(const Expr& x) {
  const Format f(x);
  const auto [n, t] = reduce(f, normalised_bits(x));
  return with_special_cases(x, n + scaled_log(t, f(std::numbers::log2e), f(0x1.4ae0cp-26, 0x1.777d0ffda0d24p-56)));
}

Expr log10(const Expr& x) {
  const Format f(x);
  const auto [n, t] = reduce(f, normalised_bits(x));
  const Expr small = scaled_log(t, f(std::numbers::log10e), f(-0x1.5b235ep-27, 0x1.95355baaafad3p-57));
  const Expr log_two_rest = f(-0x1.ec10cp-27, -0x1.9dc1da994fd21p-59);
  return with_special_cases(x, fma(n, f(0x1.34413509f79ffp-2), fma(n, log_two_rest, small)));
}

Expr log1p(const Expr& x) { return select(eq(x, Format(x)(0)), x, log_one_plus(x)); }

Expr asinh(const Expr& x) {
  const Format f(x);
  const Expr a = abs(x);
  return f.flip_sign(area(a, fma(a, a / (f(1) + sqrt(fma(a, a, f(1)))), a)), f.bits(x));
}

Expr acosh(const Expr& x) {
  const Format f(x);
  const Expr above = x - f(1);
  return select(lt(x, f(1)), f(kNan), area(x, above + sqrt(fma(above, above, above + above))));
}

Expr atanh(const Expr& x) {
  const Format f(x);
  const Expr a = abs(x);
  return f.flip_sign(log_one_plus((a + a) / (f(1) - a)) * f(0.5), f.bits(x));
}

Expr short_log(const Expr& x) {
  const Format f(x);
  const auto [n, t] = reduce(f, f.bits(x));  // no f32 is subnormal as an f64
  const Series series = series_by_quotient(t, kShortLog);
  return with_special_cases(x, fma(n, f(ln2), fma(series.factor, series.rest, t)));
}

Wide wide_log(const Expr& x) {
  const Format f(x);
  const auto [n, t] = reduce(f, normalised_bits(x));
  const Expr s = t / (t + f(2));
  const Wide square = wide_product({s}, s);
  const Wide cube = wide_product(square, s);

  const Expr series = polynomial(square.high, kWideLog);
  const Expr factor = fma(square.high, series, f(2.0 / 3));
  const Expr factor_low = fma(square.high, series, f(2.0 / 3) - factor) + fma(square.low, series, f(kTwoThirdsRest));
  const Wide higher_terms = wide_product(cube, factor);

  // The division left a remainder, which adds remainder / (1 + s) to the logarithm.
  const Expr remainder = fma(-s, t, fma(s, f(-2), t));

  const Wide first = wide_sum(n * f(kLn2Head), s + s);
  const Wide second = wide_sum(first.high, higher_terms.high);
  const Expr small = (remainder / (f(1) + s)) + fma(cube.high, factor_low, higher_terms.low);
  const Wide sum = wide_sum(second.high, fma(n, f(kLn2Tail), first.low + second.low) + small);
  return {with_special_cases(x, sum.high), sum.low};
}

}  // namespace plait::math
