#include "runtime/image.h"

#include <png.h>

#include <cmath>
#include <cstdio>

// This needs <cstdio> first.
#include <jpeglib.h>

#include "runtime/array_files.h"
#include "support/files.h"
#include "support/temporary_folder.h"
#include "testing/arrays.h"
#include "testing/errors.h"

namespace plait {
namespace {

using Bytes = std::vector<unsigned char>;

// Files in forms that write_image never produces.
struct PngFile {
  int colour_type = PNG_COLOR_TYPE_GRAY;
  int depth = 8;
  int width = 1;
  std::vector<Bytes> rows;
  int interlace = PNG_INTERLACE_NONE;
  std::vector<png_color> palette;
  Bytes alphas;
};

void write_png(const std::string& path, PngFile file) {
  FILE* out = std::fopen(path.c_str(), "wb");
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  png_init_io(png, out);
  png_set_IHDR(png, info, file.width, file.rows.size(), file.depth, file.colour_type, file.interlace, 0, 0);
  if (!file.palette.empty()) png_set_PLTE(png, info, file.palette.data(), static_cast<int>(file.palette.size()));
  if (!file.alphas.empty()) png_set_tRNS(png, info, file.alphas.data(), static_cast<int>(file.alphas.size()), nullptr);
  png_write_info(png, info);
  for (int passes = png_set_interlace_handling(png); passes > 0; --passes) {
    for (const Bytes& row : file.rows) png_write_row(png, row.data());
  }
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  std::fclose(out);
}

void write_progressive_jpeg(const std::string& path, J_COLOR_SPACE space, Bytes pixel) {
  FILE* out = std::fopen(path.c_str(), "wb");
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  jpeg_stdio_dest(&jpeg, out);
  jpeg.image_width = jpeg.image_height = 1;
  jpeg.input_components = static_cast<int>(pixel.size());
  jpeg.in_color_space = space;
  jpeg_set_defaults(&jpeg);
  jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  JSAMPROW row = pixel.data();
  jpeg_write_scanlines(&jpeg, &row, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::fclose(out);
}

Array noise(Scalar scalar, const Shape& shape) {
  Array array(scalar, shape);
  fill_random(array, 1);
  return array;
}

Array read_image(const std::string& path, Scalar scalar, int rank, std::optional<int64_t> channels, bool planar) {
  std::vector<std::string> notes;
  return read_array(path, {scalar, rank, channels, planar}, notes);
}

Numbers read(const std::string& path, Scalar scalar = Scalar::U8, std::optional<int64_t> channels = {}) {
  return numbers_of(read_image(path, scalar, 3, channels, false));
}

auto near(double gap, const Numbers& wanted) { return testing::Pointwise(testing::DoubleNear(gap), wanted); }

class Image : public testing::Test {
 protected:
  TemporaryFolder folder;
  std::string png = folder / "a.png";
  std::string jpeg = folder / "a.JPG";
};

TEST_F(Image, KnowsItsPaths) {
  for (const char* path : {"a.png", "b/a.PNG", "a.b.jpg", "a.JpEg"}) EXPECT_TRUE(is_image_path(path)) << path;
  for (const char* path : {"a.npy", "png", "a.png/b", ""}) EXPECT_FALSE(is_image_path(path)) << path;
}

TEST_F(Image, PngRoundTrips) {
  for (const Scalar scalar : {Scalar::U8, Scalar::U16}) {
    for (const int64_t channels : {1, 2, 3, 4}) {
      for (const bool planar : {false, true}) {
        const Array array = noise(scalar, planar ? Shape{channels, 5, 7} : Shape{5, 7, channels});
        write_image(png, array, planar);
        EXPECT_EQ(describe_difference(read_image(png, scalar, 3, {}, planar), array, true), "");
      }
    }
    const Array grey = noise(scalar, {5, 7});
    write_image(png, grey, false);
    EXPECT_EQ(describe_difference(read_image(png, scalar, 2, {}, false), grey, true), "");
  }
}

TEST_F(Image, PlanarPutsChannelsFirst) {
  write_png(png, {.colour_type = PNG_COLOR_TYPE_RGB, .width = 2, .rows = {{1, 2, 3, 4, 5, 6}}});
  const Array array = read_image(png, Scalar::U8, 3, 3, true);
  EXPECT_EQ(array.shape(), (Shape{3, 1, 2}));
  EXPECT_EQ(numbers_of(array), (Numbers{1, 4, 2, 5, 3, 6}));
}

TEST_F(Image, ReadsEveryDepth) {
  write_png(png, {.depth = 1, .width = 3, .rows = {{0b1010'0000}}});
  EXPECT_EQ(read(png), (Numbers{255, 0, 255}));
  write_png(png, {.depth = 2, .width = 3, .rows = {{0b0110'1100}}});
  EXPECT_EQ(read(png), (Numbers{85, 170, 255}));
  write_png(png, {.depth = 4, .width = 2, .rows = {{0x1f}}});
  EXPECT_EQ(read(png, Scalar::U16), (Numbers{0x1111, 0xffff}));
  write_png(png, {.depth = 16, .width = 2, .rows = {{0x01, 0xf0, 0xff, 0xff}}});
  EXPECT_EQ(read(png, Scalar::U16), (Numbers{0x1f0, 0xffff}));
  EXPECT_EQ(read(png), (Numbers{2, 255}));
  EXPECT_EQ(read(png, Scalar::F64), (Numbers{0x1f0 / 65535.0, 1}));
}

TEST_F(Image, ReadsPalettes) {
  PngFile file{.colour_type = PNG_COLOR_TYPE_PALETTE, .width = 2, .rows = {{1, 0}}, .palette = {{1, 2, 3}, {4, 5, 6}}};
  write_png(png, file);
  EXPECT_EQ(read(png), (Numbers{4, 5, 6, 1, 2, 3}));
  file.alphas = {9};
  write_png(png, file);
  EXPECT_EQ(read(png), (Numbers{4, 5, 6, 255, 1, 2, 3, 9}));
}

TEST_F(Image, ReadsInterlacedAndProgressiveFiles) {
  write_png(png, {.width = 3, .rows = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}, .interlace = PNG_INTERLACE_ADAM7});
  EXPECT_EQ(read(png), (Numbers{1, 2, 3, 4, 5, 6, 7, 8, 9}));
  write_progressive_jpeg(jpeg, JCS_RGB, {200, 100, 50});
  EXPECT_THAT(read(jpeg), near(3, {200, 100, 50}));
}

TEST_F(Image, ConvertsChannels) {
  write_image(png, array_of(Scalar::U8, {1, 1, 4}, {200, 100, 50, 7}), false);
  EXPECT_EQ(read(png, Scalar::U8, 1), Numbers{124});
  EXPECT_EQ(read(png, Scalar::U8, 2), (Numbers{124, 7}));
  EXPECT_EQ(read(png, Scalar::U8, 3), (Numbers{200, 100, 50}));
  write_image(png, array_of(Scalar::U8, {1, 1}, {9}), false);
  EXPECT_EQ(read(png, Scalar::U8, 4), (Numbers{9, 9, 9, 255}));
}

TEST_F(Image, ClampsAndRoundsFloats) {
  write_image(png, array_of(Scalar::F32, {1, 6}, {-1, 0.25, 0.999, 7, NAN, INFINITY}), false);
  EXPECT_EQ(read(png), (Numbers{0, 64, 255, 255, 0, 255}));
}

TEST_F(Image, JpegKeepsThePictureAndDropsAlpha) {
  const Array grey = noise(Scalar::U8, {100, 120});
  write_image(jpeg, grey, false);
  EXPECT_THAT(read(jpeg), near(12, numbers_of(grey)));
  write_image(jpeg, array_of(Scalar::U16, {1, 1, 4}, {200 * 257, 100 * 257, 50 * 257, 0}), false);
  EXPECT_THAT(read(jpeg), near(2, {200, 100, 50}));
}

TEST_F(Image, RefusesEveryPrefixInSilence) {
  for (const std::string& path : {png, jpeg}) {
    write_image(path, noise(Scalar::U8, {9, 9, 3}), false);
    const std::string whole = read_file(path, 10'000);
    testing::internal::CaptureStderr();
    for (size_t size = 4; size < whole.size(); ++size) {
      write_file(path, {std::string_view(whole).substr(0, size)});
      EXPECT_THAT([&] { read(path); }, fails_with(ErrorKind::Input, "cut off")) << size;
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  }
}

TEST_F(Image, RefusesDamagedAndForeignFiles) {
  write_image(png, noise(Scalar::U8, {9, 9}), false);
  std::string bytes = read_file(png, 10'000);
  bytes[bytes.size() / 2] ^= 1;
  write_file(png, {bytes});
  EXPECT_THAT([&] { read(png); }, fails_with(ErrorKind::Input, "a.png: the PNG is damaged"));
  write_file(png, {"GIF89a"});
  EXPECT_THAT([&] { read(png); }, fails_with(ErrorKind::Input, "PNG or JPEG file"));
  write_progressive_jpeg(jpeg, JCS_UNKNOWN, {1, 2});
  EXPECT_THAT([&] { read(jpeg); }, fails_with(ErrorKind::Input, "neither grey, RGB nor CMYK"));
}

TEST_F(Image, RefusesArraysThatAreNotImages) {
  const auto writing = [](const std::string& path, Scalar scalar, const Shape& shape) {
    return [=] { write_image(path, Array(scalar, shape), false); };
  };
  EXPECT_THAT(writing(png, Scalar::I32, {2, 2}), fails_with(ErrorKind::Input, "cannot be i32"));
  EXPECT_THAT(writing(png, Scalar::U8, {2}), fails_with(ErrorKind::Input, "rank 2 or 3, not 1"));
  EXPECT_THAT(writing(png, Scalar::U8, {3, 2, 5}), fails_with(ErrorKind::Input, "channels, not 5"));
  EXPECT_THAT(writing(png, Scalar::U8, {0, 2}), fails_with(ErrorKind::Input, "no pixels"));
  EXPECT_THAT(writing(jpeg, Scalar::U8, {1, 70'000}), fails_with(ErrorKind::Limit, "pixels a side"));
  EXPECT_THAT(writing(folder / "a.gif", Scalar::U8, {2, 2}), fails_with(ErrorKind::Input, "end it in .png"));
  write_image(png, Array(Scalar::U8, {2, 2}), false);
  EXPECT_THAT([&] { read(png, Scalar::I8); }, fails_with(ErrorKind::Input, "cannot be i8"));
  EXPECT_THAT([&] { read(png, Scalar::U8, 0); }, fails_with(ErrorKind::Input, "channels, not 0"));
}

}  // namespace
}  // namespace plait
