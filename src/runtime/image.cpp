#include "runtime/image.h"

#include <fmt/format.h>
#include <libexif/exif-data.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "runtime/array_files.h"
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

void check_type(Scalar scalar, int rank) {
  if (scalar != Scalar::U8 && scalar != Scalar::U16 && scalar != Scalar::Bool && !is_float(scalar)) {
    throw Error(ErrorKind::Input, fmt::format("an image's elements cannot be {}", to_string(scalar)), {},
                "use u8, u16, bool or a float type, or a .npy file");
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

double white_of(Scalar scalar) { return static_cast<double>(highest_of(scalar)); }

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

// From 1, which is upright, to 8.
int orientation_in(const std::string& exif) {
  const std::string marked = std::string("Exif\0\0", 6) + exif;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(marked.data()), marked.size()), exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  const bool is_sound = entry != nullptr && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2;
  const int orientation = is_sound ? exif_get_short(entry->data, exif_data_get_byte_order(data.get())) : 1;
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Array upright(const Array& pixels, int orientation) {
  const Layout from = layout_of(pixels.shape(), false);
  const bool transposes = orientation > 4;
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirrors_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Array result(pixels.scalar(), transposes ? Shape{from.width, from.height, from.channels} : pixels.shape());
  const int64_t bytes = from.channels * bytes_of(pixels.scalar());
  for (int64_t pixel = 0; pixel < from.height * from.width; ++pixel) {
    const int64_t y = mirrors_y ? from.height - 1 - (pixel / from.width) : pixel / from.width;
    const int64_t x = mirrors_x ? from.width - 1 - (pixel % from.width) : pixel % from.width;
    const int64_t place = transposes ? (x * from.height) + y : (y * from.width) + x;
    std::memcpy(result.data() + (place * bytes), pixels.data() + (pixel * bytes), bytes);
  }
  return result;
}

// A mask is true wherever it is neither black nor transparent. If it has shades, as smooth edges or a JPEG give it,
// it is cut at half of its brightest.
Array mask_of(const Array& pixels, std::vector<std::string>& notes) {
  const Layout layout = layout_of(pixels.shape(), false);
  std::vector<double> levels;
  std::vector<double> alphas;
  for (int64_t pixel = 0; pixel < layout.height * layout.width; ++pixel) {
    const Colour colour = get_pixel(pixels, layout, pixel);
    levels.push_back(std::max({colour[0], colour[1], colour[2]}) * alphas.emplace_back(colour[3]));
  }
  if (std::ranges::max(levels) == 0 && std::ranges::min(alphas) < 1) {
    notes.emplace_back("taken from the alpha channel, for the image is all black");
    levels = alphas;
  }
  const double brightest = std::ranges::max(levels);
  if (std::ranges::any_of(levels, [&](double level) { return level != 0 && level != brightest; }))
    notes.emplace_back("made true where the image has more than half of its greatest brightness");
  Array mask(Scalar::Bool, {layout.height, layout.width, 1});
  for (int64_t i = 0; i < mask.count(); ++i) mask.set(i, 2 * levels[i] > brightest ? 1 : 0);
  return mask;
}

// One channel of an image with a palette may mean its indices, as labels do, or the brightness of its colours.
void refuse_if_ambiguous(const Picture& picture, const Array& indices, Scalar scalar, std::vector<std::string>& notes) {
  const Layout layout = layout_of(picture.pixels.shape(), false);
  std::vector<std::string> ignored;
  const Array mask = scalar == Scalar::Bool ? mask_of(picture.pixels, ignored) : Array(scalar, {});
  bool is_grey = true;
  bool agrees = true;
  for (int64_t pixel = 0; pixel < indices.count(); ++pixel) {
    const auto channel = [&](int64_t c) { return picture.pixels.get(layout.position(pixel, c)); };
    is_grey = is_grey && channel(0) == channel(1) && channel(0) == channel(2);
    agrees = agrees && (scalar == Scalar::Bool ? mask.get(pixel) == std::min<int64_t>(indices.get(pixel), 1)
                                               : is_grey && channel(0) == indices.get(pixel));
  }
  if (agrees) return;
  if (!is_grey && !is_float(scalar))
    throw Error(ErrorKind::Input, "it has a palette, so one channel could be its indices or its brightness", {},
                "write FILE:indices or FILE:brightness");
  notes.emplace_back("given the brightness of the image's palette; FILE:indices gives the indices");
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
  if (!has_extension(path, ".png")) {
    return encode_jpeg(convert(array, layout, Scalar::U8, 3, layout.has_colour() ? 3 : 1, false));
  }
  const Scalar sample = array.scalar() == Scalar::U16 ? Scalar::U16 : Scalar::U8;
  return encode_png(convert(array, layout, sample, 3, layout.channels, false));
}

}  // namespace

bool is_image_path(const std::string& path) {
  return has_extension(path, ".png") || has_extension(path, ".jpg") || has_extension(path, ".jpeg");
}

bool is_image(std::string_view bytes) { return bytes.starts_with("\x89PNG") || bytes.starts_with("\xFF\xD8"); }

Array parse_image(std::string_view bytes, const WantedArray& wanted, std::vector<std::string>& notes) {
  Picture picture = bytes[1] == 'P' ? decode_png(bytes) : decode_jpeg(bytes);
  const bool takes_indices = wanted.part == "indices";
  if (!wanted.part.empty() && wanted.part != "brightness" && !(takes_indices && picture.indices))
    throw Error(ErrorKind::Input, "the image has no part called " + wanted.part, {},
                "one with a palette has indices and brightness");
  const bool is_single = wanted.rank == 2 || !wanted.part.empty() || wanted.scalar == Scalar::Bool;
  const int64_t own = is_single ? 1 : picture.pixels.shape()[2];
  const int64_t channels = wanted.rank == 2 ? 1 : wanted.channels.value_or(own);
  if (picture.indices && channels == 1 && wanted.part.empty())
    refuse_if_ambiguous(picture, *picture.indices, wanted.scalar, notes);
  check_type(takes_indices ? Scalar::U8 : wanted.scalar, wanted.rank);
  check_channels(channels, wanted.planar);
  Array pixels = takes_indices && picture.indices ? *picture.indices : picture.pixels;
  if (const int orientation = orientation_in(picture.exif); orientation != 1) {
    notes.emplace_back("turned upright, as the image's EXIF orientation says");
    pixels = upright(pixels, orientation);
  }
  if (wanted.scalar == Scalar::Bool && takes_indices) {
    for (int64_t i = 0; i < pixels.count(); ++i) pixels.set(i, std::min<int64_t>(pixels.get(i), 1));
  } else if (wanted.scalar == Scalar::Bool) {
    pixels = mask_of(pixels, notes);
  }
  const Scalar scalar = takes_indices ? Scalar::U8 : wanted.scalar;
  return converted(convert(pixels, layout_of(pixels.shape(), false), scalar, wanted.rank, channels, wanted.planar),
                   wanted.scalar);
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
