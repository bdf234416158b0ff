// tan, from |x| = n * pi/2 + r, for every x.
#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

#include "ir/math_parts.h"

namespace plait::math {
namespace {

// tan(r) = r + r^3 * P(r^2)
constexpr std::array kTan32 = {0.3333311, 0.13339993, 0.053311456, 0.02479032, 0.0025363571, 0.009733755};
constexpr std::array kTan64 = {0.3333333333333278,      0.13333333333413533,     0.05396825392728102,
                               0.021869489593671496,    0.008863219378524613,    0.00359228720998308,
                               0.0014547687728548337,   0.0005950219021771433,   0.00022249806953920484,
                               0.00013629852538282804,  -2.6089166088718795e-05, 8.919998764519425e-05,
                               -4.4751128238723736e-05, 2.083560373037277e-05};

// The digits of 2/pi, in base 2^48.
constexpr int kDigitBits = 48;
constexpr std::array<int64_t, 25> kTwoOverPi = {
    0xa2f9836e4e44, 0x1529fc2757d1, 0xf534ddc0db62, 0x95993c439041, 0xfe5163abdebb, 0xc561b7246e3a, 0x424dd2e00649,
    0x2eea09d1921c, 0xfe1deb1cb129, 0xa73ee88235f5, 0x2ebb4484e99c, 0x7026b45f7e41, 0x3991d6398353, 0x39f49c845f8b,
    0xbdf9283b1ff8, 0x97ffde05980f, 0xef2f118b5a0a, 0x6d1f6d367ecf, 0x27cb09b74f46, 0x3f669e5fea2d, 0x7527bac7ebe5,
    0xf17b3d0739f7, 0x8a5292ea6bfb, 0x5fb11f8d5d08, 0x56033046fc7b};

struct Angle {
  Expr r;
  Expr is_even;  // n
};

Expr is_even(const Rounded& n) { return eq(mask(n.word, 1), Format(n.value).word(0)); }

Angle reduce_near(const Expr& a) {
  const Format f(a);
  const Rounded n = round_product(a, 2 * std::numbers::inv_pi, 0);
  Expr r = a;
  for (const double part : f.pick(kHalfPi32, kHalfPi64)) r = fma(n.value, f(-part), r);
  return {r, is_even(n)};
}

// Payne and Hanek's reduction of an f64 below 2^highest. Digits of 2/pi that only add whole half turns are skipped, and
// five more are enough, since no f64 is nearer than 2^-62 to a multiple of pi/2.
Angle reduce_far(const Expr& a, int highest) {
  const Format f(a);
  constexpr size_t kUsed = 5;
  const size_t most_skipped = (highest - 54) / kDigitBits;
  Exprs digits;
  for (const int64_t digit : kTwoOverPi) digits.push_back(f(static_cast<double>(digit)));
  Expr scaled = a;
  for (size_t skip = std::bit_floor(most_skipped); skip > 0; skip /= 2) {
    const int bits = static_cast<int>(skip) * kDigitBits;
    const Expr skips = le(f(std::ldexp(1, 53 + bits)), scaled);
    scaled = select(skips, scaled * f(std::ldexp(1, -bits)), scaled);
    for (size_t i = 0; i + skip < digits.size(); ++i) digits[i] = select(skips, digits[i + skip], digits[i]);
  }
  // The first two hold multiples of 2^-47 and of 2^-95, and so add exactly.
  std::array sums = {f(0), f(0), f(0)};
  for (size_t i = 0; i < kUsed; ++i) {
    scaled = scaled * f(std::ldexp(1, -kDigitBits));
    const Wide product = wide_product({scaled}, digits[i]);
    for (Expr rest : {product.high, product.low}) {
      if (i < 3) rest = fma(apply(Op::Round, {rest * f(0.5)}), f(-2), rest);
      for (size_t level = 0; level < 2; ++level) {
        const Expr shifter = f(level == 0 ? 0x1.8p5 : 0x1.8p-43);
        const Expr part = (rest + shifter) - shifter;
        sums.at(level) = sums.at(level) + part;
        rest = rest - part;
      }
      sums[2] = sums[2] + rest;
    }
  }
  const Rounded n = round_product(sums[0], 1, 0);
  const Wide turns = wide_sum(sums[0] - n.value, sums[1]);
  const Expr low = fma(turns.high, f(kHalfPi64[1]), (turns.low + sums[2]) * f(kHalfPi64[0]));
  return {fma(turns.high, f(kHalfPi64[0]), low), is_even(n)};
}

Expr tangent(const Expr& r, const Expr& is_even) {
  const Format f(r);
  const Expr square = r * r;
  const Expr value = fma(r * square, polynomial(square, f.pick(kTan32, kTan64)), r);
  return select(is_even, value, f(-1) / value);
}

}  // namespace

Expr tan(const Expr& x) {
  const Format f(x);
  const Expr a = abs(x);
  const Angle near = reduce_near(a);
  const Angle far = reduce_far(cast(Scalar::F64, a), f.bias() + 1);
  const Expr value =
      select(lt(f(0x1p17, 0x1p40), a), tangent(cast(x.scalar(), far.r), far.is_even), tangent(near.r, near.is_even));
  return f.flip_sign(value, f.bits(x));
}

}  // namespace plait::math
