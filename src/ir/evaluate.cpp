#include "ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/error.h"

namespace plait {
namespace {

__int128 widen(Scalar s, int64_t bits) { return s == Scalar::U64 ? __int128{static_cast<uint64_t>(bits)} : bits; }

double float_extreme(bool smallest, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const bool a_is_lower = a < b || (a == b && std::signbit(a));
  return a_is_lower == smallest ? a : b;
}

// Doubles hold more than twice the digits of the narrower types, so rounding twice gives what rounding once would.
int64_t float_op(Op op, Scalar s, std::span<const int64_t> values) {
  const double a = decode_float(s, values[0]);
  const double b = values.size() > 1 ? decode_float(s, values[1]) : 0;
  switch (op) {
    case Op::Add: return encode_float(s, a + b);
    case Op::Sub: return encode_float(s, a - b);
    case Op::Mul: return encode_float(s, a * b);
    case Op::Div: return encode_float(s, a / b);
    case Op::Min: return encode_float(s, float_extreme(true, a, b));
    case Op::Max: return encode_float(s, float_extreme(false, a, b));
    case Op::Neg: return encode_float(s, -a);
    case Op::Abs: return encode_float(s, std::abs(a));
    case Op::Floor: return encode_float(s, std::floor(a));
    case Op::Ceil: return encode_float(s, std::ceil(a));
    case Op::Round: return encode_float(s, std::nearbyint(a));
    case Op::Sqrt: return encode_float(s, std::sqrt(a));
    case Op::Eq: return a == b ? 1 : 0;
    case Op::Lt: return a < b ? 1 : 0;
    case Op::Le: return a <= b ? 1 : 0;
    case Op::Fma: {
      const double c = decode_float(s, values[2]);
      // A term too small to show in an f64 must still break a tie.
      if (s == Scalar::BF16 && (a * b) + c == a * b && a * b * c != 0)
        return encode_float(s, a * b * (a * b * c < 0 ? 1 - 0x1p-30 : 1 + 0x1p-30));
      if (s != Scalar::F32) return encode_float(s, std::fma(a, b, c));
      return encode_float(s, std::fmaf(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)));
    }
    default: internal_error("an operation that floats do not have");
  }
}

int64_t integer_op(Op op, Scalar s, std::span<const int64_t> values) {
  const int64_t x = values[0];
  const int64_t y = values.size() > 1 ? values[1] : 0;
  const auto ux = static_cast<uint64_t>(x);
  const auto uy = static_cast<uint64_t>(y);
  const auto wrap = [s](uint64_t bits) { return wrap_integer(s, static_cast<int64_t>(bits)); };
  const uint64_t count = uy % bits_of(s);
  const int spare = 64 - bits_of(s);
  switch (op) {
    case Op::Add: return wrap(ux + uy);
    case Op::Sub: return wrap(ux - uy);
    case Op::Mul: return wrap(ux * uy);
    case Op::Div: return wrap(is_signed(s) || y == 0 ? floor_div(x, y) : ux / uy);
    case Op::Mod: return wrap(is_signed(s) || y == 0 ? floor_mod(x, y) : ux % uy);
    case Op::Min: return widen(s, x) < widen(s, y) ? x : y;
    case Op::Max: return widen(s, x) < widen(s, y) ? y : x;
    case Op::And:
    case Op::BitAnd: return x & y;
    case Op::Or:
    case Op::BitOr: return x | y;
    case Op::BitXor: return x ^ y;
    case Op::Not: return x ^ 1;
    case Op::Shl: return wrap(ux << count);
    case Op::Shr: return is_signed(s) ? x >> count : wrap(ux >> count);
    case Op::Neg: return wrap(-ux);
    case Op::Abs: return widen(s, x) < 0 ? wrap(-ux) : x;
    case Op::PopCount: return std::popcount(ux << spare);
    case Op::LeadingZeros: return std::min(std::countl_zero(ux << spare), bits_of(s));
    case Op::Eq: return x == y ? 1 : 0;
    case Op::Lt: return widen(s, x) < widen(s, y) ? 1 : 0;
    case Op::Le: return widen(s, x) <= widen(s, y) ? 1 : 0;
    case Op::NonNeg: return x >= 0 ? 1 : 0;
    case Op::IsZero: return x == 0 ? 1 : 0;
    default: internal_error("an operation that integers do not have");
  }
}

int64_t convert(Scalar to, Scalar from, int64_t bits) {
  if (is_float(from)) {
    const double value = decode_float(from, bits);
    if (to == Scalar::Bool) return value != 0 ? 1 : 0;
    if (is_float(to)) return encode_float(to, value);
    if (std::isnan(value)) return 0;
    const auto whole = static_cast<__int128>(std::clamp(value, -0x1p65, 0x1p65));
    return static_cast<int64_t>(std::clamp(whole, lowest_of(to), highest_of(to)));
  }
  if (to == Scalar::Bool) return bits != 0 ? 1 : 0;
  if (to == Scalar::F32) return encode_float(to, static_cast<float>(widen(from, bits)));
  // Bits that an f64 would round away are gathered into one that it keeps.
  if (is_half(to) && std::abs(static_cast<double>(widen(from, bits))) >= 0x1p53)
    bits = (bits | ((bits & 0x7ff) + 0x7ff)) & ~int64_t{0x7ff};
  if (is_float(to)) return encode_float(to, static_cast<double>(widen(from, bits)));
  return wrap_integer(to, bits);
}

}  // namespace

bool can_evaluate(Op op) {
  return (op >= Op::Add && op <= Op::Fma) || (op >= Op::Eq && op <= Op::IsZero && op != Op::Sum);
}

int64_t evaluate(Op op, Scalar result, Scalar operand, std::span<const int64_t> values) {
  if (op == Op::Select) return values[0] != 0 ? values[1] : values[2];
  if (op == Op::Cast) return convert(result, operand, values[0]);
  if (op == Op::Bitcast) return wrap_integer(result, values[0]);
  return is_float(operand) ? float_op(op, operand, values) : integer_op(op, operand, values);
}

int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(-static_cast<uint64_t>(a));
  return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t floor_mod(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  const int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace plait
