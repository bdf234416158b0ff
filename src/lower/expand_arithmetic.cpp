#include "ir/math.h"
#include "lower/passes.h"

namespace plait {
namespace {

Expr u32(int64_t value) { return constant(Scalar::U32, value); }

// An f64 as an f32 whose last bit records whether anything was lost. Rounding that again gives what rounding once
// would.
Expr rounded_to_odd(const Expr& wide) {
  const Expr nearest = cast(Scalar::F32, wide);
  const Expr back = cast(Scalar::F64, nearest);
  const Expr bits = bitcast(Scalar::U32, nearest);
  const Expr toward_zero = select(lt(apply(Op::Abs, {wide}), apply(Op::Abs, {back})), bits - u32(1), bits);
  return bitcast(Scalar::F32,
                 select(either(eq(back, wide), negate(eq(wide, wide))), bits, apply(Op::BitOr, {toward_zero, u32(1)})));
}

// The same for a 64-bit integer as an f64.
Expr integer_rounded_to_odd(const Expr& e) {
  const Expr low = constant(e.scalar(), 0x7ff);
  const Expr odd = apply(
      Op::BitAnd, {apply(Op::BitOr, {e, apply(Op::BitAnd, {e, low}) + low}), constant(e.scalar(), ~int64_t{0x7ff})});
  const Expr nearest = cast(Scalar::F64, e);
  return select(lt(apply(Op::Abs, {nearest}), float_constant(Scalar::F64, 0x1p53)), nearest, cast(Scalar::F64, odd));
}

// A multiply-add of bf16s, in f64. A term too small to show there must still break a tie.
Expr brain_fma(const Expr& a, const Expr& b, const Expr& c) {
  const auto number = [](double value) { return float_constant(Scalar::F64, value); };
  const Expr product = a * b;
  const Expr sum = product + c;
  const Expr nudge = select(lt(product * c, number(0)), number(1 - 0x1p-30), number(1 + 0x1p-30));
  return select(both(eq(sum, product), negate(eq(c, number(0)))), sum * nudge, sum);
}

// A multiply-add of f16s, as an f32 that is rounded to odd. Their product is exact, and so is the error of the sum.
Expr half_fma(const Expr& a, const Expr& b, const Expr& c) {
  const Expr product = a * b;
  const Expr sum = product + c;
  const Expr part = sum - product;
  const Expr error = (product - (sum - part)) + (c - part);
  const Expr bits = bitcast(Scalar::U32, sum);
  const Expr toward_zero = bits - apply(Op::Shr, {apply(Op::BitXor, {bits, bitcast(Scalar::U32, error)}), u32(31)});
  const Expr is_inexact = lt(float_constant(Scalar::F32, 0), apply(Op::Abs, {error}));
  return bitcast(Scalar::F32, select(is_inexact, apply(Op::BitOr, {toward_zero, u32(1)}), bits));
}

Expr widened(const Expr& e) {
  if (e.scalar() != Scalar::BF16) return is_half(e.scalar()) ? cast(Scalar::F32, e) : e;
  return bitcast(Scalar::F32, apply(Op::Shl, {cast(Scalar::U32, bitcast(Scalar::U16, e)), u32(16)}));
}

Expr narrowed(Scalar to, Expr e) {
  if (e.scalar() == Scalar::Index) e = cast(Scalar::I64, e);
  if (to == Scalar::BF16 && !is_float(e.scalar()) && bits_of(e.scalar()) == 64) e = integer_rounded_to_odd(e);
  if (!is_float(e.scalar())) e = cast(bits_of(e.scalar()) <= 16 ? Scalar::F32 : Scalar::F64, e);
  if (e.scalar() == Scalar::F64) e = rounded_to_odd(e);
  if (to == Scalar::F16) return cast(to, e);
  const Expr bits = bitcast(Scalar::U32, e);
  const Expr high = apply(Op::Shr, {bits, u32(16)});
  const Expr rounded = apply(Op::Shr, {bits + u32(0x7fff) + apply(Op::BitAnd, {high, u32(1)}), u32(16)});
  return bitcast(to, cast(Scalar::U16, select(eq(e, e), rounded, apply(Op::BitOr, {high, u32(0x40)}))));
}

Expr without_halves(const Expr& e) {
  const bool computes = e->op >= Op::Add && e->op <= Op::Le;
  if (e.is(Op::Cast) && (is_half(e.scalar()) || is_half(e[0].scalar()))) {
    return is_half(e.scalar()) ? narrowed(e.scalar(), widened(e[0])) : cast(e.scalar(), widened(e[0]));
  }
  if (!computes || !is_half(e[0].scalar())) return e;
  Exprs args;
  const bool needs_doubles = e.is(Op::Fma) && e.scalar() == Scalar::BF16;
  for (const Expr& arg : e->args) args.push_back(needs_doubles ? cast(Scalar::F64, widened(arg)) : widened(arg));
  const Expr result =
      !e.is(Op::Fma) ? apply(e->op, args) : (needs_doubles ? brain_fma : half_fma)(args[0], args[1], args[2]);
  return is_half(e.scalar()) ? narrowed(e.scalar(), result) : result;
}

}  // namespace

void expand_arithmetic(Lowering& lowering) {
  const Buffers& buffers = lowering.nest.buffers;
  const bool counts_bits = lowering.target.family == Family::Cpu && lowering.target.name != "c";
  const auto define = [&](const Expr& e) {
    if (is_transcendental(e->op)) return define_transcendental(e->op, e->args);
    if ((e.is(Op::PopCount) || e.is(Op::LeadingZeros)) && !counts_bits) return define_bit_count(e->op, e[0]);
    if (!e.is(Op::Load) || !e[0].is(Op::Const) || e.lanes() > 1) return e;
    const std::vector<int64_t>& table = buffers.at(e->name).table;
    return e[0]->value >= 0 && e[0]->value < std::ssize(table) ? constant(e.scalar(), table[e[0]->value]) : e;
  };
  walk(lowering.nest.body, [&](Stmt& stmt) { for_each_expr(stmt, [&](Expr& e) { e = rewrite(e, define); }); });
}

void expand_half_floats(Lowering& lowering) {
  walk(lowering.nest.body, [&](Stmt& stmt) { for_each_expr(stmt, [&](Expr& e) { e = rewrite(e, without_halves); }); });
}

}  // namespace plait
