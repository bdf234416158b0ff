// The inverse trigonometric functions.
#include <array>

#include "ir/math_parts.h"

namespace plait::math {
namespace {

// asin(s) = s + s^3 * P(s^2), for |s| <= 1/2
constexpr std::array kAsin32 = {0.16666754, 0.07495277, 0.045471452, 0.024178796, 0.0421625};
constexpr std::array kAsin64 = {0.16666666666665406,  0.07500000000335101, 0.04464285683105815,   0.03038195899692208,
                                0.0223717618113127,   0.01735964424884176, 0.013885856581683516,  0.01216504090053214,
                                0.006546235643823274, 0.019478022070293,   -0.016145358394133603, 0.03185833708891584};
// atan(s) = s + s^3 * P(s^2), for |s| <= 1
constexpr std::array kAtan32 = {-0.33333126, 0.19993135, -0.14205821,  0.10645326,
                                -0.07508143, 0.04269273, -0.016049758, 0.002841484};
constexpr std::array kAtan64 = {
    -0.33333333333331583, 0.1999999999971772,     -0.14285714269508723,   0.11111110632519945,    -0.09090900526802216,
    0.07692205738901457,  -0.0666580921875936,    0.058770430979069886,   -0.05238210471541089,   0.04670950325311018,
    -0.04085892083728984, 0.03395100757075018,    -0.025671478062229917,  0.016820883866726817,   -0.009065792879463718,
    0.00379107896597057,  -0.0011398617770397238, 0.00021750651076053184, -1.9679704878205957e-05};

// quarter_turns * pi/2 - angle
Expr complement(const Expr& angle, double quarter_turns = 1) {
  const Format f(angle);
  const Coefficients half_pi = f.pick(kHalfPi32, kHalfPi64);
  return f(quarter_turns * half_pi[0]) - (angle - f(quarter_turns * half_pi[1]));
}

Expr is_steep(const Expr& x) { return lt(Format(x)(0.5), abs(x)); }

// asin |x|, or where that is steep, half of acos |x|.
Expr gentle_arc(const Expr& x) {
  const Format f(x);
  const Expr square = select(is_steep(x), fma(abs(x), f(-0.5), f(0.5)), x * x);
  const Expr s = select(is_steep(x), sqrt(square), abs(x));
  return fma(s * square, polynomial(square, f.pick(kAsin32, kAsin64)), s);
}

Expr arc_of_slope(const Expr& s, const Expr& is_inverted) {
  const Expr square = s * s;
  const Expr angle = fma(s * square, polynomial(square, Format(s).pick(kAtan32, kAtan64)), s);
  return select(is_inverted, complement(angle), angle);
}

}  // namespace

Expr asin(const Expr& x) {
  const Format f(x);
  const Expr arc = gentle_arc(x);
  return f.flip_sign(select(is_steep(x), complement(arc + arc), arc), f.bits(x));
}

Expr acos(const Expr& x) {
  const Format f(x);
  const Expr arc = gentle_arc(x);
  return select(is_steep(x), select(lt(x, f(0)), complement(arc + arc, 2), arc + arc),
                complement(f.flip_sign(arc, f.bits(x))));
}

Expr atan(const Expr& x) {
  const Format f(x);
  const Expr is_inverted = lt(f(1), abs(x));
  return f.flip_sign(arc_of_slope(select(is_inverted, f(1) / abs(x), abs(x)), is_inverted), f.bits(x));
}

Expr atan2(const Expr& y, const Expr& x) {
  const Format f(x);
  const Expr is_inverted = lt(abs(x), abs(y));
  const Expr quotient = select(is_inverted, abs(x), abs(y)) / select(is_inverted, abs(y), abs(x));
  // Two zeros and two infinities have no quotient.
  const Expr slope = select(eq(abs(x), abs(y)), select(eq(x, f(0)), f(0), f(1)), quotient);
  const Expr angle = arc_of_slope(slope, is_inverted);
  const Expr points_left = lt(f.flip_sign(f(1), f.bits(x)), f(0));
  return f.flip_sign(select(points_left, complement(angle, 2), angle), f.bits(y));
}

}  // namespace plait::math
