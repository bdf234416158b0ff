// What the tests of the public interface share.
#pragma once

#include <gmock/gmock.h>

#include <vector>

#include "plait/plait.hpp"

constexpr const char* kMatmul = R"(
kernel matmul(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {
  C[i, j] = sum(A[i, k] * B[k, j] for k in 0..K)
}
schedule rows for matmul {
  param W in {4, 8} = 4
  C.reorder(i, k, j).vectorize(j, W).parallel(i)
})";

inline const std::vector<float> kA = {1, 2, 3, 4, 5, 6};
inline const std::vector<float> kB = {1, 0, 0, 1, 2, 2};
inline const std::vector<float> kProduct = {7, 8, 16, 17};

inline std::vector<float> product_by(const plait::Kernel& matmul) {
  std::vector<float> c(4);
  matmul(plait::View(kA.data(), {2, 3}), plait::View(kB.data(), {3, 2}), plait::View(c.data(), {2, 2}));
  return c;
}

// "kind: text" of the error that `action` throws.
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const plait::Error& error) {
    return error.kind() + ": " + error.what();
  }
  return "no error";
}
