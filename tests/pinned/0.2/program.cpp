// What the C++ interface adds.
#include <cassert>
#include <complex>
#include <plait/builder.hpp>
#include <plait/plait.hpp>

using plait::View;

static void build() {
  using plait::Term;
  const Term k = "k";
  plait::Algorithm algorithm("f");
  const Term a = algorithm.const_input("a", "i32", {6});
  const Term o = algorithm.output("o", "i32", {2});
  const Term tail = algorithm.view("tail", a(Term::slice(1, 6)));
  algorithm.assign(Term::together({o(0), o(1)}), Term::together({0, 0}));
  algorithm.while_(true, [&] {
    algorithm.update(o(0), '+', Term::reduce("sum", tail(k), {{k, 0, 5, false, 2}}, tail(k) > 2));
    algorithm.when(o(0) > 25, [&] { algorithm.break_(); });
    algorithm.update(o(1), '+', 1);
  });
  const int32_t values[] = {1, 2, 3, 4, 5, 6};
  int32_t result[2];
  plait::Module::parse(algorithm.text()).compile({})(View(values, {6}), View(result, {2}));
  assert(result[0] == 30 && result[1] == 2);
}

int main() {
  build();
  const plait::Module module = plait::Module::load("words.plait");
  const float x[] = {1, 2};
  const float w[] = {1, 2, 3, 4};
  float y[2];
  const plait::Kernel bound = module.compile({.kernel = "layer"}).bind(View(w, {2, 2}), 2.0F);
  bound(View(x, {1, 2}), View(y, {1, 2}));
  assert(y[0] == 14 && y[1] == 20);

  const std::complex<float> z(3, 4);
  std::complex<float> o[7];
  module.compile({.kernel = "complex_numbers"})(View(&z, {1}), std::complex<float>(0, 1), View(o, {7, 1}),
                                                View(y, {1}));
  assert(o[1] == std::complex<float>(-4, 3) && y[0] == 5);
}
