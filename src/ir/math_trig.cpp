// sin and cos, from |x| = n * pi/2 + r. They are accurate up to 2^22 in f32 and 2^48 in f64.
#include <array>
#include <numbers>

#include "ir/math_parts.h"

namespace plait::math {
namespace {

// The fits reach past pi/4, by 0.17 in f32 and 0.018 in f64, because n comes from a rounded 2/pi.
// sin(r) = r + r^3 * P(r^2)
constexpr std::array kSin32 = {-0.16666627, 0.008330751, -0.00019358764};
constexpr std::array kSin64 = {-0.16666666666666619,   0.00833333333331912,     -0.00019841269827193476,
                               2.7557312789429204e-06, -2.5050617319758128e-08, 1.5888660350031271e-10};
// cos(r) = 1 + r^2 * P(r^2)
constexpr std::array kCos32 = {-0.49999997, 0.041666426, -0.0013882469, 2.4097391e-05};
constexpr std::array kCos64 = {-0.5,
                               0.04166666666666657,
                               -0.001388888888886864,
                               2.4801587286116828e-05,
                               -2.7557313395353374e-07,
                               2.087559506828744e-09,
                               -1.1353099077077255e-11};

// sin(a + quarter_turns * pi/2)
Expr turned_sine(const Expr& a, int quarter_turns) {
  const Format f(a);
  const Rounded n = round_product(a, 2 * std::numbers::inv_pi, quarter_turns);
  Expr r = a;
  for (const double part : f.is_single() ? kHalfPi32 : kHalfPi64) r = fma(n.value, f(-part), r);
  const Expr square = r * r;
  const Expr sine = fma(r * square, f.is_single() ? polynomial(square, kSin32) : polynomial(square, kSin64), r);
  const Expr cosine = fma(square, f.is_single() ? polynomial(square, kCos32) : polynomial(square, kCos64), f(1));
  // The clamp acts only where the reduction has failed.
  const Expr value = clamp(select(eq(mask(n.word, 1), f.word(0)), sine, cosine), -1, 1);
  return f.flip_sign(value, shift_left(n.word, bits_of(a.scalar()) - 2));
}

}  // namespace

Expr sin(const Expr& x) {
  const Format f(x);
  return f.flip_sign(turned_sine(abs(x), 0), f.bits(x));
}

Expr cos(const Expr& x) { return turned_sine(abs(x), 1); }

}  // namespace plait::math
