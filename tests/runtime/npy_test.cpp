#include "runtime/npy.h"

#include "support/files.h"
#include "support/temporary_folder.h"
#include "testing/arrays.h"
#include "testing/errors.h"

namespace plait {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  const std::string preamble = {version, 0, static_cast<char>(header.size()), 0};
  return "\x93NUMPY" + preamble + (version == 1 ? ""s : "\0\0"s) + header + data;
}

std::string header(const std::string& dtype, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': " + dtype + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

auto parsing(const std::string& bytes) {
  return [bytes] { parse_npy(bytes); };
}

TEST(Npy, RoundTripsEveryTypeAndRank) {
  const TemporaryFolder folder;
  for (int code = 0; code <= static_cast<int>(Scalar::F64); ++code) {
    for (const Shape& shape : std::vector<Shape>{{}, {5}, {0}, {3, 0}, {2, 3, 4}}) {
      Array array(static_cast<Scalar>(code), shape);
      fill_random(array, code);
      write_npy(folder / "a.npy", array);
      EXPECT_EQ(describe_difference(parse_npy(read_file(folder / "a.npy", 1000), true), array, true), "")
          << array.type_name();
    }
  }
}

TEST(Npy, WritesWhatNumPyWrites) {
  const TemporaryFolder folder;
  write_npy(folder / "a.npy", array_of(Scalar::I16, {2}, {1, -2}));
  const std::string text = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }" + std::string(60, ' ') + "\n";
  EXPECT_EQ(read_file(folder / "a.npy", 1000), npy(text, "\x01\0\xfe\xff"s));
}

TEST(Npy, ReadsEveryVersionAndByteOrder) {
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_EQ(numbers_of(parse_npy(npy(header("'>i2'", "(2,)"), "\1\2\xff\xfe", version))), (Numbers{258, -2}));
    EXPECT_EQ(numbers_of(parse_npy(npy(header("'<f4'", "()"), "\0\0\xc0\x3f"s, version))), Numbers{1.5});
  }
  const std::string other_style = R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})";
  EXPECT_EQ(parse_npy(npy(other_style, "ab")).type_name(), "u8[1, 2]");
}

TEST(Npy, ReadsFortranOrder) {
  const Array array = parse_npy(npy(header("'|u1'", "(2, 3, 2)", "True"), "\1\7\3\11\5\13\2\10\4\12\6\14"));
  EXPECT_EQ(array.type_name(), "u8[2, 3, 2]");
  EXPECT_EQ(numbers_of(array), (Numbers{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}));
  EXPECT_EQ(numbers_of(parse_npy(npy(header("'|u1'", "()", "True"), "\7"))), Numbers{7});
}

TEST(Npy, NormalisesBools) {
  EXPECT_EQ(numbers_of(parse_npy(npy(header("'|b1'", "(3,)"), "\0\2\xff"s))), (Numbers{0, 1, 1}));
}

TEST(Npy, RefusesEveryPrefix) {
  const std::string whole = npy(header("'<i2'", "(2,)"), "abcd");
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(parsing(whole.substr(0, size)), fails_with(ErrorKind::Input, "cut off")) << size;
  }
}

TEST(Npy, SaysWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1, 2, 3\n", "not a .npy file"},
      {npy(header("'<f4'", "()"), "", 4), "version 4"},
      {npy(header("'<U8'", "()"), ""), "'<U8' is not supported"},
      {npy(header("'|O'", "()"), ""), "astype"},
      {npy(header("[('a', '<f4')]", "()"), ""), "structured"},
      {npy(header("'<'", "()"), ""), "expected a dtype"},
      {npy(header("'<f4'", "(-1,)"), ""), "expected an extent"},
      {npy(header("'<f4'", "(99999999999999999999,)"), ""), "expected an extent"},
      {npy(header("'<f4'", "(1 2)"), ""), "expected ')'"},
      {npy(header("'<f4'", "()", "1"), ""), "True or False"},
      {npy("{'descr': '<f4', 'shape': ()}", ""), "no 'fortran_order'"},
      {npy("{'shape': (), 'shape': ()}", ""), "repeated"},
      {npy("{'descr", ""), "closing quote"},
  };
  for (const auto& [bytes, cause] : cases) EXPECT_THAT(parsing(bytes), fails_with(ErrorKind::Input, cause));
}

TEST(Npy, AHugeClaimIsALimit) {
  for (const char* shape : {"(1000000000, 1000000)", "(4294967296, 4294967296)"}) {
    EXPECT_THAT(parsing(npy(header("'<f4'", shape), "")), fails_with(ErrorKind::Limit, "GiB of memory"));
  }
}

}  // namespace
}  // namespace plait
