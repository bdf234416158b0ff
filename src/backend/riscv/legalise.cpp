// Rewrites arithmetic in terms of what the machine has. An integer of any width lives in a 64-bit register, extended
// by its own sign, and a half float as its bits. Large constants and far branches wait until the registers and the
// distances are known: see frame.cpp and assemble.cpp.
#include <bit>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

Expr i64(int64_t value) { return constant(Scalar::I64, value); }
Expr operator&(const Expr& a, int64_t mask) { return apply(Op::BitAnd, {a, constant(a.scalar(), mask)}); }
Expr operator|(const Expr& a, const Expr& b) { return apply(Op::BitOr, {a, b}); }
Expr operator^(const Expr& a, const Expr& b) { return apply(Op::BitXor, {a, b}); }
Expr operator<<(const Expr& a, int count) { return apply(Op::Shl, {a, i64(count)}); }
Expr operator>>(const Expr& a, int count) { return apply(Op::Shr, {a, i64(count)}); }
Expr is_number(const Expr& x) { return eq(x, x); }
Expr bits_of_f32(const Expr& x) { return cast(Scalar::I64, bitcast(Scalar::I32, x)); }
Expr f32_of_bits(const Expr& bits) { return bitcast(Scalar::F32, cast(Scalar::I32, bits)); }

// The multiplication moves the exponent to the new bias, and normalises a subnormal.
Expr from_half(const Expr& half) {
  const Expr bits = cast(Scalar::I64, bitcast(Scalar::U16, half));
  const Expr size = (bits & 0x7fff) << 13;
  const Expr finite = bits_of_f32(f32_of_bits(size) * float_constant(Scalar::F32, 0x1p112));
  return f32_of_bits(select(lt(size, i64(0x7c00 << 13)), finite, size | i64(0x7f800000)) | ((bits & 0x8000) << 16));
}

// Adding one half leaves a subnormal's bits, rounded, at the bottom of the sum.
Expr to_half(const Expr& x) {
  const Expr bits = bits_of_f32(x);
  const Expr size = bits & 0x7fffffff;
  const Expr subnormal = bits_of_f32(apply(Op::Abs, {x}) + float_constant(Scalar::F32, 0.5)) - i64(0x3f000000);
  const Expr normal = (size + i64(0xfff - 0x38000000) + ((size >> 13) & 1)) >> 13;
  const Expr number = select(lt(size, i64(0x38800000)), subnormal, min(normal, i64(0x7c00)));
  return bitcast(Scalar::F16, cast(Scalar::U16, select(is_number(x), number, i64(0x7e00)) | ((bits >> 16) & 0x8000)));
}

Expr legal_cast(const Expr& e) {
  const Expr& x = e[0];
  const Scalar to = e.scalar();
  if (x.scalar() == Scalar::F16) return from_half(x);
  if (to == Scalar::F16) return to_half(x);
  if (to == Scalar::Bool) return negate(eq(x, constant(x.scalar(), 0)));
  if (!is_float(x.scalar()) || is_float(to)) return e;
  // The machine saturates only at 64 bits, and makes the largest integer of a NaN.
  const Expr lowest = i64(static_cast<int64_t>(lowest_of(to)));
  const Expr highest = i64(static_cast<int64_t>(highest_of(to)));
  const Expr saturated = bits_of(to) == 64 ? e : cast(to, min(max(cast(Scalar::I64, x), lowest), highest));
  return select(is_number(x), saturated, constant(to, 0));
}

Expr unsigned_quotient(const Expr& a, const Expr& b) {
  return cast(a.scalar(), cast(Scalar::U64, a) / cast(Scalar::U64, b));
}

// Rounds down, by unsigned division alone. The divisor is not zero.
Expr floor_quotient(const Expr& a, const Expr& b) {
  // For a negative a, a // b is ~(~a / b).
  if (b.integer() > 0) return unsigned_quotient(a ^ (a >> 63), b) ^ (a >> 63);
  const Expr size = unsigned_quotient(max(a, -a), max(b, -b));
  return select(le(i64(0), a ^ b), size, select(eq(a + size * b, i64(0)), -size, size ^ i64(-1)));
}

Expr divided(Op op, const Expr& a, const Expr& b) {
  if (const int64_t n = b.integer().value_or(0); n > 0 && std::has_single_bit(static_cast<uint64_t>(n)))
    return op == Op::Div ? a >> std::countr_zero(static_cast<uint64_t>(n)) : a & (n - 1);
  const Expr zero = constant(a.scalar(), 0);
  if (is_unsigned(a.scalar())) return select(eq(b, zero), zero, apply(op, {a, b}));
  const Expr quotient = floor_quotient(a, b);
  return select(eq(b, zero), zero, op == Op::Div ? quotient : a - quotient * b);
}

// Computes in 64 bits, and casts back.
Expr legal_integer(const Expr& e) {
  const Scalar wide = is_signed(e.scalar()) ? Scalar::I64 : Scalar::U64;
  const auto exact = [&](size_t i) { return cast(wide, e[i]); };
  // Where only an operand's low bits matter, it need not have been narrowed.
  const auto loose = [&](size_t i) {
    const bool is_narrowed = e[i].is(Op::Cast) && is_integer(e[i][0].scalar());
    return cast(wide, is_narrowed ? e[i][0] : e[i]);
  };
  const auto count = [&] { return bits_of(e.scalar()) == 64 ? exact(1) : exact(1) & (bits_of(e.scalar()) - 1); };
  const auto narrowed = [&](const Expr& result) { return cast(e.scalar(), result); };
  switch (e->op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return bits_of(e.scalar()) == 64 ? e : narrowed(apply(e->op, {loose(0), loose(1)}));
    case Op::Neg: return narrowed(-loose(0));
    case Op::Abs: return wide == Scalar::U64 ? e[0] : narrowed(max(exact(0), -exact(0)));
    case Op::Shl: return narrowed(apply(Op::Shl, {loose(0), count()}));
    case Op::Shr: return narrowed(apply(Op::Shr, {exact(0), count()}));
    case Op::Div:
    case Op::Mod: return narrowed(divided(e->op, exact(0), exact(1)));
    default: return e;
  }
}

Expr legal(const Expr& e) {
  if (e.is(Op::Cast)) return legal_cast(e);
  if (is_integer(e.scalar())) return legal_integer(e);
  if (!is_float(e.scalar())) return e;
  // The machine's min and max pass over a NaN.
  if (e.is(Op::Min) || e.is(Op::Max)) return select(both(is_number(e[0]), is_number(e[1])), e, e[0] + e[1]);
  if (!e.is(Op::Floor) && !e.is(Op::Ceil) && !e.is(Op::Round)) return e;
  // It rounds by way of an integer. A float too large for that is whole already.
  return select(lt(apply(Op::Abs, {e[0]}), float_constant(e.scalar(), 0x1p52)), e, e[0]);
}

}  // namespace

void legalise(Nest& nest) {
  for (Body* body : {&nest.entry, &nest.body})
    walk(*body, [](Stmt& stmt) { for_each_expr(stmt, [](Expr& e) { e = rewrite(e, legal); }); });
}

}  // namespace plait::riscv
