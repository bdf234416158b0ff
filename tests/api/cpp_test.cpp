#include "kernels.h"
#include "plait/builder.hpp"

namespace {

using plait::Module;
using plait::Term;
using plait::View;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

TEST(CppInterface, TunesAndCompilesTheWinner) {
  ::setenv("PLAIT_RECORDS", "off", 1);
  const plait::Module module = plait::Module::parse(kMatmul);
  const plait::Options options = {.schedule = "rows", .sizes = {{"M", 2}, {"K", 3}, {"N", 2}}};
  const plait::Tuning tuning = module.tune(options, {.strategy = "grid"});
  EXPECT_THAT(tuning.summary, testing::HasSubstr("2 candidates"));
  EXPECT_EQ(product_by(module.extended(tuning.schedule).compile({.schedule = "tuned", .sizes = options.sizes})),
            kProduct);
  EXPECT_THAT(error_of([&] { return module.tune(options, {.budget = "soon"}); }),
              testing::HasSubstr("input: error: a budget is"));
}

TEST(CppInterface, BindingsAndScalarsAreTyped) {
  const Module module = Module::parse(R"(
    const gain = 1.0
    const flip = false
    kernel ramp(n: size, base: f32) -> (y: f32[n]) { y[i] = base + select(flip, -gain, gain) * f32(i) })");
  const plait::Kernel ramp = module.compile({.bindings = {{"gain", 0.5}, {"flip", true}}});
  std::vector<float> y(3);
  ramp(int64_t{3}, 2.0F, View(y.data(), {3}));
  EXPECT_THAT(y, ElementsAre(2, 1.5, 1));
  EXPECT_THAT(error_of([&] { ramp(3, 2.0F, View(y.data(), {3})); }), StartsWith("input: error: n has another type"));
  EXPECT_THAT(error_of([&] { ramp(int64_t{3}, 2.0F, 1.0F); }), StartsWith("input: error: y is an array"));
  EXPECT_THAT(error_of([&] { ramp(int64_t{3}, 2.0F, View(kA.data(), {3})); }),
              StartsWith("input: error: y is written, but its view is read-only"));
  EXPECT_THAT(error_of([&] { ramp(); }), StartsWith("input: error: ramp takes 3 arguments, not 0"));
}

TEST(CppInterface, AForeignKernelCanBeEmittedButNotCalled) {
#ifdef __aarch64__
  const std::string foreign = "x86-64-v3";
#else
  const std::string foreign = "aarch64";
#endif
  const plait::Kernel kernel = Module::parse(kMatmul).compile({.schedule = "rows", .target = foreign});
  EXPECT_TRUE(kernel.emit("a").starts_with("!<arch>"));
  EXPECT_THAT(error_of([&] { product_by(kernel); }), StartsWith("target: error: this machine cannot run"));
  EXPECT_THAT(error_of([&] { (void)kernel.emit("exe"); }), StartsWith("input: error: there is no form called exe"));
}

TEST(Builder, StatementsAndOperatorsMeanWhatTheyDoInText) {
  const Term i = "i";
  const Term n = "N";
  plait::Algorithm steps("steps");
  const Term a = steps.inout("a", "i32", {n});
  const Term total = steps.output("total", "i32");
  steps.require(n >= 2);
  const Term half = steps.let("half", {i}, Term::floor_divide(a(i), 2));
  const Term bias = steps.var("bias", "i32");
  steps.assign(bias, Term::call("abs", {-3}) - -1);
  steps.assign(total, Term::reduce("sum", half(i), {{i, 0, n}}));
  steps.loop({{i, 1, n, true}}, [&] {
    steps.when(
        a(i) > 0 && !(a(i) == 5), [&] { steps.update(a(i), '+', a(i - 1)); },
        [&] { steps.assign(a(i), bias << 1, "other"); });
  });
  std::vector<int32_t> cells = {1, -3, 5, 7};
  int32_t sum = 0;
  Module::parse(steps.text()).compile({.schedule = "naive"})(View(cells.data(), {4}), View(&sum, {}));
  EXPECT_THAT(cells, ElementsAre(1, 8, 8, 12));
  EXPECT_EQ(sum, 0 - 2 + 2 + 3);
}

TEST(Builder, ARefusalQuotesTheDirective) {
  plait::Schedule schedule("racing", "matmul");
  schedule["C"].split("j", "jo", "ji", 4, "guard").parallel("k");
  const std::string error =
      error_of([&] { (void)Module::parse(kMatmul).extended(schedule.text()).compile({.schedule = "racing"}); });
  EXPECT_THAT(error, StartsWith("illegal: "));
  EXPECT_THAT(error, HasSubstr("C.parallel(k)"));
}

TEST(Builder, HasTablesInstancesParamsAndSpecializations) {
  const Term i = "i";
  const Term n = "N";
  plait::Algorithm weigh("weigh");
  const Term taps = weigh.table("TAPS", "i32", {1, -2, 3});
  weigh.assign(weigh.output("o", "i32", {n})(i),
               weigh.input("a", "i32", {n})(i) * taps(i % 3) + weigh.constant("BIAS", 0));
  plait::Schedule lanes("lanes", "weigh");
  const Term width = lanes.param("W", {2, 4}, 4);
  lanes.require(width > 1);
  lanes["o"].vectorize(i, width);
  plait::Algorithm outer("outer");
  const Term inner = outer.instance("inner", {outer.output("y", "i32", {n})}, "weigh", {outer.input("x", "i32", {n})});
  plait::Schedule wide("wide", "outer");
  wide[inner].use("lanes", {{"W", 2}});
  plait::Schedule by_size("by_size", "outer");
  by_size.specialize(n >= 4, "wide");
  const plait::Kernel kernel = Module::parse(weigh.text() + lanes.text() + outer.text() + wide.text() + by_size.text())
                                   .compile({.schedule = "by_size", .bindings = {{"BIAS", 10}}});
  const std::vector<int32_t> x = {1, 2, 3, 4};
  std::vector<int32_t> y(4);
  kernel(View(x.data(), {4}), View(y.data(), {4}));
  EXPECT_THAT(y, ElementsAre(11, 6, 19, 14));
  EXPECT_THAT(std::string(kernel.emit("schedule")), HasSubstr("vectorize(i, 2)"));
}

TEST(Builder, ANameCannotCarryCode) {
  plait::Schedule schedule("s", "matmul");
  EXPECT_THAT(error_of([&] { schedule["C"].parallel("i).unroll(j"); }),
              StartsWith("syntax: error: 'i).unroll(j' is not a name"));
}

}  // namespace
