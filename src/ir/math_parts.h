// What the files that define the transcendental functions share.
//
// Each table of coefficients is a least-squares fit for the relative error of its function, on Chebyshev nodes and in
// 90 digits or more; the shortest were reweighted by Lawson's rule. Coefficients were rounded lowest first, and the
// rest refitted after each.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "ir/expr.h"

namespace plait::math {

// Lowest power first.
using Coefficients = std::span<const double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Each part is what those before it left of pi/2. With fma they can all have full length.
constexpr std::array kHalfPi32 = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
constexpr std::array kHalfPi64 = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};

// The encoding of f32 or f64, and constants in it.
class Format {
 public:
  explicit Format(const Expr& like) : scalar_(like.scalar()) {}

  [[nodiscard]] bool is_single() const { return scalar_ == Scalar::F32; }
  [[nodiscard]] int fraction_bits() const { return is_single() ? 23 : 52; }
  [[nodiscard]] int bias() const { return is_single() ? 127 : 1023; }
  [[nodiscard]] int64_t fraction_mask() const { return (int64_t{1} << fraction_bits()) - 1; }

  [[nodiscard]] Coefficients pick(Coefficients single, Coefficients twice) const {
    return is_single() ? single : twice;
  }

  Expr operator()(double value) const { return float_constant(scalar_, value); }
  Expr operator()(double single, double twice) const { return (*this)(is_single() ? single : twice); }
  [[nodiscard]] Expr word(int64_t value) const { return constant(word_type(), value); }
  [[nodiscard]] Expr bits(const Expr& x) const { return bitcast(word_type(), x); }
  [[nodiscard]] Expr from_bits(const Expr& word) const { return bitcast(scalar_, word); }
  // `x` with its sign flipped where the top bit of `word` is set.
  [[nodiscard]] Expr flip_sign(const Expr& x, const Expr& word) const {
    return from_bits(apply(Op::BitXor, {bits(x), apply(Op::BitAnd, {word, bits((*this)(-0.0))})}));
  }

 private:
  [[nodiscard]] Scalar word_type() const { return is_single() ? Scalar::U32 : Scalar::U64; }

  Scalar scalar_;
};

inline Expr fma(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::Fma, {a, b, c}); }
inline Expr abs(const Expr& x) { return apply(Op::Abs, {x}); }
inline Expr sqrt(const Expr& x) { return apply(Op::Sqrt, {x}); }
inline Expr shift_left(const Expr& word, int count) { return apply(Op::Shl, {word, constant(word.scalar(), count)}); }
inline Expr shift_right(const Expr& word, int count) { return apply(Op::Shr, {word, constant(word.scalar(), count)}); }
inline Expr mask(const Expr& word, int64_t kept) { return apply(Op::BitAnd, {word, constant(word.scalar(), kept)}); }

// These let NaN through, in one instruction for each bound where Min and Max take several.
inline Expr at_most(const Expr& x, double high) { return select(lt(Format(x)(high), x), Format(x)(high), x); }
inline Expr at_least(const Expr& x, double low) { return select(lt(x, Format(x)(low)), Format(x)(low), x); }
inline Expr clamp(const Expr& x, double low, double high) { return at_least(at_most(x, high), low); }

inline Expr polynomial(const Expr& x, Coefficients coefficients) {
  const Format f(x);
  Expr sum = f(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, f(coefficients[i]));
  return sum;
}

struct Rounded {
  Expr value;
  Expr word;  // its low bits hold value + offset
};

// The integer nearest to x * factor. Adding a large constant rounds it and leaves it in the low bits, with no cast.
inline Rounded round_product(const Expr& x, double factor, int offset) {
  const Format f(x);
  const Expr shifter = f(std::ldexp(1.5, f.fraction_bits()) + offset);
  const Expr shifted = fma(x, f(factor), shifter);
  return {shifted - shifter, f.bits(shifted)};
}

// The unrounded sum of two f64, for about twice the digits.
struct Wide {
  Expr high;
  Expr low;  // wide_product takes a null one for zero
};

// Exact if `large` is zero or no smaller than `small`.
inline Wide wide_sum(const Expr& large, const Expr& small) {
  const Expr high = large + small;
  return {high, (large - high) + small};
}

inline Wide wide_product(const Wide& a, const Expr& b) {
  const Expr high = a.high * b;
  const Expr error = fma(a.high, b, -high);
  return {high, a.low ? fma(a.low, b, error) : error};
}

// On f32 or f64.
Expr exp(const Expr& x);
Expr exp2(const Expr& x);
Expr expm1(const Expr& x);
Expr sigmoid(const Expr& x);
Expr log(const Expr& x);
Expr log2(const Expr& x);
Expr log10(const Expr& x);
Expr log1p(const Expr& x);
Expr sinh(const Expr& x);
Expr cosh(const Expr& x);
Expr tanh(const Expr& x);
Expr asinh(const Expr& x);
Expr acosh(const Expr& x);
Expr atanh(const Expr& x);
Expr erf(const Expr& x);
Expr erfc(const Expr& x);
Expr sin(const Expr& x);
Expr cos(const Expr& x);
Expr tan(const Expr& x);
Expr asin(const Expr& x);
Expr acos(const Expr& x);
Expr atan(const Expr& x);
Expr cbrt(const Expr& x);
Expr rsqrt(const Expr& x);
Expr atan2(const Expr& y, const Expr& x);
Expr hypot(const Expr& x, const Expr& y);
Expr pow(const Expr& x, const Expr& y);

// For pow and erfc, exponents magnify their errors. The first two work in f64 to about 34 bits, for an f32.
Expr short_log(const Expr& x);
Expr short_exp(const Expr& x);
Wide wide_log(const Expr& x);
Expr wide_exp(const Wide& x);

}  // namespace plait::math
