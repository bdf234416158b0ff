// The element types of arrays and expressions.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace plait {

// Index is the compiler's own: an i64 that is taken never to overflow, so that algebra applies to it.
// Only arguments and the front end's values are complex; expressions work on their parts. A Tuple is the state of a
// fold that carries several values.
enum class Scalar : uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  Index,
  C64,
  C128,
  Tuple
};

constexpr bool is_float(Scalar s) { return s >= Scalar::F16 && s <= Scalar::F64; }
constexpr bool is_half(Scalar s) { return s == Scalar::F16 || s == Scalar::BF16; }
constexpr bool is_signed(Scalar s) { return (s >= Scalar::I8 && s <= Scalar::I64) || s == Scalar::Index; }
constexpr bool is_unsigned(Scalar s) { return s >= Scalar::U8 && s <= Scalar::U64; }
constexpr bool is_integer(Scalar s) { return is_signed(s) || is_unsigned(s); }
constexpr bool is_complex(Scalar s) { return s == Scalar::C64 || s == Scalar::C128; }
// The type of a complex number's parts. Any other type is its own.
constexpr Scalar part_type(Scalar s) { return !is_complex(s) ? s : s == Scalar::C64 ? Scalar::F32 : Scalar::F64; }
constexpr Scalar complex_type(Scalar part) { return part == Scalar::F64 ? Scalar::C128 : Scalar::C64; }

// Bytes in memory. A bool takes one.
int bytes_of(Scalar s);
inline int bits_of(Scalar s) { return 8 * bytes_of(s); }
// The type_code of a plait_array that holds `s`.
int type_code_of(Scalar s);

// The range of an integer type or bool.
__int128 lowest_of(Scalar s);
__int128 highest_of(Scalar s);

std::string_view to_string(Scalar s);
std::optional<Scalar> scalar_named(std::string_view name);

// A scalar's value travels as 64 bits: integers extended by their own sign, floats as their bit pattern.
int64_t wrap_integer(Scalar s, int64_t value);
int64_t encode_float(Scalar s, double value);  // rounds to nearest, ties to even
double decode_float(Scalar s, int64_t bits);

}  // namespace plait
