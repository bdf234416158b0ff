#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <new>

// These need <cstdio> first, and this order.
#include <jpeglib.h>

#include <jerror.h>

#include "runtime/codecs.h"
#include "support/error.h"

namespace plait {
namespace {

constexpr int kQuality = 95;

// Owns libjpeg's state for one direction, and turns its errors into ours.
template <typename State>
class Jpeg {
 public:
  Jpeg(std::string_view failure, std::string_view hint) : failure_(failure), hint_(hint) {
    state.err = jpeg_std_error(&errors_);
    state.client_data = &landing_;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
  }
  Jpeg(const Jpeg&) = delete;
  Jpeg& operator=(const Jpeg&) = delete;
  ~Jpeg() { jpeg_destroy(common()); }

  template <typename Calls>
  void run(const Calls& calls) {
    if (finishes(landing_, calls)) return;
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw Error(ErrorKind::Limit, "out of memory for libjpeg");
    std::array<char, JMSG_LENGTH_MAX> message{"the file is cut off"};
    if (errors_.msg_code != JWRN_JPEG_EOF) errors_.format_message(common(), message.data());
    throw Error(ErrorKind::Input, fmt::format("{}: {}", failure_, message.data()), {}, std::string(hint_));
  }

  State state{};

 private:
  j_common_ptr common() { return reinterpret_cast<j_common_ptr>(&state); }

  [[noreturn]] static void on_error(j_common_ptr common) { abandon(*static_cast<std::jmp_buf*>(common->client_data)); }

  // After most warnings libjpeg would make up the pixels that it lacks.
  static void on_message(j_common_ptr common, int level) {
    const bool harmless = common->err->msg_code == JWRN_JFIF_MAJOR || common->err->msg_code == JWRN_ADOBE_XFORM;
    if (level < 0 && !harmless) on_error(common);
  }

  std::string_view failure_;
  std::string_view hint_;
  jpeg_error_mgr errors_{};
  std::jmp_buf landing_{};
};

// Collects the output in a string. The buffer of jpeg_mem_dest cannot be freed safely after an error.
struct StringDestination : jpeg_destination_mgr {
  StringDestination() : jpeg_destination_mgr{} {
    init_destination = [](j_compress_ptr state) { grow(state); };
    empty_output_buffer = grow;
    term_destination = [](j_compress_ptr state) {
      auto* self = static_cast<StringDestination*>(state->dest);
      self->bytes.resize(self->bytes.size() - self->free_in_buffer);
    };
  }

  static boolean grow(j_compress_ptr state) {
    auto* self = static_cast<StringDestination*>(state->dest);
    const size_t used = self->bytes.size();
    try {
      self->bytes.resize((2 * used) + 4096);
    } catch (const std::bad_alloc&) {
      state->err->msg_code = JERR_OUT_OF_MEMORY;
    }
    if (self->bytes.size() == used) state->err->error_exit(reinterpret_cast<j_common_ptr>(state));
    self->next_output_byte = reinterpret_cast<JOCTET*>(self->bytes.data()) + used;
    self->free_in_buffer = self->bytes.size() - used;
    return TRUE;
  }

  std::string bytes;
};

JSAMPROW jpeg_row_of(const Array& pixels, int64_t y) {
  return reinterpret_cast<JSAMPROW>(pixels.data()) + (y * pixels.shape()[1] * pixels.shape()[2]);
}

}  // namespace

Array decode_jpeg(std::string_view bytes) {
  Jpeg<jpeg_decompress_struct> jpeg("the JPEG is damaged or of an unsupported kind", "copy or export the image again");
  jpeg_decompress_struct& state = jpeg.state;
  jpeg.run([&] {
    jpeg_create_decompress(&state);
    jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_read_header(&state, TRUE);
  });
  if (state.out_color_space != JCS_GRAYSCALE && state.out_color_space != JCS_RGB) {
    throw Error(ErrorKind::Input, "the JPEG is neither grey nor RGB", {}, "convert it from CMYK to RGB");
  }
  const Array pixels(Scalar::U8, {state.image_height, state.image_width, state.num_components});
  jpeg.run([&] {
    jpeg_start_decompress(&state);
    while (state.output_scanline < state.output_height) {
      JSAMPROW row = jpeg_row_of(pixels, state.output_scanline);
      jpeg_read_scanlines(&state, &row, 1);
    }
    jpeg_finish_decompress(&state);
  });
  return pixels;
}

std::string encode_jpeg(const Array& pixels) {
  const Shape& shape = pixels.shape();
  if (shape[0] > JPEG_MAX_DIMENSION || shape[1] > JPEG_MAX_DIMENSION) {
    throw Error(ErrorKind::Limit, fmt::format("a JPEG has at most {} pixels a side", JPEG_MAX_DIMENSION), {},
                "write a .png file");
  }
  StringDestination destination;
  Jpeg<jpeg_compress_struct> jpeg("JPEG encoding failed", "write a .png file");
  jpeg_compress_struct& state = jpeg.state;
  jpeg.run([&] {
    jpeg_create_compress(&state);
    state.dest = &destination;
    state.image_height = shape[0];
    state.image_width = shape[1];
    state.input_components = static_cast<int>(shape[2]);
    state.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, kQuality, TRUE);
    jpeg_start_compress(&state, TRUE);
    while (state.next_scanline < state.image_height) {
      JSAMPROW row = jpeg_row_of(pixels, state.next_scanline);
      jpeg_write_scanlines(&state, &row, 1);
    }
    jpeg_finish_compress(&state);
  });
  return std::move(destination.bytes);
}

}  // namespace plait
