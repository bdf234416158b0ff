#include "support/scalar.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "plait/runtime.h"

namespace plait {
namespace {

constexpr std::array<std::string_view, 14> kNames = {"bool", "i8",  "i16", "i32",  "i64", "u8",  "u16",
                                                     "u32",  "u64", "f16", "bf16", "f32", "f64", "i64"};

struct HalfFormat {
  int fraction_bits;
  int bias;
  [[nodiscard]] int64_t infinity() const { return int64_t{(2 * bias) + 1} << fraction_bits; }
};

HalfFormat format_of(Scalar s) { return s == Scalar::F16 ? HalfFormat{10, 15} : HalfFormat{7, 127}; }

int64_t encode_half(HalfFormat format, double value) {
  const int64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | format.infinity() | (1 << (format.fraction_bits - 1));
  if (std::isinf(value)) return sign | format.infinity();
  const int exponent = std::max(value == 0 ? -format.bias : std::ilogb(value), 1 - format.bias);
  const auto units = static_cast<int64_t>(std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent)));
  // The hidden bit, and any carry out of the fraction, add themselves to the exponent field.
  return sign | std::min((int64_t{exponent + format.bias - 1} << format.fraction_bits) + units, format.infinity());
}

double decode_half(HalfFormat format, int64_t bits) {
  const int64_t magnitude = bits & 0x7fff;
  const int exponent = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  const int64_t units = magnitude - (int64_t{exponent - 1} << format.fraction_bits);
  double value = std::ldexp(static_cast<double>(units), exponent - format.bias - format.fraction_bits);
  if (magnitude == format.infinity()) value = std::numeric_limits<double>::infinity();
  if (magnitude > format.infinity()) value = std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000) != 0 ? -value : value;
}

}  // namespace

int bytes_of(Scalar s) {
  static constexpr std::array kBytes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8};
  return kBytes[static_cast<size_t>(s)];
}

int type_code_of(Scalar s) {
  if (s == Scalar::Bool) return PLAIT_BOOL;
  if (s == Scalar::BF16) return PLAIT_BFLOAT;
  if (is_float(s)) return PLAIT_FLOAT;
  return is_signed(s) ? PLAIT_INT : PLAIT_UINT;
}

__int128 lowest_of(Scalar s) { return is_signed(s) ? -(__int128{1} << (bits_of(s) - 1)) : 0; }

__int128 highest_of(Scalar s) {
  if (s == Scalar::Bool) return 1;
  return (__int128{1} << (bits_of(s) - (is_signed(s) ? 1 : 0))) - 1;
}

std::string_view to_string(Scalar s) { return kNames[static_cast<size_t>(s)]; }

std::optional<Scalar> scalar_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Scalar>(found - kNames.begin());
}

int64_t wrap_integer(Scalar s, int64_t value) {
  const int spare = 64 - bits_of(s);
  const uint64_t shifted = static_cast<uint64_t>(value) << spare;
  return is_signed(s) ? static_cast<int64_t>(shifted) >> spare : static_cast<int64_t>(shifted >> spare);
}

int64_t encode_float(Scalar s, double value) {
  if (s == Scalar::F64) return std::bit_cast<int64_t>(value);
  if (s == Scalar::F32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return encode_half(format_of(s), value);
}

double decode_float(Scalar s, int64_t bits) {
  if (s == Scalar::F64) return std::bit_cast<double>(bits);
  if (s == Scalar::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return decode_half(format_of(s), bits);
}

}  // namespace plait
