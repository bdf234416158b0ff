#include "ir/math.h"

#include "ir/math_parts.h"
#include "support/error.h"

namespace plait {

Expr define_transcendental(Op op, const Exprs& args) {
  if (args.size() != (op == Op::Pow ? 2 : 1) || !is_float(args[0].scalar())) {
    internal_error("a transcendental function has the wrong operands");
  }
  const Expr& x = args[0];
  if (is_half(x.scalar())) {
    Exprs widened;
    for (const Expr& arg : args) widened.push_back(cast(Scalar::F32, arg));
    return cast(x.scalar(), define_transcendental(op, widened));
  }
  switch (op) {
    case Op::Exp: return math::exp(x);
    case Op::Log: return math::log(x);
    case Op::Tanh: return math::tanh(x);
    case Op::Erf: return math::erf(x);
    case Op::Sin: return math::sin(x);
    case Op::Cos: return math::cos(x);
    case Op::Pow: return math::pow(x, args[1]);
    default: internal_error("an operation that is not transcendental");
  }
}

}  // namespace plait
