#include <fmt/format.h>
#include <llvm/ADT/ScopeExit.h>
#include <png.h>

#include <array>
#include <cstring>

#include "runtime/codecs.h"
#include "support/error.h"

namespace plait {
namespace {

// Deflate cannot do better than this, so a header that claims more is caught before anything is allocated.
constexpr size_t kBestCompression = 1032;

void ignore_warning(png_structp /*state*/, png_const_charp /*message*/) {}

Picture read_png(std::string_view bytes, bool keeps_indices) {
  const auto fail = [](png_structp, png_const_charp message) {
    throw Error(ErrorKind::Input, fmt::format("the PNG is damaged: {}", message), {}, "copy or export the image again");
  };
  png_structp state = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, ignore_warning);
  png_infop info = png_create_info_struct(state);
  const auto destroy = llvm::make_scope_exit([&] { png_destroy_read_struct(&state, &info, nullptr); });
  if (info == nullptr) throw std::bad_alloc();
  std::string_view rest = bytes;
  png_set_read_fn(state, &rest, [](png_structp reading, png_bytep into, size_t count) {
    auto& left = *static_cast<std::string_view*>(png_get_io_ptr(reading));
    if (left.copy(reinterpret_cast<char*>(into), count) < count) png_error(reading, "the file is cut off");
    left.remove_prefix(count);
  });
  png_set_user_limits(state, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  // Otherwise a tRNS chunk with a wrong checksum is dropped, and the alpha channel with it.
  png_set_crc_action(state, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
  png_read_info(state, info);
  if (png_get_rowbytes(state, info) / kBestCompression * png_get_image_height(state, info) > rest.size())
    png_error(state, "the file is cut off, or its header claims too many pixels");
  const bool has_palette = png_get_color_type(state, info) == PNG_COLOR_TYPE_PALETTE;
  keeps_indices ? png_set_packing(state) : png_set_expand(state);
  png_set_swap(state);
  png_set_interlace_handling(state);
  png_read_update_info(state, info);
  Picture picture{
      {png_get_bit_depth(state, info) == 16 ? Scalar::U16 : Scalar::U8,
       {png_get_image_height(state, info), png_get_image_width(state, info), png_get_channels(state, info)}}};
  png_read_image(state, rows_of(picture.pixels).data());
  png_read_end(state, info);
  png_uint_32 size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(state, info, &size, &exif) != 0) picture.exif.assign(exif, exif + size);
  if (has_palette && !keeps_indices) picture.indices = read_png(bytes, true).pixels;
  return picture;
}

}  // namespace

Picture decode_png(std::string_view bytes) { return read_png(bytes, false); }

std::string encode_png(const Array& pixels) {
  static constexpr std::array kColourTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                              PNG_COLOR_TYPE_RGB_ALPHA};
  const Shape& shape = pixels.shape();
  if (shape[0] > PNG_UINT_31_MAX || shape[1] > PNG_UINT_31_MAX) {
    throw Error(ErrorKind::Limit, fmt::format("a PNG has at most {} pixels a side", PNG_UINT_31_MAX), {},
                "write a .npy file");
  }
  const auto fail = [](png_structp, png_const_charp message) {
    throw Error(ErrorKind::Input, fmt::format("PNG encoding failed: {}", message));
  };
  png_structp state = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, ignore_warning);
  png_infop info = png_create_info_struct(state);
  const auto destroy = llvm::make_scope_exit([&] { png_destroy_write_struct(&state, &info); });
  if (info == nullptr) throw std::bad_alloc();
  std::string bytes;
  const auto append = [](png_structp writing, png_bytep from, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(writing))->append(reinterpret_cast<const char*>(from), count);
  };
  png_set_write_fn(state, &bytes, append, [](png_structp) {});
  png_set_user_limits(state, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_IHDR(state, info, shape[1], shape[0], bits_of(pixels.scalar()), kColourTypes.at(shape[2] - 1),
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  std::vector<png_bytep> rows = rows_of(pixels);
  png_set_rows(state, info, rows.data());
  png_write_png(state, info, PNG_TRANSFORM_SWAP_ENDIAN, nullptr);
  return bytes;
}

}  // namespace plait
