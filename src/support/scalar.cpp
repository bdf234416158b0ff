#include "support/scalar.h"

#include <llvm/ADT/APFloat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "plait/runtime.h"

namespace plait {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64",
                                                         "f16", "bf16", "f32", "f64", "i64", "c64", "c128", ""});

const llvm::fltSemantics& format_of(Scalar half) {
  return half == Scalar::F16 ? llvm::APFloat::IEEEhalf() : llvm::APFloat::BFloat();
}

}  // namespace

int bytes_of(Scalar s) {
  static constexpr std::array kBytes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 8, 16, 8};
  return kBytes[static_cast<size_t>(s)];
}

int type_code_of(Scalar s) {
  if (s == Scalar::Bool) return PLAIT_BOOL;
  if (s == Scalar::BF16) return PLAIT_BFLOAT;
  if (is_complex(s)) return PLAIT_COMPLEX;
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
  if (found == kNames.end() || name.empty()) return std::nullopt;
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
  llvm::APFloat half(std::isnan(value) ? std::copysign(NAN, value) : value);
  bool is_inexact = false;
  half.convert(format_of(s), llvm::RoundingMode::NearestTiesToEven, &is_inexact);
  return static_cast<int64_t>(half.bitcastToAPInt().getZExtValue());
}

double decode_float(Scalar s, int64_t bits) {
  if (s == Scalar::F64) return std::bit_cast<double>(bits);
  if (s == Scalar::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return llvm::APFloat(format_of(s), llvm::APInt(16, static_cast<uint16_t>(bits))).convertToFloat();
}

}  // namespace plait
