#include "lang/module.h"

#include <fstream>

#include "compile/calls.h"
#include "ir/interpreter.h"
#include "support/temporary_folder.h"
#include "testing/arrays.h"
#include "testing/errors.h"
#include "testing/kernels.h"

namespace plait {
namespace {

std::string written(const std::string& path, const std::string& text) {
  std::ofstream(path) << text;
  return path;
}

// The value of a constant expression, which the interpreter and compiled code must agree on.
double value_of(const std::string& type, const std::string& expression, const Bindings& bindings = {}) {
  const Proved proved("const K = 3\nkernel f() -> (o: " + type + ") { o = " + expression + " }", {}, bindings);
  Arguments arguments = complete_arguments(proved.algorithm, {}, {});
  interpret(proved.algorithm, arguments);
  EXPECT_EQ(proved.difference(*proved.compiled(), {}), "");
  return numbers_of(arguments.arrays.at("o"))[0];
}

TEST(Module, ByteOrderMarkAndWindowsLineEndsKeepPositions) {
  const std::string head = "\xef\xbb\xbfkernel f(a: f32[N]) -> (o: f32[N]) { # note\r\n\r\n  o[i] = ";
  EXPECT_EQ(Proved(head + "a[i]\r\n}\r\n").algorithm.signature.name, "f");
  const Error error = error_of(head + "nothing\r\n}\r\n");
  EXPECT_EQ(error.kind, ErrorKind::Type);
  EXPECT_EQ(error.where.line(), 3);
  EXPECT_EQ(error.where.column(), 10);
  EXPECT_EQ(error.render().find('\r'), std::string::npos);
}

TEST(Module, ImportsAreRelativeToTheirFileAndLoadedOnce) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder / "parts");
  written(folder / "parts/base.plait", "const K = 2");
  written(folder / "parts/left.plait", "import \"base.plait\"\nkernel left() {}");
  const Module module = load_module(
      written(folder / "main.plait", "import \"parts/left.plait\"\nimport \"parts/base.plait\"\nkernel top() {}"));
  EXPECT_EQ(module.files.size(), 3);
  EXPECT_EQ(module.kernel("").name, "top");
  EXPECT_NE(module.find_kernel("left"), nullptr);
}

TEST(Module, ImportFaults) {
  const TemporaryFolder folder;
  const std::string first = written(folder / "first.plait", "import \"second.plait\"");
  EXPECT_THAT([&] { load_module(first); }, fails_with(ErrorKind::Io, "second.plait"));
  written(folder / "second.plait", "import \"first.plait\"");
  EXPECT_THAT([&] { load_module(first); }, fails_with(ErrorKind::Type, "the imports form a cycle"));
}

TEST(Module, DefinitionFaults) {
  const auto loading = [](const char* text) { return [text] { return parse_module(text).kernel("").name; }; };
  EXPECT_THAT(loading(""), fails_with(ErrorKind::Type, "holds no kernel"));
  EXPECT_THAT(loading("kernel f() {} kernel f() {}"), fails_with(ErrorKind::Type, "f is already defined"));
  EXPECT_THAT(loading("schedule s for f {}"), fails_with(ErrorKind::Type, "no kernel called f"));
  EXPECT_THAT(loading("kernel f() {} schedule auto for f {}"), fails_with(ErrorKind::Type, "built-in schedule"));
}

TEST(Values, IntegersFollowTheLanguage) {
  EXPECT_EQ(value_of("i32", "i32(-7) // 2"), -4);
  EXPECT_EQ(value_of("i32", "i32(-7) % 3"), 2);
  EXPECT_EQ(value_of("i32", "i32(7) % -3"), -2);
  EXPECT_EQ(value_of("i32", "i32(7) // i32(0)"), 0);
  EXPECT_EQ(value_of("u8", "u8(200) + 100"), 44);
  EXPECT_EQ(value_of("u8", "u8(1) << 9"), 2);
  EXPECT_EQ(value_of("i64", "1 + 2 * 3 << 1 | 1"), 15);
  EXPECT_EQ(value_of("i32", "select(1 < 2 < 2, 10, 0xff)"), 255);
}

TEST(Values, FloatsFollowTheLanguage) {
  EXPECT_EQ(value_of("u8", "u8(f32(300.7))"), 255);
  EXPECT_EQ(value_of("i8", "i8(f32(-3.9))"), -3);
  EXPECT_EQ(value_of("f32", "round(f32(2.5))"), 2);
  EXPECT_EQ(value_of("f32", "1 / 4"), 0.25);
  EXPECT_EQ(value_of("f64", "0." + std::string(400, '0') + "1"), 0);
  EXPECT_GT(value_of("f64", "1" + std::string(400, '0') + "e-1"), 1e308);
  EXPECT_EQ(value_of("f16", "f16(2048) + 1"), 2048);
  EXPECT_EQ(value_of("u32", "bitcast(u32, min(f32(0), -f32(0)))"), 0x80000000U);
}

TEST(Values, ReductionsStartFromTheirIdentity) {
  EXPECT_EQ(value_of("i32", "prod(i32(k) for k in 5..5)"), 1);
  EXPECT_EQ(value_of("i16", "min(i16(k) for k in 0..0)"), 32767);
  EXPECT_EQ(value_of("i64", "argmax(k for k in 3..3)"), -1);
  EXPECT_EQ(value_of("i64", "argmax(k % 3 for k in 0..9)"), 2);
}

TEST(Values, ABindingOverridesAConstant) {
  EXPECT_EQ(value_of("i32", "K * K"), 9);
  EXPECT_EQ(value_of("i32", "K * K", {{"K", "5"}}), 25);
}

}  // namespace
}  // namespace plait
