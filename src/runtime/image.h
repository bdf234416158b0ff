// PNG and JPEG files as arrays. Rank 2 is [H, W], grey; rank 3 is [H, W, C] or, if planar, [C, H, W].
// One to four channels are grey, grey and alpha, RGB, and RGBA. Elements are u8, u16, bools, or floats from 0 to 1.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/array.h"

namespace plait {

// What a file is to become.
struct WantedArray {
  Scalar scalar = Scalar::U8;
  int rank = 3;
  std::optional<int64_t> channels;  // of an image of rank 3; by default the file's own
  bool planar = false;
  std::string name;  // an archive's array of this name is taken, unless `part` says otherwise
  std::string part;  // an archive's array; or "indices" or "brightness" for an image with a palette
};

bool is_image(std::string_view bytes);
// Turns it upright as its EXIF data says. Gamma and colour profiles are ignored. A damaged file is an input error.
Array parse_image(std::string_view bytes, const WantedArray& wanted, std::vector<std::string>& notes);

// Whether the path ends in .png, .jpg or .jpeg, in any case.
bool is_image_path(const std::string& path);
// Writes 8 bits a sample, but for u16 in a PNG. Floats are clamped and rounded, and NaN is 0. A JPEG drops alpha.
void write_image(const std::string& path, const Array& array, bool planar);

}  // namespace plait
