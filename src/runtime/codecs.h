// Image formats in memory. Pixels are u8[H, W, C] or u16[H, W, C], with one to four channels.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/array.h"

namespace plait {

struct Picture {
  Array pixels;
  std::optional<Array> indices;  // into its palette, as u8[H, W, 1]
  std::string exif;              // from its TIFF header on
};

// Both libraries let a handler of errors leave by an exception.
Picture decode_png(std::string_view bytes);
std::string encode_png(const Array& pixels);

// Only u8, and only one channel or three.
Picture decode_jpeg(std::string_view bytes);
std::string encode_jpeg(const Array& pixels);

// Where each row of the pixels starts.
inline std::vector<unsigned char*> rows_of(const Array& pixels) {
  std::vector<unsigned char*> rows(pixels.shape()[0]);
  for (size_t y = 0; y < rows.size(); ++y)
    rows[y] = reinterpret_cast<unsigned char*>(pixels.data()) + (y * (pixels.bytes() / rows.size()));
  return rows;
}

}  // namespace plait
