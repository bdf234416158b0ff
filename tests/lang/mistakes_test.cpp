// Wrong text: the kind of each error, what it says, and where it points.
#include <gmock/gmock.h>

#include "support/budget.h"
#include "testing/errors.h"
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
  expect_mistake(in_kernel("o[i] = a[i] @// it's a copy"), Syntax, "comments start with #");
  expect_mistake(in_kernel("@// Gr\u00f6\u00dfe: 2"), Syntax, "comments start with #");
  expect_mistake(in_kernel("o[i] = a[i] // @copy"), Type, "Comments start with #");
  expect_mistake(in_kernel("o[i] = f32(i // N) + @1.0f"), Syntax, "write 1.0:");
  expect_mistake(in_kernel("o[i] = a[i] * @.5"), Syntax, "write 0.5");
  expect_mistake(in_kernel("o[i] = a[i] * 1@_000"), Syntax, "write 1000");
  expect_mistake(in_kernel("@/* copies */ o[i] = a[i]"), Syntax, "comments start with #");
  expect_mistake(in_kernel("o[i] = a[i] @** 2"), Syntax, "pow(x, y)");
  expect_mistake(in_kernel("o[i] = select(i > 0 @&& i < 3, 1, 2)"), Syntax, "write and");
  expect_mistake(in_kernel("o[i] = i > 0 @? 1 : 2"), Syntax, "write select");
  expect_mistake("kernel f(a: @float[N]) {}", Type, "no type called float");
}

TEST(Mistakes, HabitsFromNumPyAreNamed) {
  expect_mistake("kernel f(a: f32[N]) -> @f32[N] {}", Syntax, "as in -> (o: f32[N])");
  expect_mistake("kernel f(a: f32[N]) -> (o: f32[@M]) {}", Type, "add M: size");
  expect_mistake(in_kernel("for i in @range(N) { o[i] = 0 }"), Syntax, "0..N");
  expect_mistake(in_kernel("@o = a * 2"), Type, "operations work on cells");
  expect_mistake(in_kernel("@t[i] = a[i]"), Type, "starts with let");
  expect_mistake(in_kernel("o[i] = 1 if a[i] > 0 @else 0"), Syntax, "write select");
  expect_mistake(in_kernel("o[i] = m[i, @k] * a[k]"), Type, "sum(... for k in");
  expect_mistake(in_kernel("o[i] = @softplus(a[i])"), Type, "define it before the kernel");
  expect_mistake(in_kernel("o[i] = 0") + "schedule s @{}", Syntax, "names its kernel");
}

TEST(Mistakes, PastedTypographyIsNamed) {
  expect_mistake("import @\u201cother.plait\u201d", Syntax, "a curly quote");
  expect_mistake(in_kernel("o[i] = a[i] @\u2212 1"), Syntax, "a typographic minus sign");
  expect_mistake(in_kernel("o[i] =@\u00a0a[i]"), Syntax, "a no-break space");
  expect_mistake(in_kernel("o[i] = @\xc3\xa9"), Syntax, "unexpected character U+00E9");
  expect_mistake(in_kernel("o[i] = @\xe9 + 1"), Syntax, "not UTF-8 text");
  expect_mistake(in_kernel("o[i] =@\u200b a[i]"), Syntax, "zero-width space");
  expect_mistake(in_kernel("o[i] = f32(a[i] @\u2264 1)"), Syntax, "use <=");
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

TEST(Mistakes, Control) {
  expect_mistake(in_kernel("o[i] = 0; @break"), Type, "stands in no loop");
  expect_mistake(in_kernel("o[i] = 0; while @a[0] {}"), Type, "compare it");
  expect_mistake(in_kernel("o[i] = 0; for i in 0..N step @-1 {}"), Type, "write reversed(lo..hi)");
  expect_mistake(in_kernel("for i in 0..N { @continue }"), Syntax, "under an if");
  expect_mistake(in_kernel("o[0], o[1] = @1"), Type, "1 value, for 2 places");
  expect_mistake(in_kernel("var @s; o[i] = 0"), Syntax, "a type or a first value");
  expect_mistake(in_kernel("while true { @o[0] = 1; break }"), Bounds, "require N != 0 would");
}

TEST(Mistakes, Functions) {
  const std::string call = in_kernel("o[i] = g(a[i])");
  expect_mistake("fn g(x) { let y = x @}" + call, Syntax, "ends in return");
  expect_mistake("fn g(x) { if x > 0 { @return 1 }; return 2 }" + call, Syntax, "set a var in each branch");
  expect_mistake("fn g(x) { @x = 1; return x }" + call, Type, "writes only its own vars");
  expect_mistake("fn g(x) = @x // 2\n" + call, Type, "in the call g(a[i]) on line 3");
  expect_mistake("fn g(x) = x, x\n" + in_kernel("o[i] = @g(a[i])"), Type, "2 values, for 1 place");
}

TEST(Mistakes, Views) {
  expect_mistake(in_kernel("view v = a[0..N]; @v[i] = 0"), Type, "v cannot be written");
  expect_mistake(in_kernel("view v = a[1..N - 1]; o[i] = @v[i]"), Bounds, "can fall outside v");
  expect_mistake(in_kernel("view v = a[@3..2]"), Input, "lower end first");
  expect_mistake(in_kernel("view v = @transpose(m, 0, 0)"), Type, "write transpose(m, 1, 0)");
  expect_mistake(in_kernel("o[i] = a[@0..2]"), Type, "name it, as in view");
  expect_mistake(in_kernel("o[i] = a[1@:3]"), Syntax, "a slice is written 1..N");
  expect_mistake("kernel f(a: f32[6]) { view v = @reshape(a, 2, 4) }", Input, "as many elements in [2, 4] as in [6]");
  expect_mistake(
      "kernel g(a: f32[N]) -> (o: f32[N]) { o[i] = a[i] } kernel f(inout a: f32[4]) { @c: a[0..2] = g(a[1..3]) }",
      Input, "copy one of them");
}

TEST(Mistakes, ReductionsAndValues) {
  expect_mistake(in_kernel("o[i] = f32(any(@a[k] for k in 0..N))"), Type, "any takes a bool");
  expect_mistake(in_kernel("o[i] = sum(a[k] for k in 0..N if @a[k])"), Type, "compare it");
  expect_mistake(in_kernel("o[i] = @a[i] * 2j"), Type, "take real(z)");
  expect_mistake(in_kernel("o[i] = f32(@a[i] * 2j < 1)"), Type, "complex numbers have no <");
  expect_mistake(in_kernel("o[i] = f32(@popcount(a[i]))"), Type, "needs integers");
  expect_mistake(in_kernel("o[i] = @saturate(f32, a[i])"), Type, "write clamp");
  expect_mistake("kernel f(const inout @a: f32[4]) {}", Type, "either const or inout");
}

TEST(Mistakes, Instances) {
  const std::string copy = "kernel copy(a: f32[N]) -> (o: f32[N]) { o[i] = a[i] }\n";
  expect_mistake(copy + in_kernel("c: o = copy(@m)"), Type, "takes f32 with 1 dimensions");
  expect_mistake(copy + in_kernel("let s[i] = a[i]; c: o = copy(@s)"), Type, "give a range for each dimension");
  expect_mistake(copy + in_kernel("o[i] = 0; @c: o = copy(o)"), Type, "copy one of them into a var");
}

// `pattern` once for each number from 1, with the number in place of each $ and the one before it in place of each %.
std::string numbered(const std::string& pattern, int count) {
  std::string all;
  for (int i = 1; i <= count; ++i) {
    for (const char c : pattern)
      all += c == '$' ? std::to_string(i) : c == '%' ? std::to_string(i - 1) : std::string(1, c);
  }
  return all;
}

std::string nested(const std::string& before, const std::string& middle, const std::string& after, int depth) {
  return repeated(before, depth) + middle + repeated(after, depth);
}

void expect_limit(const std::string& text, const std::string& cause) {
  const Error error = error_of(text);
  EXPECT_EQ(error.kind, Limit) << error.message;
  EXPECT_THAT(error.message, HasSubstr(cause));
  EXPECT_NE(error.hint, "");
}

TEST(Limits, OfTheText) {
  expect_limit(repeated(std::string(1 << 20, ' '), 17), "more than 16777216 bytes");
  expect_limit(repeated("1,", 800000), "more than 1500000 tokens");
  expect_limit(in_kernel("o[i] = " + repeated("x", 256)), "more than 255 characters");
  expect_limit(in_kernel(repeated("numerics exact ", 100001)), "more than 100000 statements and directives");
  expect_limit(numbered("const c$ = 1 ", 10001), "more than 10000 definitions");
  expect_limit(in_kernel("o[i] = " + nested("(", "1", ")", 200000)), "nest more than 200 deep");
  expect_limit(in_kernel("o[i] = " + repeated("-", 100000) + "1"), "nest more than");
  expect_limit(in_kernel("o[i] = select(" + repeated("not ", 100000) + "true, 1, 2)"), "nest more than");
  expect_limit(in_kernel("if N == 0 {}" + repeated(" else if N == 1 {}", 1000)), "nest more than");
  expect_limit(in_kernel("o[i] = a[i]" + repeated(" + a[i]", 2000)), "more than 1500 operations deep");
  expect_limit(in_kernel("o[i] = " + nested("sum(1 for k in 0..", "1", ")" + repeated(" + 1", 1000), 2)),
               "1500 operations");
  expect_limit(in_kernel("o[i] = min(" + repeated("i, ", 257) + ")"), "more than 256 operands");
  expect_limit("kernel f(" + numbered("a$: f32, ", 4097) + ") {}", "more than 4096 arguments");
  expect_limit("kernel f(a: f32[" + repeated("1, ", 33) + "]) {}", "more than 32 dimensions");
  expect_limit(in_kernel("o[i] = " + nested("f32(1 < ", "a[i]", " < 2)", 60)), "chained comparisons");
}

TEST(Limits, OfWhatTheTextExpandsTo) {
  expect_limit(in_kernel(repeated("o[i] = 0\n", 4001)), "more than 4000 statements");
  expect_limit(in_kernel(numbered("var v$: f32 ", 12000)), "more than 12000 arrays");
  expect_limit(in_kernel(numbered("require N != $ ", 1001)), "more than 1000 different requirements");
  expect_limit(in_kernel(nested("for k in 0..2 {", "", "}", 33)), "more than 32 loops");
  expect_limit(in_kernel("o[i] = " + nested("sum(", "a[i]", " for k in 0..2)", 32)), "more than 32 loops");
  expect_limit(in_kernel("o[i] = f32(" + nested("argmin(", "a[i]", " for k in 0..2)", 5) + ")"),
               "nest more than 4 deep");
  const std::string first = "fn g0(x: f32) -> f32 = x + 1 ";
  expect_limit(first + numbered("fn g$(x: f32) -> f32 = g%(x + 1) * g%(x + 2) ", 40) + in_kernel("o[i] = g40(a[i])"),
               "more than 1000000 terms");
  expect_limit(first + numbered("fn g$(x: f32) -> f32 = g%(x) ", 2500) + in_kernel("o[i] = g2500(a[i])"),
               "more than 2500 operations deep");
  expect_limit("kernel k0() {}" + numbered("kernel k$() { p: k%() q: k%() }", 20), "more than 2000 instances");
  expect_limit("kernel k0() {}" + numbered("kernel k$() { p: k%() }", 33), "instances nest more than 32");
}

TEST(Limits, OfSchedules) {
  const auto scheduled = [](const std::string& items, const std::string& others = "") {
    return in_kernel("o[i] = a[i]") + "schedule s0 for f {}" + others + "schedule s for f {" + items + "}";
  };
  expect_limit(scheduled("o.unroll(i, 1000000000)"), "more than 4096 copies");
  expect_limit(scheduled("o" + repeated(".reverse(i)", 20001)), "more than 20000 directives");
  expect_limit(scheduled(numbered("specialize(N == $, s0)", 65)), "more than 64 specializations");
  expect_limit(scheduled("specialize(N > 0, s5000)", numbered("schedule s$ for f { specialize(N > 0, s%) }", 5000)),
               "nest more than 100 deep");
  // This one makes no directives at all.
  expect_limit("kernel k0() {} schedule s for k0 {}" +
                   numbered("kernel k$() { p: k%() } schedule s for k$ { p.use(s).use(s).use(s) }", 20),
               "more than 1000000 terms");
}

TEST(Limits, AreNotReachedByWhatIsSharedOrRepeated) {
  const std::string doubled = "fn twice(x: i64) -> i64 = x + x ";
  const Proved sums(doubled + in_kernel("require N > 0 o[i] = a[" + nested("twice(", "i64(b[i] & 0)", ")", 60) + "]"));
  EXPECT_EQ(sums.difference(*sums.compiled(), {{"N", 3}}), "");
  EXPECT_EQ(Proved(in_kernel(repeated("require N > 2 ", 2000) + "o[i] = 0")).algorithm.signature.requirements.size(),
            2);
}

TEST(Limits, AreNotReachedByALongChainOfCases) {
  for (const std::string test : {"i == $", "i < 2 * $", "b[i] < $"}) {
    const std::string chain = numbered("if " + test + " { o[i] = a[i] + % } else ", 40);
    const Proved cases(in_kernel("for i in 0..N {" + chain + "{ o[i] = 0 } }"));
    EXPECT_EQ(cases.difference(*cases.compiled(), {{"N", 90}}), "");
  }
}

TEST(Limits, OfTheCode) {
  const Proved wide(in_kernel("o[i] = tanh(sin(a[i]))") + "schedule s for f { o.vectorize(i, 256).unroll(i, 128) }",
                    {{"N", 65536}});
  EXPECT_THAT([&] { std::ignore = wide.lowered("x86-64-v3"); }, fails_with(Limit, "operations"));
}

TEST(Limits, OfTheCompilersWork) {
  // Each call doubles the number of conditions under which a is read.
  const std::string doubling = "fn g(x: f32, i: i64) -> f32 = select(i > 3, x + 1, x * 2) ";
  const std::string text = doubling + in_kernel("o[i] = " + repeated("g(", 40) + "a[i]" + numbered(", i - $)", 40));
  const WorkBudget less_than_usual(100000);
  expect_limit(text, "budget");
}

TEST(Text, AsItIsSavedGivesTheSameKernel) {
  const std::string plain = "kernel f(a: f32[N]) -> (o: f32[N]) {\n  # \u5199\u3059\n  o[i] = a[i]\n  o[i] += q\n}\n";
  const auto replaced = [&](char from, const std::string& to) {
    std::string text;
    for (const char c : plain) text += c == from ? to : std::string(1, c);
    return text;
  };
  for (const std::string& text : {"\ufeff" + plain, replaced('\n', "\r\n"), replaced('\n', "\r"), replaced(' ', "\t"),
                                  replaced('{', "\ufeff{"), plain.substr(0, plain.size() - 1)}) {
    const Error error = error_of(text);
    EXPECT_EQ(error.message, "q is not defined here");
    EXPECT_EQ(error.where.line(), 4);
    EXPECT_EQ(error.where.column(), 11);
  }
}

}  // namespace
}  // namespace plait
