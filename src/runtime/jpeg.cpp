#include <fmt/format.h>
#include <llvm/ADT/ScopeExit.h>

#include <array>
#include <cstdio>

// These need <cstdio> first, and this order.
#include <jpeglib.h>

#include <jerror.h>

#include "runtime/codecs.h"
#include "support/error.h"

namespace plait {
namespace {

constexpr int kQuality = 95;
constexpr std::string_view kExifMark("Exif\0\0", 6);

jpeg_error_mgr throwing_errors() {
  jpeg_error_mgr errors{};
  jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr state) {
    if (state->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    std::array<char, JMSG_LENGTH_MAX> message{"the file is cut off"};
    if (state->err->msg_code != JWRN_JPEG_EOF) state->err->format_message(state, message.data());
    throw Error(ErrorKind::Input, fmt::format("the JPEG is damaged or of an unsupported kind: {}", message.data()), {},
                "copy or export the image again");
  };
  // After the other warnings libjpeg would make up the pixels that it lacks.
  errors.emit_message = [](j_common_ptr state, int level) {
    const int code = state->err->msg_code;
    if (level < 0 && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM && code != JWRN_EXTRANEOUS_DATA)
      state->err->error_exit(state);
  };
  return errors;
}

// Without a colour profile, as browsers do it. Adobe's programs, and all that follow them, store the inks inverted.
Array rgb_of_cmyk(const Array& inks) {
  Array pixels(Scalar::U8, {inks.shape()[0], inks.shape()[1], 3});
  for (int64_t i = 0; i < pixels.count(); ++i)
    pixels.set(i, ((inks.get((i / 3 * 4) + (i % 3)) * inks.get((i / 3 * 4) + 3)) + 127) / 255);
  return pixels;
}

}  // namespace

Picture decode_jpeg(std::string_view bytes) {
  jpeg_error_mgr errors = throwing_errors();
  jpeg_decompress_struct state{.err = &errors};
  const auto destroy = llvm::make_scope_exit([&] { jpeg_destroy_decompress(&state); });
  jpeg_create_decompress(&state);
  jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&state, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(&state, TRUE);
  Picture picture{{Scalar::U8, {state.image_height, state.image_width, state.num_components}}};
  if (state.out_color_space == JCS_UNKNOWN)
    throw Error(ErrorKind::Input, "the JPEG is neither grey, RGB nor CMYK", {}, "convert it to RGB");
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifMark) && picture.exif.empty()) picture.exif = data.substr(kExifMark.size());
  }
  jpeg_start_decompress(&state);
  for (JSAMPROW row : rows_of(picture.pixels)) jpeg_read_scanlines(&state, &row, 1);
  jpeg_finish_decompress(&state);
  if (state.out_color_space == JCS_CMYK) picture.pixels = rgb_of_cmyk(picture.pixels);
  return picture;
}

std::string encode_jpeg(const Array& pixels) {
  const Shape& shape = pixels.shape();
  if (shape[0] > JPEG_MAX_DIMENSION || shape[1] > JPEG_MAX_DIMENSION) {
    throw Error(ErrorKind::Limit, fmt::format("a JPEG has at most {} pixels a side", JPEG_MAX_DIMENSION), {},
                "write a .png file");
  }
  jpeg_error_mgr errors = throwing_errors();
  jpeg_compress_struct state{.err = &errors};
  // The buffer of jpeg_mem_dest cannot be freed safely after an error, and a stream's can.
  char* bytes = nullptr;
  size_t size = 0;
  FILE* stream = ::open_memstream(&bytes, &size);
  if (stream == nullptr) throw std::bad_alloc();
  const auto destroy = llvm::make_scope_exit([&] {
    jpeg_destroy_compress(&state);
    std::fclose(stream);
    std::free(bytes);
  });
  jpeg_create_compress(&state);
  jpeg_stdio_dest(&state, stream);
  state.image_height = shape[0];
  state.image_width = shape[1];
  state.input_components = static_cast<int>(shape[2]);
  state.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, kQuality, TRUE);
  jpeg_start_compress(&state, TRUE);
  jpeg_write_scanlines(&state, rows_of(pixels).data(), state.image_height);
  jpeg_finish_compress(&state);
  return {bytes, size};
}

}  // namespace plait
