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

// The end of the fits. From here on, erf rounds to 1.
constexpr double kEnd32 = 3.95;
constexpr double kEnd64 = 5.95;

Expr ratio(const Expr& unbounded, double end, Coefficients p, Coefficients q) {
  const Expr x = clamp(unbounded, -end, end);
  const Expr numerator = x * polynomial(abs(x), p);
  return numerator / (abs(numerator) + polynomial(abs(x), q));
}

}  // namespace

Expr erf(const Expr& x) { return Format(x).is_single() ? ratio(x, kEnd32, kP32, kQ32) : ratio(x, kEnd64, kP64, kQ64); }

}  // namespace plait::math
