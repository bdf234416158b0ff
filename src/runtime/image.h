// PNG and JPEG files as arrays. Rank 2 is [H, W], grey; rank 3 is [H, W, C] or, if planar, [C, H, W].
// One to four channels are grey, grey and alpha, RGB, and RGBA. Elements are u8, u16, or floats from 0 to 1.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/array.h"

namespace plait {

// Whether the path ends in .png, .jpg or .jpeg, in any case.
bool is_image_path(const std::string& path);

// Converts to the type and channel count asked for; without `channels`, rank 3 has the file's own. The content, not the
// name, tells the format. Gamma, colour profiles and orientation are ignored. A damaged file is an input error.
Array read_image(const std::string& path, Scalar scalar, int rank, std::optional<int64_t> channels, bool planar);

// Writes 8 bits a sample, but for u16 in a PNG. Floats are clamped and rounded, and NaN is 0. A JPEG drops alpha.
void write_image(const std::string& path, const Array& array, bool planar);

}  // namespace plait
