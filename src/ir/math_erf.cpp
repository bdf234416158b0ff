// erf(x) = x * P(a) / (a * P(a) + Q(a)), with a = |x|. One formula serves the whole range, and needs no exp.
// Q / (a * P) stands for erfc / erf, so rounding in P and Q fades as erf nears 1, and the result saturates exactly.
#include <array>

#include "ir/math_parts.h"

namespace plait::math {
namespace {

// The fits were linearised by dividing by the last round's denominator. P(0) and Q(0) lie just below 1, where rounding
// costs least, and their ratio is 2 / sqrt(pi) to more digits than either has.
constexpr std::array kP32 = {0.9599122,    -0.46895528,  0.20521185,  0.0030639954,
                             0.0034604592, 0.0005276912, 0.0014316726};
constexpr std::array kQ32 = {0.8507, -1.3755131, 0.9343958, -0.3411352, 0.0705507, -0.007831525, 0.00036430132};
constexpr std::array kP64 = {
    0.9592818689433462,     -0.6398592772390274,    0.3310941073465881,     -0.04357184025606231,
    0.008452678691469396,   0.0015946857382371814,  0.0025020132658604105,  -0.000481397457268714,
    7.645538344297886e-05,  0.0001549237817433694,  -5.196094282468056e-05, 3.184300994597945e-06,
    1.2271908765479506e-05, -7.82257246455241e-06,  3.1120747151719973e-06, -8.223657371974423e-07,
    1.5462210783556612e-07, -1.825152563238543e-08, 1.1898566225249265e-09};
constexpr std::array kQ64 = {0.8501414213562373,     -1.5263423889333037,     1.2166642638128509,
                             -0.5587288186745485,    0.15831701795348602,     -0.026211605584803878,
                             0.0014319899575260988,  0.00041390038494264534,  -0.00011939742750513676,
                             1.5545346942319604e-05, -1.1749983855519808e-06, 4.9920540988651264e-08,
                             -9.295117856660022e-10};

// (1 + 2a) * exp(a^2) * erfc(a) = 1 + P((a - 4) / (a + 4)), up to where erfc rounds to 0.
constexpr std::array kShortErfc = {0.23299511863457983, -0.1396211317096008,    0.015379644445502053,
                                   0.06809788587262298, -0.1010381202052149,    0.09372038366761333,
                                   -0.0663529335890442, 0.03722848303235162,    -0.016023861934545146,
                                   0.00502859307065514, -0.0011530687624034537, -0.0006474348981444329};
constexpr std::array kErfc64 = {
    0.2329951186255525,     -0.13962111684056286,    0.015379652102621452,    0.06809705425473404,
    -0.10103906603637665,   0.0937328349968879,      -0.06633036581108785,    0.03716751556128935,
    -0.016197734063866105,  0.005031969763813568,    -0.0007577733095659397,  -0.0001992555339033874,
    0.00015062210975626955, -2.4403140937475042e-05, -1.1224438720507642e-05, 5.717972780158542e-06,
    3.008126889150525e-07,  -8.354913927340368e-07,  6.312278048085068e-08,   1.1577328238031393e-07,
    -7.787147616678087e-09, -1.386983665611978e-08,  -1.880480639796922e-09};

// The Taylor series of erf(a) / a in a * a, for a below a half. The fit above rounds worst there.
constexpr std::array kErfSeries = {1.1283791670955126,      -0.37612638903183754,    0.11283791670955126,
                                   -0.026866170645131252,   0.005223977625442188,    -0.0008548327023450853,
                                   0.00012055332981789664,  -1.4925650358406252e-05, 1.6462114365889248e-06,
                                   -1.6365844691234924e-07, 1.4807192815879216e-08,  -1.2290555301717928e-09};

// The end of the fits of erf. From here on, erf rounds to 1.
constexpr double kEnd32 = 3.95;
constexpr double kEnd64 = 5.95;

Expr ratio(const Expr& unbounded, double end, Coefficients p, Coefficients q) {
  const Expr x = clamp(unbounded, -end, end);
  const Expr numerator = x * polynomial(abs(x), p);
  return numerator / (abs(numerator) + polynomial(abs(x), q));
}

// For an f32, in f64, where its square is exact.
Expr short_erfc(const Expr& unbounded) {
  const Format f(unbounded);
  const Expr a = at_most(unbounded, 10.1);
  const Expr line = fma(a, f(2), f(1));
  const Expr inverse = f(1) / ((a + f(4)) * line);
  const Expr scaled = (f(1) + polynomial((a - f(4)) * line * inverse, kShortErfc)) * ((a + f(4)) * inverse);
  return scaled * short_exp(-a * a);
}

Expr wide_erfc(const Expr& unbounded) {
  const Format f(unbounded);
  const Expr a = at_most(unbounded, 27.3);
  const Expr excess = polynomial((a - f(4)) / (a + f(4)), kErfc64);
  const Expr inverse = f(1) / fma(a, f(2), f(1));
  const Expr rough = fma(excess, inverse, inverse);
  const Expr remainder = fma(rough, a * f(-2), f(1) - rough) + excess;
  return select(lt(a, f(0.5)), fma(-a, polynomial(a * a, kErfSeries), f(1)),
                fma(remainder, inverse, rough) * wide_exp(wide_product({-a}, a)));
}

}  // namespace

Expr erf(const Expr& x) { return Format(x).is_single() ? ratio(x, kEnd32, kP32, kQ32) : ratio(x, kEnd64, kP64, kQ64); }

Expr erfc(const Expr& x) {
  const Format f(x);
  const Expr tail = f.is_single() ? cast(Scalar::F32, short_erfc(cast(Scalar::F64, abs(x)))) : wide_erfc(abs(x));
  return select(lt(x, f(0)), f(2) - tail, tail);
}

}  // namespace plait::math
