// Wrong text: the kind of each error, what it says, and where it points.
#include <gmock/gmock.h>

#include "testing/kernels.h"

namespace plait {
namespace {

using enum ErrorKind;
using testing::HasSubstr;

// An @ marks the place that the error points at.
void expect_mistake(std::string text, ErrorKind kind, const std::string& cause) {
  SCOPED_TRACE(text);
  const size_t place = text.find('@');
  text.erase(place, 1);
  const Error error = error_of(text);
  EXPECT_EQ(to_string(error.kind), to_string(kind)) << error.render();
  EXPECT_THAT(explanation_of(error), HasSubstr(cause));
  EXPECT_EQ(error.where.begin, place) << error.render();
}

std::string in_kernel(const std::string& body) {
  return "kernel f(a: f32[N], m: f32[N, N], b: u8[N]) -> (o: f32[N]) {\n  " + body + "\n}\n";
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

TEST(Mistakes, HabitsFromOtherLanguagesAreNamed) {
  expect_mistake(in_kernel("o[i] = a[i] * @1.0f"), Syntax, "write 1.0:");
  expect_mistake(in_kernel("o[i] = m[i]@[i]"), Syntax, "write A[i, j], not A[i][j]");
  expect_mistake(in_kernel("@// copies a\n  o[i] = a[i]"), Syntax, "comments start with #");
  expect_mistake(in_kernel("o[i] = a[i]\n  @// copies the input\n"), Syntax, "comments start with #");
  expect_mistake(in_kernel("@/* copies */ o[i] = a[i]"), Syntax, "comments start with #");
  expect_mistake(in_kernel("o[i] = a[i] @** 2"), Syntax, "pow(x, y)");
  expect_mistake(in_kernel("o[i] = select(i > 0 @&& i < 3, 1, 2)"), Syntax, "write and");
  expect_mistake(in_kernel("o[i] = i > 0 @? 1 : 2"), Syntax, "write select");
  expect_mistake("kernel f(a: @float[N]) {}", Type, "no type called float");
}

TEST(Mistakes, PastedTypographyIsNamed) {
  expect_mistake("import @\u201cother.plait\u201d", Syntax, "a curly quote");
  expect_mistake(in_kernel("o[i] = a[i] @\u2212 1"), Syntax, "a typographic minus sign");
  expect_mistake(in_kernel("o[i] =@\u00a0a[i]"), Syntax, "a no-break space");
  expect_mistake(in_kernel("o[i] = @\xc3\xa9"), Syntax, "unexpected byte 0xc3");
  expect_mistake("@\xff\xfek", Syntax, "UTF-16");
}

TEST(Mistakes, UnfinishedText) {
  expect_mistake("import @\"other.plait\n", Syntax, "never closed");
  expect_mistake("kernel f(a: f32[N]) -> (o: f32[N]) { o[i] = a[i @}", Syntax, "expected");
  expect_mistake("kernel f(a: f32[N]) -> (o: f32[N]) { o[i] = a[i]@", Syntax, "expected");
}

TEST(Mistakes, Names) {
  expect_mistake(in_kernel("o[i] = @aa[i]"), Type, "aa is not defined");
  expect_mistake(in_kernel("let s[i] = @s[i - 1]; o[i] = s[i]"), Type, "s is not defined");
  expect_mistake(in_kernel("o[i] = @sqr(a[i])"), Type, "sqrt");
  expect_mistake(in_kernel("o[i] = @a(i)"), Type, "square brackets");
  expect_mistake(in_kernel("@a[i] = 0"), Type, "a cannot be written");
  expect_mistake(in_kernel("x: o[i] = 0; @x: o[i] = 1"), Type, "two statements have the label x");
  expect_mistake("kernel f(a: f32[N]) -> (@a: f32[N]) {}", Type, "mark it inout");
}

TEST(Mistakes, Types) {
  expect_mistake(in_kernel("o[i] = @a[i] + b[i]"), Type, "cannot meet without a cast");
  expect_mistake(in_kernel("o[i] = @b[i]"), Type, "convert it with f32(...)");
  expect_mistake(in_kernel("o[i] = f32(b[i] * @0.5)"), Type, "u8 cannot hold 0.5");
  expect_mistake(in_kernel("o[i] = f32(@b[i] / b[i])"), Type, "use // to divide integers");
  expect_mistake(in_kernel("o[i] = @a[i] // 2"), Type, "use / to divide floats");
  expect_mistake(in_kernel("o[i] = f32(sum(@b[k] for k in 0..N))"), Type, "cast the term");
  expect_mistake(in_kernel("o[i] = a[@a[i]]"), Type, "must be an integer");
  expect_mistake(in_kernel("o[i] = @m[i]"), Type, "m has 2 dimensions, but 1 index is given");
  expect_mistake(in_kernel("o[i] = @bitcast(f32, b[i])"), Type, "one width");
  expect_mistake(in_kernel("if @a[0] { o[i] = 0 }"), Type, "must be a bool");
  expect_mistake(in_kernel("require @a[0] > 0"), Type, "a condition on sizes");
  expect_mistake(in_kernel("for t in 0..2 { @numerics relaxed }"), Type, "top level");
}

TEST(Mistakes, ImplicitLoopsMayReadOnlyCellsThatTheyDoNotWrite) {
  expect_mistake("kernel f(inout a: f32[N]) { a[i] = @a[N - 1 - i] }", Type, "reads another cell of a");
  expect_mistake("kernel f(inout m: f32[N, N]) { m[i, @i] = 0 }", Type, "cannot loop over two dimensions");
  const Proved rows("kernel f(inout b: f32[H, W]) { for y in 1..H { b[y, x] = b[y, x] + b[y - 1, x] } }");
  EXPECT_EQ(rows.difference(*rows.compiled(), {{"H", 4}, {"W", 5}}), "");
}

TEST(Mistakes, Instances) {
  const std::string copy = "kernel copy(a: f32[N]) -> (o: f32[N]) { o[i] = a[i] }\n";
  expect_mistake(copy + in_kernel("c: o = copy(@m)"), Type, "takes f32 with 1 dimensions");
  expect_mistake(copy + in_kernel("let s[i] = a[i]; c: o = copy(@s)"), Type, "copy it into a var");
  expect_mistake(copy + in_kernel("o[i] = 0; @c: o = copy(o)"), Type, "copy one of them into a var");
}

TEST(Mistakes, LimitsAreErrorsAndNotCrashes) {
  const auto expect_limit = [](const std::string& text, const std::string& cause) {
    const Error error = error_of(text);
    EXPECT_EQ(error.kind, Limit) << error.message;
    EXPECT_THAT(error.message, HasSubstr(cause));
  };
  expect_limit(in_kernel("o[i] = " + repeated("(", 100000) + "1" + repeated(")", 100000)), "nest more than");
  expect_limit(in_kernel("o[i] = " + repeated("-", 100000) + "1"), "more than");
  expect_limit(in_kernel("o[i] = select(" + repeated("not ", 100000) + "true, 1, 2)"), "more than");
  expect_limit(in_kernel("o[i] = a[i]" + repeated(" + a[i]", 100000)), "operations deep");
  expect_limit(in_kernel("if N == 0 {}" + repeated(" else if N == 1 {}", 100000)), "more than");
  expect_limit(in_kernel(repeated("o[i] = 0\n", 5000)), "more than 4000 statements");
  expect_limit(in_kernel(repeated("for k in 0..2 {", 40) + "o[i] = 0" + repeated("}", 40)), "more than 32 loops");
  std::string doubling = "fn g0(x: f32) -> f32 = x + 1\n";
  for (int i = 1; i <= 40; ++i) {
    const std::string inner = "g" + std::to_string(i - 1);
    doubling += "fn g" + std::to_string(i) + "(x: f32) -> f32 = " + inner + "(x + 1) * " + inner + "(x + 2)\n";
  }
  expect_limit(doubling + in_kernel("o[i] = g40(a[i])"), "too large once its functions");
}

}  // namespace
}  // namespace plait
