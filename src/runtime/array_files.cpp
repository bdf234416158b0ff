#include "runtime/array_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "runtime/archives.h"
#include "runtime/npy.h"
#include "support/error.h"
#include "support/files.h"

namespace plait {
namespace {

// It holds every value of every type exactly.
long double value_of(Scalar scalar, int64_t bits) {
  if (is_float(scalar)) return decode_float(scalar, bits);
  return scalar == Scalar::U64 ? static_cast<long double>(static_cast<uint64_t>(bits)) : bits;
}

size_t position_among(const std::vector<std::string>& names, const WantedArray& wanted) {
  const std::string& name = wanted.part.empty() ? wanted.name : wanted.part;
  if (const auto found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
  if (wanted.part.empty() && names.size() == 1) return 0;
  if (names.empty()) throw Error(ErrorKind::Input, "it holds no arrays");
  throw Error(ErrorKind::Input, "it holds no array called " + name, {},
              "choose one as FILE:NAME; " + suggest(name, names, "its arrays are"));
}

Array stored_array(std::string_view bytes, const WantedArray& wanted) {
  const auto choose = [&](const std::vector<std::string>& names) { return position_among(names, wanted); };
  const bool takes_bf16 = wanted.scalar == Scalar::BF16;
  if (is_npz(bytes)) return parse_npz(bytes, choose, takes_bf16);
  if (is_safetensors(bytes)) return parse_safetensors(bytes, choose);
  if (!is_npy(bytes))
    throw Error(ErrorKind::Input, "this is not a .npy, .npz, .safetensors, PNG or JPEG file", {},
                "save an array with numpy.save, and an image as a PNG");
  if (!wanted.part.empty()) throw Error(ErrorKind::Input, "a .npy file has no part called " + wanted.part);
  return parse_npy(bytes, takes_bf16);
}

}  // namespace

Array converted(const Array& array, Scalar scalar) {
  if (array.scalar() == scalar) return array;
  Array result(scalar, array.shape());
  if (is_complex(array.scalar()) && !is_complex(scalar)) {
    throw Error(ErrorKind::Input, fmt::format("it is {}, and {} is not complex", array.type_name(), to_string(scalar)),
                {}, "save its real part, or declare c64 or c128");
  }
  if (is_complex(scalar)) {
    const Array parts = converted(array.parts(), part_type(scalar));
    const int64_t step = is_complex(array.scalar()) ? 1 : 2;
    Array places = result.parts();
    for (int64_t i = 0; i < parts.count(); ++i) places.set(i * step, parts.get(i));
    return result;
  }
  const auto lowest = static_cast<long double>(is_float(scalar) ? 0 : lowest_of(scalar));
  const auto highest = static_cast<long double>(is_float(scalar) ? 0 : highest_of(scalar));
  const bool rounds = is_float(scalar) && is_float(array.scalar());
  for (int64_t i = 0; i < array.count(); ++i) {
    const long double value = value_of(array.scalar(), array.get(i));
    int64_t bits = 0;
    if (is_float(scalar)) {
      bits = encode_float(scalar, static_cast<double>(value));
    } else if (value >= lowest && value <= highest) {
      bits = value < 0 ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value));
    }
    const long double kept = value_of(scalar, bits);
    if (rounds ? std::isinf(kept) && !std::isinf(value) : kept != value) {
      throw Error(ErrorKind::Input,
                  fmt::format("it is {}, and {} cannot hold its element [{}], which is {}", array.type_name(),
                              to_string(scalar), fmt::join(array.cell_at(i), ", "),
                              format_element(array.scalar(), array.get(i))),
                  {}, fmt::format("convert it to {} first, or declare another type", to_string(scalar)));
    }
    result.set(i, bits);
  }
  return result;
}

Array parse_array(std::string_view bytes, const WantedArray& wanted, std::vector<std::string>& notes) {
  if (is_image(bytes)) {
    WantedArray real = wanted;
    real.scalar = part_type(wanted.scalar);
    return converted(parse_image(bytes, real, notes), wanted.scalar);
  }
  const Array stored = stored_array(bytes, wanted);
  if (stored.scalar() != wanted.scalar)
    notes.push_back(fmt::format("converted from {} to {}", to_string(stored.scalar()), to_string(wanted.scalar)));
  return converted(stored, wanted.scalar);
}

Array read_array(const std::string& path, WantedArray wanted, std::vector<std::string>& notes) {
  std::error_code ignored;
  std::string file = path;
  for (size_t colon = std::filesystem::exists(path, ignored) ? std::string::npos : path.find(':');
       colon != std::string::npos && file == path; colon = path.find(':', colon + 1)) {
    if (!std::filesystem::exists(path.substr(0, colon), ignored)) continue;
    file = path.substr(0, colon);
    wanted.part = path.substr(colon + 1);
  }
  // The file and the array are in memory together.
  const std::string bytes = read_file(file, physical_memory() / 2);
  try {
    return parse_array(bytes, wanted, notes);
  } catch (Error& error) {
    error.message = fmt::format("cannot read {}: {}", file, error.message);
    throw;
  }
}

}  // namespace plait
