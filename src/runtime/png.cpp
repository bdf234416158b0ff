#include <fmt/format.h>
#include <png.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "runtime/codecs.h"
#include "support/error.h"

namespace plait {
namespace {

// Deflate cannot do better than this, so a header that claims more is caught before anything is allocated.
constexpr size_t kBestCompression = 1032;

// Owns libpng's state, and turns its errors into ours.
class Png {
 public:
  enum class Direction : uint8_t { Read, Write };

  explicit Png(Direction direction) : reading_(direction == Direction::Read) {
    const auto create = reading_ ? png_create_read_struct : png_create_write_struct;
    state = create(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    info = png_create_info_struct(state);
    if (info == nullptr) {
      destroy();
      throw Error(ErrorKind::Limit, "out of memory for libpng");
    }
    png_set_error_fn(state, this, on_error, [](png_structp, png_const_charp) {});
    png_set_user_limits(state, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;
  ~Png() { destroy(); }

  template <typename Calls>
  void run(const Calls& calls) {
    if (finishes(landing_, calls)) return;
    if (!reading_) throw Error(ErrorKind::Input, fmt::format("PNG encoding failed: {}", message_.data()));
    throw Error(ErrorKind::Input, fmt::format("the PNG is damaged: {}", message_.data()), {},
                "copy or export the image again");
  }

  png_structp state = nullptr;
  png_infop info = nullptr;

 private:
  [[noreturn]] static void on_error(png_structp state, png_const_charp message) {
    auto* self = static_cast<Png*>(png_get_error_ptr(state));
    std::snprintf(self->message_.data(), self->message_.size(), "%s", message);
    abandon(self->landing_);
  }

  void destroy() {
    if (reading_) {
      png_destroy_read_struct(&state, &info, nullptr);
    } else {
      png_destroy_write_struct(&state, &info);
    }
  }

  bool reading_;
  std::jmp_buf landing_{};
  std::array<char, 256> message_{};
};

void read_bytes(png_structp state, png_bytep into, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(state));
  if (rest.size() < count) png_error(state, "the file is cut off");
  std::memcpy(into, rest.data(), count);
  rest.remove_prefix(count);
}

void write_bytes(png_structp state, png_bytep from, size_t count) {
  bool stored = true;
  try {
    static_cast<std::string*>(png_get_io_ptr(state))->append(reinterpret_cast<const char*>(from), count);
  } catch (const std::bad_alloc&) {
    stored = false;
  }
  if (!stored) png_error(state, "out of memory");
}

png_bytep row_of(const Array& pixels, int64_t y) {
  return reinterpret_cast<png_bytep>(pixels.data()) + (y * (pixels.bytes() / pixels.shape()[0]));
}

}  // namespace

Array decode_png(std::string_view bytes) {
  Png png(Png::Direction::Read);
  int passes = 0;
  png.run([&] {
    png_set_read_fn(png.state, &bytes, read_bytes);
    // Otherwise a tRNS chunk with a wrong checksum is dropped, and the alpha channel with it.
    png_set_crc_action(png.state, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_read_info(png.state, png.info);
    if (png_get_rowbytes(png.state, png.info) / kBestCompression * png_get_image_height(png.state, png.info) >
        bytes.size()) {
      png_error(png.state, "the file is cut off, or its header claims too many pixels");
    }
    png_set_expand(png.state);  // palettes to RGB, tRNS to alpha, narrow greys to 8 bits
    png_set_swap(png.state);
    passes = png_set_interlace_handling(png.state);
    png_read_update_info(png.state, png.info);
  });
  const int64_t height = png_get_image_height(png.state, png.info);
  const Array pixels(png_get_bit_depth(png.state, png.info) == 16 ? Scalar::U16 : Scalar::U8,
                     {height, png_get_image_width(png.state, png.info), png_get_channels(png.state, png.info)});
  png.run([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < height; ++y) png_read_row(png.state, row_of(pixels, y), nullptr);
    }
    png_read_end(png.state, nullptr);
  });
  return pixels;
}

std::string encode_png(const Array& pixels) {
  static constexpr std::array kColourTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                              PNG_COLOR_TYPE_RGB_ALPHA};
  const Shape& shape = pixels.shape();
  const int colour_type = kColourTypes.at(shape[2] - 1);
  if (shape[0] > PNG_UINT_31_MAX || shape[1] > PNG_UINT_31_MAX) {
    throw Error(ErrorKind::Limit, fmt::format("a PNG has at most {} pixels a side", PNG_UINT_31_MAX), {},
                "write a .npy file");
  }
  std::string bytes;
  Png png(Png::Direction::Write);
  png.run([&] {
    png_set_write_fn(png.state, &bytes, write_bytes, [](png_structp) {});
    png_set_IHDR(png.state, png.info, shape[1], shape[0], bits_of(pixels.scalar()), colour_type, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png.state, png.info);
    png_set_swap(png.state);
    for (int64_t y = 0; y < shape[0]; ++y) png_write_row(png.state, row_of(pixels, y));
    png_write_end(png.state, nullptr);
  });
  return bytes;
}

}  // namespace plait
