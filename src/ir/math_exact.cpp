// The functions whose results are exact.
#include "ir/algorithm.h"
#include "ir/exits.h"
#include "ir/math.h"
#include "ir/math_parts.h"

namespace plait {
namespace {

Scalar unsigned_like(Scalar scalar) {
  const int bytes = bytes_of(scalar);
  return bytes == 1 ? Scalar::U8 : bytes == 2 ? Scalar::U16 : bytes == 4 ? Scalar::U32 : Scalar::U64;
}

// `rest` less a multiple of `divisor`, which takes away nearly as many leading bits as a float has.
Expr reduced_once(const Expr& rest, const Expr& divisor) {
  const math::Format f(rest);
  const int digits = f.fraction_bits();
  const Expr normal = select(lt(divisor, f(std::ldexp(1, 1 - f.bias()))), divisor * f(std::ldexp(1, digits)), divisor);
  // The divisor's digits at the exponent of the rest, and then so far down that the quotient is still a whole float.
  const Expr beside = f.from_bits(
      apply(Op::BitOr, {math::mask(f.bits(normal), f.fraction_mask()), math::mask(f.bits(rest), ~f.fraction_mask())}));
  const Expr lowered = beside * f(std::ldexp(1, 2 - digits));
  const Expr multiple = select(lt(divisor, lowered), lowered, divisor);
  const Expr left = math::fma(-apply(Op::Floor, {rest / multiple}), multiple, rest);
  return select(lt(left, f(0)), left + multiple, left);
}

}  // namespace

Expr define_bit_count(Op op, const Expr& x) {
  const int bits = bits_of(x.scalar());
  const Scalar type = unsigned_like(x.scalar());
  Expr word = cast(type, x);
  if (op == Op::LeadingZeros) {
    for (int shift = 1; shift < bits; shift *= 2) word = apply(Op::BitOr, {word, math::shift_right(word, shift)});
    word = apply(Op::BitXor, {word, constant(type, -1)});
  }
  word = word - math::mask(math::shift_right(word, 1), 0x5555555555555555);
  word = math::mask(word, 0x3333333333333333) + math::mask(math::shift_right(word, 2), 0x3333333333333333);
  word = math::mask(word + math::shift_right(word, 4), 0x0f0f0f0f0f0f0f0f);
  return cast(x.scalar(), math::shift_right(word * constant(type, 0x0101010101010101), bits - 8));
}

Expr copy_sign(const Expr& magnitude, const Expr& sign) {
  const Scalar type = unsigned_like(sign.scalar());
  const auto top = static_cast<int64_t>(uint64_t{1} << (bits_of(type) - 1));
  return bitcast(sign.scalar(),
                 apply(Op::BitOr, {math::mask(bitcast(type, magnitude), ~top), math::mask(bitcast(type, sign), top)}));
}

Expr truncated(const Expr& x) { return copy_sign(apply(Op::Floor, {math::abs(x)}), x); }

Expr float_remainder(const Expr& x, const Expr& y, const std::string& mark) {
  if (is_half(x.scalar())) return cast(x.scalar(), float_remainder(cast(Scalar::F32, x), cast(Scalar::F32, y), mark));
  const math::Format f(x);
  const Expr divisor = math::abs(y);
  const Expr is_defined = both(lt(math::abs(x), f(math::kInfinity)), lt(f(0), divisor));
  const Expr state = variable("rest" + mark, Scalar::Tuple);
  const Expr next = reduced_once(member(state, 1, x.scalar()), divisor);
  const Expr most = (2 * f.bias() + f.fraction_bits()) / (f.fraction_bits() - 3) + 2;
  const Expr last =
      fold({variable("turn" + mark), 0, trips(member(state, 0, Scalar::Bool), most)}, state,
           tuple({both(is_defined, le(divisor, math::abs(x))), math::abs(x)}), tuple({le(divisor, next), next}));
  return select(is_defined, copy_sign(member(last, 1, x.scalar()), x), f(math::kNan));
}

}  // namespace plait
