// What the C++ interface adds.
#include <cassert>
#include <complex>
#include <plait/plait.hpp>

using plait::View;

int main() {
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
