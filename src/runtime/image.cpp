#include "runtime/image.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <filesystem>

#include "runtime/codecs.h"
#include "support/error.h"
#include "support/files.h"

namespace plait {
namespace {

// Red, green, blue and alpha, from 0 to 1.
using Colour = std::array<double, 4>;

// Where an image's samples lie in an array.
struct Layout {
  int64_t height;
  int64_t width;
  int64_t channels;
  bool planar;

  [[nodiscard]] int64_t position(int64_t pixel, int64_t channel) const {
    return planar ? (channel * height * width) + pixel : (pixel * channels) + channel;
  }
  [[nodiscard]] Shape shape(int rank) const {
    if (rank == 2) return {height, width};
    return planar ? Shape{channels, height, width} : Shape{height, width, channels};
  }
  [[nodiscard]] bool has_colour() const { return channels >= 3; }
  [[nodiscard]] bool has_alpha() const { return channels % 2 == 0; }
};

Layout layout_of(const Shape& shape, bool planar) {
  if (shape.size() == 2) return {shape[0], shape[1], 1, false};
  return planar ? Layout{shape[1], shape[2], shape[0], true} : Layout{shape[0], shape[1], shape[2], false};
}

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

void check_type(Scalar scalar, int rank) {
  if (scalar != Scalar::U8 && scalar != Scalar::U16 && !is_float(scalar)) {
    throw Error(ErrorKind::Input, fmt::format("an image's elements cannot be {}", to_string(scalar)), {},
                "use u8, u16 or a float type, or a .npy file");
  }
  if (rank != 2 && rank != 3) {
    throw Error(ErrorKind::Input, fmt::format("an image has rank 2 or 3, not {}", rank), {}, "use a .npy file");
  }
}

void check_channels(int64_t channels, bool planar) {
  if (channels >= 1 && channels <= 4) return;
  throw Error(ErrorKind::Input, fmt::format("an image has 1 to 4 channels, not {}", channels), {},
              fmt::format("the array is taken to be {}", planar ? "[C, H, W]" : "[H, W, C]"));
}

double white_of(Scalar scalar) { return scalar == Scalar::U8 ? 255 : 65535; }

double get_sample(const Array& array, int64_t position) {
  if (!is_float(array.scalar())) return static_cast<double>(array.get(position)) / white_of(array.scalar());
  const double value = decode_float(array.scalar(), array.get(position));
  return value > 0 ? std::min(value, 1.0) : 0;
}

void set_sample(Array& array, int64_t position, double value) {
  const Scalar scalar = array.scalar();
  array.set(position, is_float(scalar) ? encode_float(scalar, value) : std::llrint(value * white_of(scalar)));
}

Colour get_pixel(const Array& array, const Layout& layout, int64_t pixel) {
  const auto channel = [&](int64_t c) { return get_sample(array, layout.position(pixel, c)); };
  const double first = channel(0);
  const double alpha = layout.has_alpha() ? channel(layout.channels - 1) : 1;
  return layout.has_colour() ? Colour{first, channel(1), channel(2), alpha} : Colour{first, first, first, alpha};
}

// Rec. 601's weights, arranged so that a grey stays exactly what it is.
double luma(const Colour& c) { return c[1] + (0.299 * (c[0] - c[1])) + (0.114 * (c[2] - c[1])); }

void set_pixel(Array& array, const Layout& layout, int64_t pixel, const Colour& colour) {
  if (layout.has_colour()) {
    for (int c = 0; c < 3; ++c) set_sample(array, layout.position(pixel, c), colour[c]);
  } else {
    set_sample(array, layout.position(pixel, 0), luma(colour));
  }
  if (layout.has_alpha()) set_sample(array, layout.position(pixel, layout.channels - 1), colour[3]);
}

Array convert(const Array& source, const Layout& from, Scalar scalar, int rank, int64_t channels, bool planar) {
  const Layout to{from.height, from.width, channels, planar};
  if (scalar == source.scalar() && planar == from.planar && to.shape(rank) == source.shape()) return source;
  Array result(scalar, to.shape(rank));
  for (int64_t pixel = 0; pixel < to.height * to.width; ++pixel) {
    set_pixel(result, to, pixel, get_pixel(source, from, pixel));
  }
  return result;
}

Array decode(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes);
  throw Error(ErrorKind::Input, "this is neither a PNG nor a JPEG", {}, "convert the image to one of them");
}

std::string encode(const std::string& path, const Array& array, bool planar) {
  if (!is_image_path(path)) {
    throw Error(ErrorKind::Input, "the name tells no image format", {}, "end it in .png, .jpg or .jpeg");
  }
  check_type(array.scalar(), static_cast<int>(array.shape().size()));
  const Layout layout = layout_of(array.shape(), planar);
  check_channels(layout.channels, planar);
  if (array.count() == 0) {
    throw Error(ErrorKind::Input, fmt::format("{} has no pixels", array.type_name()), {}, "use a .npy file");
  }
  if (extension_of(path) != ".png") {
    return encode_jpeg(convert(array, layout, Scalar::U8, 3, layout.has_colour() ? 3 : 1, false));
  }
  const Scalar sample = array.scalar() == Scalar::U16 ? Scalar::U16 : Scalar::U8;
  return encode_png(convert(array, layout, sample, 3, layout.channels, false));
}

}  // namespace

bool is_image_path(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

Array read_image(const std::string& path, Scalar scalar, int rank, std::optional<int64_t> channels, bool planar) {
  const std::string bytes = read_file(path, physical_memory() / 2);
  try {
    check_type(scalar, rank);
    const Array pixels = decode(bytes);
    const Layout layout = layout_of(pixels.shape(), false);
    const int64_t wanted = rank == 2 ? 1 : channels.value_or(layout.channels);
    check_channels(wanted, planar);
    return convert(pixels, layout, scalar, rank, wanted, planar);
  } catch (Error& error) {
    error.message = fmt::format("cannot read {}: {}", path, error.message);
    throw;
  }
}

void write_image(const std::string& path, const Array& array, bool planar) {
  std::string bytes;
  try {
    bytes = encode(path, array, planar);
  } catch (Error& error) {
    error.message = fmt::format("cannot write {}: {}", path, error.message);
    throw;
  }
  write_file(path, {bytes});
}

}  // namespace plait
