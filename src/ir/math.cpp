#include "ir/math.h"

#include <array>

#include "ir/math_parts.h"
#include "support/error.h"

namespace plait {
namespace {

constexpr auto kMathFunctions = std::to_array<MathFunction>({
    {Op::Exp, "exp", math::exp},
    {Op::Exp2, "exp2", math::exp2},
    {Op::Expm1, "expm1", math::expm1},
    {Op::Sigmoid, "sigmoid", math::sigmoid},
    {Op::Log, "log", math::log},
    {Op::Log2, "log2", math::log2},
    {Op::Log10, "log10", math::log10},
    {Op::Log1p, "log1p", math::log1p},
    {Op::Sinh, "sinh", math::sinh},
    {Op::Cosh, "cosh", math::cosh},
    {Op::Tanh, "tanh", math::tanh},
    {Op::Asinh, "asinh", math::asinh},
    {Op::Acosh, "acosh", math::acosh},
    {Op::Atanh, "atanh", math::atanh},
    {Op::Erf, "erf", math::erf},
    {Op::Erfc, "erfc", math::erfc},
    {Op::Sin, "sin", math::sin},
    {Op::Cos, "cos", math::cos},
    {Op::Tan, "tan", math::tan},
    {Op::Asin, "asin", math::asin},
    {Op::Acos, "acos", math::acos},
    {Op::Atan, "atan", math::atan},
    {Op::Cbrt, "cbrt", math::cbrt},
    {Op::Rsqrt, "rsqrt", math::rsqrt},
    {Op::Atan2, "atan2", nullptr, math::atan2},
    {Op::Hypot, "hypot", nullptr, math::hypot},
    {Op::Pow, "pow", nullptr, math::pow},
});

}  // namespace

std::span<const MathFunction> math_functions() { return kMathFunctions; }

const MathFunction& math_function(Op op) {
  return kMathFunctions.at(static_cast<size_t>(op) - static_cast<size_t>(Op::Exp));
}

Expr define_transcendental(Op op, const Exprs& args) {
  const MathFunction& function = math_function(op);
  const Expr& x = args[0];
  if (args.size() != function.operands() || !is_float(x.scalar()))
    internal_error("a transcendental function has the wrong operands");
  if (!is_half(x.scalar())) return args.size() == 1 ? function.of_one(x) : function.of_two(x, args[1]);
  Exprs widened;
  for (const Expr& arg : args) widened.push_back(cast(Scalar::F32, arg));
  return cast(x.scalar(), define_transcendental(op, widened));
}

}  // namespace plait
