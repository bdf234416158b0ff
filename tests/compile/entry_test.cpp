// What a compiled kernel accepts from its caller, and that it writes nothing when it refuses.
#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "testing/kernels.h"

namespace plait {
namespace {

using testing::Each;
using testing::HasSubstr;

constexpr float kUntouched = -1;

class Entry : public testing::Test {
 protected:
  Entry() { std::iota(source_.begin(), source_.end(), 0.0F); }

  static const Executable& kernel() {
    static const auto executable = Proved(R"(
      kernel f(a: f32[H, W]) -> (o: f32[H, W]) { require H != 7; let p[y, x] = a[y, x] * 2; o[y, x] = p[y, x] + 1 }
      schedule s for f { o.vectorize(x, 4).parallel(y) })")
                                       .compiled();
    return *executable;
  }

  static plait_array view(float* data, const int64_t* shape) {
    return {data, PLAIT_CPU, 0, 2, PLAIT_FLOAT, 32, 1, shape};
  }

  int call(plait_error* error = nullptr) {
    const std::array<void*, 2> arguments = {&a_, &o_};
    return kernel().call(arguments.data(), error);
  }

  void expect_refused(const std::string& cause) {
    plait_error error{};
    ASSERT_EQ(call(&error), PLAIT_BAD_INPUT) << cause;
    EXPECT_THAT(error.message, HasSubstr(cause));
    EXPECT_EQ(call(), PLAIT_BAD_INPUT);
    EXPECT_THAT(result_, Each(kUntouched));
    a_ = view(source_.data(), shape_.data());
    o_ = view(result_.data(), shape_.data());
  }

  std::vector<float> source_ = std::vector<float>(64);
  std::vector<float> result_ = std::vector<float>(64, kUntouched);
  std::array<int64_t, 2> shape_ = {3, 5};
  plait_array a_ = view(source_.data(), shape_.data());
  plait_array o_ = view(result_.data(), shape_.data());
};

TEST_F(Entry, RefusesTheWrongKindOfArray) {
  a_.type_code = PLAIT_INT;
  expect_refused("a must hold f32");
  o_.type_bits = 64;
  expect_refused("o must hold f32");
  a_.rank = 1;
  expect_refused("a has the wrong number of dimensions");
  a_.device_type = 2;
  expect_refused("a is not in host memory");
  a_.shape = nullptr;
  expect_refused("a has no shape");
  a_.data = nullptr;
  expect_refused("a has no data");
  a_.byte_offset = 2;
  expect_refused("a is not aligned");
}

TEST_F(Entry, RefusesTheWrongShape) {
  const std::array<int64_t, 2> wider = {3, 6};
  o_.shape = wider.data();
  expect_refused("dimension 1 of o must be W");
  shape_[0] = -1;
  expect_refused("the size H is outside 0..2^48");
  shape_[0] = 7;
  expect_refused("H != 7");
}

TEST_F(Entry, RefusesOverlapAndSparseRows) {
  a_.data = &result_[14];
  expect_refused("o is written, and overlaps a");
  std::array<int64_t, 2> strides = {10, 2};
  a_.strides = strides.data();
  expect_refused("the last dimension of a must be dense");
  strides = {4, 1};
  o_.strides = strides.data();
  expect_refused("its strides make its cells overlap");
}

TEST_F(Entry, TakesCropsFlipsAndBroadcastsWithoutACopy) {
  const std::array<int64_t, 2> crop = {9, 1};
  o_.strides = crop.data();
  o_.byte_offset = 2 * sizeof(float);
  for (const int64_t stride : {8, -8, 0}) {
    const std::array<int64_t, 2> strides = {stride, 1};
    a_.data = &source_[20];
    a_.strides = strides.data();
    ASSERT_EQ(call(), PLAIT_OK);
    std::vector<float> wanted(64, kUntouched);
    for (int y = 0; y < 3; ++y) {
      for (int x = 0; x < 5; ++x) wanted[2 + (9 * y) + x] = (source_[20 + (stride * y) + x] * 2) + 1;
    }
    EXPECT_EQ(result_, wanted);
  }
}

TEST_F(Entry, EmptyArraysNeedNoData) {
  shape_[1] = 0;
  a_.data = o_.data = nullptr;
  EXPECT_EQ(call(), PLAIT_OK);
}

TEST_F(Entry, IsReentrant) {
  std::vector<std::vector<float>> results(4, std::vector<float>(15));
  std::vector<std::jthread> callers;
  for (size_t i = 0; i < results.size(); ++i) {
    callers.emplace_back([&, i] {
      plait_array a = view(&source_[i], shape_.data());
      plait_array o = view(results[i].data(), shape_.data());
      const std::array<void*, 2> arguments = {&a, &o};
      for (int round = 0; round < 20; ++round) EXPECT_EQ(kernel().call(arguments.data(), nullptr), PLAIT_OK);
    });
  }
  callers.clear();
  for (size_t i = 0; i < results.size(); ++i) EXPECT_EQ(results[i][14], (source_[i + 14] * 2) + 1);
}

TEST(TestsOnSizes, MayUseAnyOperation) {
  const Proved kernel(R"(kernel k(a: f32[N]) -> (b: f32[N | 1], c: f32[1 << N]) {
    require log(f32(N)) > 1 and f16(N) * 2 > 1
    b[i] = 1; c[i] = 2
  }
  schedule s for k { specialize(exp(f32(N)) > 99, naive) })");
  for (const int64_t n : {4, 5}) EXPECT_EQ(kernel.difference(*kernel.compiled(), {{"N", n}}), "");
}

}  // namespace
}  // namespace plait
