#include "runtime/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "support/error.h"
#include "support/files.h"

namespace plait {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr size_t kHighestRank = 64;  // NumPy's own limit
// In the order of Scalar.
constexpr std::array<std::string_view, 16> kDtypes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4",
                                                      "u8", "f2", "V2", "f4", "f8", "i8", "c8", "c16"};

struct Header {
  Scalar scalar = Scalar::F32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

[[noreturn]] void damaged(const std::string& cause) {
  throw Error(ErrorKind::Input, cause, {}, "write the file again with numpy.save");
}

[[noreturn]] void unsupported(const std::string& dtype) {
  throw Error(ErrorKind::Input, fmt::format("{} is not supported", dtype), {},
              "save it as bool, an integer type, float16, float32, float64, complex64 or complex128, as in "
              "numpy.save(path, a.astype('f4'))");
}

// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, bool takes_bf16) : rest_(text), takes_bf16_(takes_bf16) {}

  Header parse() {
    std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
    expect("{");
    parse_list("}", [&] {
      const std::string_view key = parse_string();
      if (std::erase(missing, key) == 0) damaged("the .npy header is damaged: a key is unknown or repeated");
      expect(":");
      if (key == "descr") parse_dtype();
      if (key == "fortran_order") header_.fortran_order = parse_bool();
      if (key == "shape") parse_shape();
    });
    if (!missing.empty()) damaged(fmt::format("the .npy header is damaged: it has no '{}'", missing[0]));
    skip_spaces();
    if (!rest_.empty()) fail("its end");
    return header_;
  }

 private:
  [[noreturn]] static void fail(std::string_view wanted) {
    damaged(fmt::format("the .npy header is damaged: expected {}", wanted));
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  template <typename ParseItem>
  void parse_list(std::string_view closer, const ParseItem& parse_item) {
    do {
      if (accept(closer)) return;
      parse_item();
    } while (accept(","));
    expect(closer);
  }

  std::string_view parse_string() {
    const bool single = accept("'");
    if (!single && !accept("\"")) fail("a string");
    const size_t length = rest_.find(single ? '\'' : '"');
    if (length == std::string_view::npos) fail("a closing quote");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool parse_bool() {
    if (accept("True")) return true;
    if (!accept("False")) fail("True or False");
    return false;
  }

  void parse_dtype() {
    if (accept("[")) unsupported("a structured dtype");
    const std::string_view dtype = parse_string();
    const auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
    if (dtype.size() < 2 || dtype.size() > 32 || !std::ranges::all_of(dtype, is_printable)) fail("a dtype");
    const bool has_order = dtype.find_first_of("<>|=") == 0;
    const auto* found = std::ranges::find(kDtypes, dtype.substr(has_order ? 1 : 0));
    if (found == kDtypes.end() || (*found == "V2" && !takes_bf16_)) unsupported(fmt::format("the dtype '{}'", dtype));
    header_.scalar = static_cast<Scalar>(found - kDtypes.begin());
    header_.big_endian = dtype[0] == '>';
  }

  void parse_shape() {
    expect("(");
    parse_list(")", [this] {
      int64_t extent = 0;
      const auto [end, failure] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (failure != std::errc() || extent < 0) fail("an extent");
      if (header_.shape.size() == kHighestRank) fail(fmt::format("at most {} extents", kHighestRank));
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote long integers so
      header_.shape.push_back(extent);
    });
  }

  std::string_view rest_;
  bool takes_bf16_;
  Header header_;
};

std::string_view take(std::string_view& bytes, size_t count, std::string_view part) {
  if (bytes.size() < count) {
    damaged(fmt::format("the file is cut off: its {} has {} of {} bytes", part, bytes.size(), count));
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Header take_header(std::string_view& bytes, bool takes_bf16) {
  if (!is_npy(bytes)) damaged("this is not a .npy file");
  const int version = static_cast<uint8_t>(take(bytes, kMagic.size() + 2, "signature")[kMagic.size()]);
  if (version < 1 || version > 3) damaged(fmt::format("version {} of the .npy format is not supported", version));
  const std::string_view field = take(bytes, version == 1 ? 2 : 4, "header length");
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  return HeaderParser(take(bytes, length, "header"), takes_bf16).parse();
}

// In Fortran order the first index changes fastest.
void copy_from_fortran_order(const char* source, Array& array) {
  const Shape& shape = array.shape();
  const int64_t width = bytes_of(array.scalar());
  Shape strides(shape.size(), width);
  for (size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
  Shape cell(shape.size());
  int64_t offset = 0;
  for (int64_t i = 0; i < array.count(); ++i) {
    std::memcpy(array.data() + offset, source + (i * width), width);
    for (size_t d = 0; d < shape.size(); ++d) {
      offset += strides[d];
      if (++cell[d] < shape[d]) break;
      offset -= strides[d] * shape[d];
      cell[d] = 0;
    }
  }
}

void swap_bytes(Array& array) {
  const size_t width = bytes_of(part_type(array.scalar()));
  const std::byte* end = array.data() + array.bytes();
  for (std::byte* element = array.data(); element != end; element += width) std::reverse(element, element + width);
}

std::string format_header(const Array& array) {
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  bytes_of(array.scalar()) == 1 ? '|' : '<', kDtypes.at(static_cast<size_t>(array.scalar())),
                  fmt::join(array.shape(), ", "), array.shape().size() == 1 ? "," : "");
  while ((kMagic.size() + 4 + text.size() + 1) % kHeaderAlignment != 0) text += ' ';
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace

bool is_npy(std::string_view bytes) { return kMagic.starts_with(bytes.substr(0, kMagic.size())); }

Array parse_npy(std::string_view bytes, bool takes_bf16) {
  const Header header = take_header(bytes, takes_bf16);
  // What follows the data is ignored, as NumPy ignores it: a file may hold several arrays end to end.
  const std::string_view data = take(bytes, checked_bytes(header.scalar, header.shape), "data");
  Array array(header.scalar, header.shape);
  if (data.empty()) return array;
  if (header.fortran_order) {
    copy_from_fortran_order(data.data(), array);
  } else {
    std::memcpy(array.data(), data.data(), data.size());
  }
  if (header.big_endian) swap_bytes(array);
  if (header.scalar == Scalar::Bool) {
    const auto is_set = [](std::byte value) { return value != std::byte{0}; };
    std::replace_if(array.data(), array.data() + array.bytes(), is_set, std::byte{1});
  }
  return array;
}

void write_npy(const std::string& path, const Array& array) {
  if (array.shape().size() > kHighestRank) {
    throw Error(ErrorKind::Limit,
                fmt::format("cannot write {}: NumPy allows at most {} dimensions", path, kHighestRank));
  }
  write_file(path, {format_header(array), {reinterpret_cast<const char*>(array.data()), array.bytes()}});
}

}  // namespace plait
