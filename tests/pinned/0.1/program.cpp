// The C++ interface and its builders.
#include <cassert>
#include <plait/builder.hpp>
#include <plait/plait.hpp>

using plait::Term;
using plait::View;

static void compile_and_tune() {
  const plait::Module module = plait::Module::load("common.plait");
  const plait::Options options{.kernel = "scale",
                               .schedule = "lanes",
                               .target = "host",
                               .threads = 1,
                               .sizes = {{"N", 2}},
                               .bindings = {{"GAIN", 3}, {"BIAS", 0.25}, {"LOUD", true}},
                               .symbol = "renamed",
                               .specialize = 2};
  const plait::Kernel scale = module.compile(options);
  const float a[] = {1, 2};
  float o[2];
  scale(View(a, {2}, {1}), 2.0F, View(o, {2}));
  assert(o[1] == 12.25 && scale.emit("h").find("renamed") != std::string_view::npos);
  assert(plait_kernel_parameter(scale.get(), 0) && plait_module_kernel(module.get(), 0));
  try {
    scale(View(a, {1}), 2.0F, View(o, {2}));
    assert(false);
  } catch (const plait::Error& error) {
    assert(error.kind() == "input" && *error.what());
  }
  const plait::Search search{.budget = "1",
                             .strategy = "heuristic",
                             .seed = 1,
                             .shapes = {{{"N", 2}}},
                             .dynamic = true,
                             .inputs = {},
                             .at_most = {{"spills", 999}},
                             .at_least = {},
                             .hooks = {}};
  const plait::Tuning tuning = module.tune(options, search);
  assert(!tuning.summary.empty() && tuning.report[0] == '{');
  module.extended(tuning.schedule).compile({.schedule = "tuned"})(View(a, {2}), 1.0F, View(o, {2}));
  assert(o[1] == 4.5);
}

static void build() {
  const Term i = "i", j = "j", N = "N";
  plait::Algorithm inner("inner");
  const Term a = inner.input("a", "i32", {N}), state = inner.inout("state", "i32"), o = inner.output("o", "i32", {N});
  inner.relax_numerics();
  inner.require(N >= 1 && !(N == 0) || N != 0 || N < 0 || N <= 0);
  const Term taps = inner.table("TAPS", "i32", {1, 2}), one = inner.constant("ONE", 1),
             spare = inner.var("spare", "i32");
  const Term bits = inner.let("bits", {i}, (((a(i) << 2) >> 1) & ~Term(0) | 0) ^ 0);
  inner.assign(spare, Term::reduce("sum", taps(j), {{j, 0, 2, true}}) + Term::call("i32", {Term(3.0) / 2}));
  inner.assign(o(i), Term::floor_divide(bits(i), 2) * spare - -one + a(i) % 1, "fill");
  inner.loop({plait::Range(i, 0, N)}, [&] {
    inner.when(a(i) > 1, [&] { inner.update(state, '+', a(i), "add"); }, [&] { inner.update(state, '*', 2); });
  });
  plait::Schedule lanes("lanes", "inner");
  const Term width = lanes.param("W", {2, 4}, 4);
  lanes.require(width > 1);
  lanes["fill"].split(i, "io", "ii", width, "guard").vectorize("ii").parallel("io");
  lanes[bits].inline_();

  plait::Algorithm outer("outer");
  const Term x = outer.input("x", "i32", {N}), total = outer.inout("total", "i32");
  const Term part = outer.instance("part", {outer.output("y", "i32", {N})}, "inner", {x, total});
  plait::Schedule wide("wide", "outer"), chosen("chosen", "outer");
  plait::Stage stage = wide[part];
  stage.use("lanes", {{"W", 2}});
  chosen.specialize(N >= 3, "wide", {});

  const int32_t in[] = {1, 2, 3};
  int32_t out[3], sum = 5;
  plait::Module::parse(inner.text() + lanes.text() + outer.text() + wide.text() + chosen.text())
      .compile({.schedule = "chosen"})(View(in, {3}), View(&sum, {}), View(out, {3}));
  assert(out[0] == 5 && out[2] == 13 && sum == 15);
}

int main() {
  compile_and_tune();
  build();
}
