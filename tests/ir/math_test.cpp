#include "ir/math.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <random>

#include "ir/evaluate.h"
#include "testing/kernels.h"

namespace plait {
namespace {

constexpr std::array kFloats = {Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64};
constexpr double kInfinity = INFINITY;

// A function's graph, flattened so that it is quick to evaluate.
class Tape {
 public:
  Tape(Op op, Scalar scalar) : scalar_(scalar) {
    Exprs args = {variable("x", scalar), variable("y", scalar)};
    slots_ = {{args[0], 0}, {args[1], 1}};
    args.resize(math_function(op).operands());
    record(define_transcendental(op, args));
  }

  double operator()(double x, double y = 0) {
    values_[0] = encode_float(scalar_, x);
    values_[1] = encode_float(scalar_, y);
    for (const Step& step : steps_) {
      const std::array operands = {values_[step.from[0]], values_[step.from[1]], values_[step.from[2]]};
      values_[step.to] = evaluate(step.op, step.result, step.operand, std::span(operands).first(step.arity));
    }
    return decode_float(scalar_, values_.back());
  }

  // Bitcasts cost nothing.
  [[nodiscard]] int64_t operations() const {
    return std::ranges::count_if(steps_, [](const Step& step) { return step.op != Op::Bitcast; });
  }

 private:
  struct Step {
    Op op;
    Scalar result;
    Scalar operand;
    size_t arity;
    std::array<size_t, 3> from;
    size_t to;
  };

  size_t record(const Expr& e) {
    if (const auto found = slots_.find(e); found != slots_.end()) return found->second;
    if (!e.is(Op::Const)) {
      Step step{e->op, e.scalar(), e[0].scalar(), e->args.size()};
      for (size_t i = 0; i < step.arity; ++i) step.from.at(i) = record(e[i]);
      step.to = values_.size();
      steps_.push_back(step);
    }
    values_.push_back(e->value);
    return slots_[e] = values_.size() - 1;
  }

  Scalar scalar_;
  ExprMap<size_t> slots_;
  std::vector<Step> steps_;
  std::vector<int64_t> values_ = {0, 0};
};

// The bounds are those of docs/math.md.
struct Function {
  const char* name;
  Op op;
  long double (*exact)(long double, long double);
  double f32_ulps;
  double f64_ulps;
  int64_t f32_operations;

  [[nodiscard]] bool takes_two() const { return math_function(op).operands() == 2; }
};

constexpr auto kFunctions = std::to_array<Function>({
    {"exp", Op::Exp, [](long double x, long double) { return std::exp(x); }, 2, 1, 19},
    {"log", Op::Log, [](long double x, long double) { return std::log(x); }, 1.5, 1.5, 26},
    {"tanh", Op::Tanh, [](long double x, long double) { return std::tanh(x); }, 3, 3, 19},
    {"erf", Op::Erf, [](long double x, long double) { return std::erf(x); }, 4, 5, 21},
    {"sin", Op::Sin, [](long double x, long double) { return std::sin(x); }, 2.5, 2, 27},
    {"cos", Op::Cos, [](long double x, long double) { return std::cos(x); }, 2.5, 2, 25},
    {"pow", Op::Pow, [](long double x, long double y) { return std::pow(x, y); }, 0.51, 1, 69},
    {"exp2", Op::Exp2, [](long double x, long double) { return std::exp2(x); }, 1, 1, 19},
    {"expm1", Op::Expm1, [](long double x, long double) { return std::expm1(x); }, 2, 2.5, 21},
    {"log2", Op::Log2, [](long double x, long double) { return std::log2(x); }, 1.5, 1.5, 29},
    {"log10", Op::Log10, [](long double x, long double) { return std::log10(x); }, 1.5, 1.5, 30},
    {"log1p", Op::Log1p, [](long double x, long double) { return std::log1p(x); }, 2, 2.5, 27},
    {"sinh", Op::Sinh, [](long double x, long double) { return std::sinh(x); }, 2.5, 3, 24},
    {"cosh", Op::Cosh, [](long double x, long double) { return std::cosh(x); }, 1.5, 2, 19},
    {"asinh", Op::Asinh, [](long double x, long double) { return std::asinh(x); }, 2.5, 3, 38},
    {"acosh", Op::Acosh, [](long double x, long double) { return std::acosh(x); }, 2.5, 3, 36},
    {"atanh", Op::Atanh, [](long double x, long double) { return std::atanh(x); }, 2.5, 3, 32},
    {"erfc", Op::Erfc, [](long double x, long double) { return std::erfc(x); }, 1, 3.5, 48},
    {"tan", Op::Tan, [](long double x, long double) { return std::tan(x); }, 3.5, 4, 182},
    {"asin", Op::Asin, [](long double x, long double) { return std::asin(x); }, 2.5, 3, 19},
    {"acos", Op::Acos, [](long double x, long double) { return std::acos(x); }, 1.5, 1.5, 23},
    {"atan", Op::Atan, [](long double x, long double) { return std::atan(x); }, 1.5, 2, 19},
    {"cbrt", Op::Cbrt, [](long double x, long double) { return std::cbrt(x); }, 1, 1, 32},
    {"sigmoid", Op::Sigmoid, [](long double x, long double) { return 1 / (1 + std::exp(-x)); }, 2.5, 3, 26},
    {"rsqrt", Op::Rsqrt, [](long double x, long double) { return 1 / std::sqrt(x); }, 1.5, 1.5, 2},
    {"atan2", Op::Atan2, [](long double x, long double y) { return std::atan2(x, y); }, 2.5, 2.5, 31},
    {"hypot", Op::Hypot, [](long double x, long double y) { return std::hypot(x, y); }, 1.5, 1.5, 20},
});

struct Encoding {
  int digits;
  int lowest_exponent;  // of a normal number
  int highest_exponent;
};

Encoding encoding_of(Scalar scalar) {
  if (is_half(scalar)) return scalar == Scalar::F16 ? Encoding{11, -14, 15} : Encoding{8, -126, 127};
  return scalar == Scalar::F32 ? Encoding{24, -126, 127} : Encoding{53, -1022, 1023};
}

double round_to(Scalar scalar, long double value) {
  return decode_float(scalar, encode_float(scalar, static_cast<double>(value)));
}

bool same(double a, double b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

// An infinity counts as the next number after the largest. A wrong sign or a wrong NaN is infinitely far off.
double ulps_off(Scalar scalar, double got, long double exact) {
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) == std::isnan(exact) ? 0 : kInfinity;
  if (std::signbit(got) != std::signbit(exact)) return kInfinity;
  const Encoding encoding = encoding_of(scalar);
  const long double beyond = std::ldexp(1.0L, encoding.highest_exponent + 1);
  const long double gap = std::min<long double>(std::abs(got), beyond) - std::min(std::abs(exact), beyond);
  const int exponent = std::clamp(std::ilogb(exact), encoding.lowest_exponent, encoding.highest_exponent);
  return static_cast<double>(std::ldexp(std::abs(gap), encoding.digits - 1 - exponent));
}

double trig_limit(Scalar scalar) { return scalar == Scalar::F64 ? 0x1p48 : 0x1p22; }

bool is_out_of_reach(Op op, Scalar scalar, double x) {
  return (op == Op::Sin || op == Op::Cos) && std::isfinite(x) && std::abs(x) > trig_limit(scalar);
}

// Arguments from all over, and more where the functions are hardest.
class Sampler {
 public:
  explicit Sampler(Scalar scalar) : scalar_(scalar), encoding_(encoding_of(scalar)) {}

  double argument(Op op) {
    const int kind = static_cast<int>(random_() % 4);
    if (kind == 0) return decode_float(scalar_, static_cast<int64_t>(random_()));
    if (kind == 1) return uniform(-1, 1) * std::exp2(uniform(-10, 5));
    if (op >= Op::Exp && op <= Op::Sigmoid) return logarithm() * (op == Op::Exp2 ? std::numbers::log2e : 1);
    if (op == Op::Sinh || op == Op::Cosh) return kind == 2 ? logarithm() : uniform(-2, 2);
    if (op == Op::Erfc) return uniform(-1, kind == 2 ? 2 : 28);
    if (op == Op::Tanh || op == Op::Erf) return uniform(-1, 1) * (kind == 2 ? 1 : 7);
    if (op != Op::Sin && op != Op::Cos && op != Op::Tan) {
      return kind == 2 ? uniform(0.5, 2) : 1 + (uniform(-1, 1) * std::exp2(-uniform(0, encoding_.digits)));
    }
    const double angle = std::exp2(uniform(0, std::log2(trig_limit(scalar_))));
    constexpr long double kQuarterTurn = std::numbers::pi_v<long double> / 2;
    return kind == 2 ? angle : static_cast<double>(std::round(angle / kQuarterTurn) * kQuarterTurn);
  }

  // For pow, an exponent that keeps the power in or near the type's range.
  double second_argument(Op op, double first) {
    if (op != Op::Pow) return random_() % 2 == 0 ? argument(op) : first * uniform(-3, 3);
    const double exponent = logarithm() / std::log(std::abs(first));
    return first < 0 ? std::round(exponent) : exponent;
  }

 private:
  double uniform(double low, double high) { return std::lerp(low, high, static_cast<double>(random_()) * 0x1p-64); }
  double logarithm() {
    return std::numbers::ln2 *
           uniform(encoding_.lowest_exponent - encoding_.digits - 3, encoding_.highest_exponent + 3);
  }

  Scalar scalar_;
  Encoding encoding_;
  std::mt19937_64 random_;
};

double bound_of(const Function& function, Scalar scalar) {
  if (is_half(scalar)) return 0.501;
  return scalar == Scalar::F32 ? function.f32_ulps : function.f64_ulps;
}

std::vector<double> special_values(Scalar scalar) {
  const Encoding encoding = encoding_of(scalar);
  const double epsilon = std::ldexp(1, 1 - encoding.digits);
  const double smallest_normal = std::ldexp(1, encoding.lowest_exponent);
  std::vector<double> values = {NAN};
  for (const double size : {0.0, smallest_normal * epsilon, smallest_normal, 0.5, 1 - (epsilon / 2), 1.0, 1 + epsilon,
                            2.0, 2.5, 3.0, 1001.0, (1 / epsilon) + 1, (2 / epsilon) - 1, 2 / epsilon,
                            std::ldexp(2 - epsilon, encoding.highest_exponent), kInfinity}) {
    values.insert(values.end(), {round_to(scalar, size), round_to(scalar, -size)});
  }
  return values;
}

bool is_long_run() { return std::getenv("PLAIT_LONG") != nullptr && std::getenv("PLAIT_LONG") == std::string("1"); }

class Math : public testing::TestWithParam<Function> {};

TEST_P(Math, StaysWithinItsBound) {
  const Function& function = GetParam();
  const bool dense = is_long_run();
  for (const Scalar scalar : kFloats) {
    Tape tape(function.op, scalar);
    Sampler sampler(scalar);
    const bool every_value = is_half(scalar) && !function.takes_two();
    const int samples = dense && !every_value ? 4'000'000 : 65536;
    std::array<double, 3> worst{};  // the error, x and y
    for (int i = 0; i < samples; ++i) {
      const double x = every_value ? decode_float(scalar, i) : round_to(scalar, sampler.argument(function.op));
      const double y = function.takes_two() ? round_to(scalar, sampler.second_argument(function.op, x)) : 0;
      const double got = tape(x, y);
      if (is_out_of_reach(function.op, scalar, x)) {
        ASSERT_LE(std::abs(got), 1) << to_string(scalar) << " " << x;
      } else {
        worst = std::max(worst, {ulps_off(scalar, got, function.exact(x, y)), x, y});
      }
    }
    const std::string summary = fmt::format("{} {}: {:.3f} ulp at ({}, {}); {} operations", function.name,
                                            to_string(scalar), worst[0], worst[1], worst[2], tape.operations());
    EXPECT_LE(worst[0], bound_of(function, scalar)) << summary;
    if (dense) fmt::print("{}\n", summary);
  }
}

// As machine code with lanes, beside the f64 function, whose own error is less than a millionth of these units.
TEST(MathInLanes, EveryF32StaysWithinItsBound) {
  for (const Function& function : kFunctions) {
    if (function.takes_two()) continue;
    const Proved sweep(fmt::format(
        R"(
      fn error(x: f32) -> f64 {{
        let got = f64({0}(x))
        let exact = {0}(f64(x))
        let beyond = f64(3.402823669209385e38)
        let unit = bitcast(f64, bitcast(u64, clamp(abs(exact), 1.1754943508222875e-38, beyond * 0.75)) >> 52 << 52) / 8388608
        let is_alike = select(isnan(exact), isnan(got), not isnan(got) and copysign(1, got) == copysign(1, exact))
        let gap = select(isnan(exact), 0, abs(min(abs(got), beyond) - min(abs(exact), beyond)))
        return select(abs(x) > {1}, 0, select(is_alike, gap / unit, inf))
      }}
      kernel f() -> (worst: f64) {{
        let part[p] = max(error(bitcast(f32, u32(p) << 20 | u32(i * {2}))) for i in 0..{3})
        worst = max(part[p] for p in 0..4096)
      }}
      schedule s for f {{ part.vectorize(i, 16).parallel(p) }})",
        function.name, is_out_of_reach(function.op, Scalar::F32, 1e30) ? trig_limit(Scalar::F32) : kInfinity,
        is_long_run() ? 1 : 4097, is_long_run() ? 1 << 20 : 256));
    double worst = kInfinity;
    plait_array result{&worst, PLAIT_CPU, 0, 0, PLAIT_FLOAT, 64, 1};
    const std::array<void*, 1> arguments = {&result};
    ASSERT_EQ(sweep.compiled()->call(arguments.data(), nullptr), PLAIT_OK);
    EXPECT_LE(worst, function.f32_ulps) << function.name;
    EXPECT_GT(worst, 0.49) << function.name;
    if (is_long_run()) fmt::print("{} f32: {:.3f} ulp over every value\n", function.name, worst);
  }
}

TEST_P(Math, HasTheSpecialCasesOfC) {
  const Function& function = GetParam();
  for (const Scalar scalar : kFloats) {
    Tape tape(function.op, scalar);
    for (const double x : special_values(scalar)) {
      if (is_out_of_reach(function.op, scalar, x)) continue;
      for (const double y : function.takes_two() ? special_values(scalar) : std::vector{0.0}) {
        const long double exact = function.exact(x, y);
        const double rounded = round_to(scalar, exact);
        const bool must_match = !std::isfinite(rounded) || rounded == 0 || std::abs(exact) == 1;
        const double got = tape(x, y);
        EXPECT_TRUE(must_match ? same(got, rounded) : ulps_off(scalar, got, exact) <= bound_of(function, scalar))
            << fmt::format("{} ({}, {}) gives {}, not {}", to_string(scalar), x, y, got, rounded);
      }
    }
  }
}

TEST_P(Math, StaysCheap) { EXPECT_LE(Tape(GetParam().op, Scalar::F32).operations(), GetParam().f32_operations); }

INSTANTIATE_TEST_SUITE_P(, Math, testing::ValuesIn(kFunctions), [](const auto& test) { return test.param.name; });

// gtest would otherwise put the bytes of pointers into the tests' names.
[[maybe_unused]] void PrintTo(const Function& function, std::ostream* out) { *out << function.name; }

TEST(MathShape, BoundedFunctionsAreSymmetricAndStayInRange) {
  for (const Op op : {Op::Tanh, Op::Erf, Op::Sin, Op::Cos}) {
    for (const Scalar scalar : {Scalar::F32, Scalar::F64}) {
      Tape tape(op, scalar);
      for (int i = 0; i < 21'000; ++i) {
        const double x = i / 1000.0;
        const double value = tape(x);
        ASSERT_LE(std::abs(value), 1) << x;
        ASSERT_TRUE(same(tape(-x), op == Op::Cos ? value : -value)) << x;
      }
    }
  }
}

TEST(MathShape, RootsAndLogarithmsOfWholePowersAreExact) {
  for (const Scalar scalar : {Scalar::F32, Scalar::F64}) {
    Tape cbrt(Op::Cbrt, scalar);
    Tape hypot(Op::Hypot, scalar);
    for (int n = 1; n < 256; ++n) {
      EXPECT_EQ(cbrt(-n * n * n), -n);
      EXPECT_EQ(hypot(3 * n, -4 * n), 5 * n);
    }
    Tape exp2(Op::Exp2, scalar);
    Tape log2(Op::Log2, scalar);
    for (int n = -149; n < 128; ++n) {
      EXPECT_EQ(exp2(n), std::ldexp(1, n));
      EXPECT_EQ(log2(std::ldexp(1, n)), n);
    }
    Tape log10(Op::Log10, scalar);
    for (int n = 0; n <= (scalar == Scalar::F32 ? 10 : 22); ++n) EXPECT_EQ(log10(std::pow(10.0, n)), n);
  }
}

TEST(MathShape, TheTangentNearestToAPoleKeepsItsDigits) {
  const double x = std::ldexp(6381956970095103.0, 797);
  EXPECT_LE(ulps_off(Scalar::F64, Tape(Op::Tan, Scalar::F64)(x), std::tan(static_cast<long double>(x))), 2);
}

TEST(MathShape, PowersThatFitAreExact) {
  for (const Scalar scalar : {Scalar::F32, Scalar::F64}) {
    Tape pow(Op::Pow, scalar);
    for (int base = 2; base < 2000; ++base) {
      EXPECT_EQ(pow(base * base, 0.5), base);
      double power = -base;
      for (int exponent = 1; std::abs(power) < std::ldexp(1, encoding_of(scalar).digits); ++exponent) {
        ASSERT_EQ(pow(-base, exponent), power);
        power *= -base;
      }
    }
    for (int exponent = -149; exponent < 128; ++exponent) EXPECT_EQ(pow(2, exponent), std::ldexp(1, exponent));
  }
}

}  // namespace
}  // namespace plait
