#include "runtime/array.h"

#include <algorithm>
#include <cmath>

#include "testing/arrays.h"
#include "testing/errors.h"

namespace plait {
namespace {

TEST(Array, IsZeroedAlignedAndNeverNull) {
  for (const int64_t count : {0, 1, 1000, 5'000'000}) {
    const Array array(Scalar::U8, {count});
    ASSERT_NE(array.data(), nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(array.data()) % 64, 0);
    EXPECT_EQ(std::count(array.data(), array.data() + count, std::byte{0}), count);
  }
  EXPECT_NE(Array::guarded(Scalar::F32, {0}).data(), nullptr);
  EXPECT_EQ(Array(Scalar::F32, {}).count(), 1);
  EXPECT_EQ(Array(Scalar::F32, {int64_t{1} << 48, int64_t{1} << 48, 0}).count(), 0);
}

TEST(Array, RefusesImpossibleShapes) {
  const auto make = [](const Shape& shape) { return [shape] { return Array(Scalar::F32, shape); }; };
  EXPECT_THAT(make({int64_t{1} << 48}), fails_with(ErrorKind::Limit, "f32[281474976710656] needs more than"));
  EXPECT_THAT(make({4, int64_t{1} << 62}), fails_with(ErrorKind::Limit, "GiB of memory"));
  EXPECT_THAT(make({0, -1}), fails_with(ErrorKind::Input, "negative extent"));
}

TEST(ArrayDeathTest, GuardPagesFault) {
  const Array odd = Array::guarded(Scalar::U8, {100});
  const Array whole = Array::guarded(Scalar::U8, {65536});
  const auto touch = [](std::byte* at) { *static_cast<volatile std::byte*>(at) = std::byte{1}; };
  touch(odd.data() + 99);
  touch(whole.data());
  EXPECT_DEATH(touch(odd.data() + 100), "");
  EXPECT_DEATH(touch(whole.data() - 1), "");
}

TEST(Array, CopiesShareAndClonesDoNot) {
  Array array = array_of(Scalar::I16, {2}, {1, 2});
  const std::vector<Array> others = {array, array.clone()};
  array.set(0, -7);
  EXPECT_EQ(numbers_of(others[0]), (Numbers{-7, 2}));
  EXPECT_EQ(numbers_of(others[1]), (Numbers{1, 2}));
}

TEST(Array, DescribesItself) {
  const Array array(Scalar::BF16, {2, 3, 4});
  const plait_array view = array.view();
  EXPECT_EQ(array.type_name(), "bf16[2, 3, 4]");
  EXPECT_EQ(array.cell_at(21), (Shape{1, 2, 1}));
  EXPECT_EQ(view.data, array.data());
  EXPECT_EQ(Shape(view.shape, view.shape + view.rank), array.shape());
  EXPECT_EQ(view.strides, nullptr);
  EXPECT_EQ(view.type_code, PLAIT_BFLOAT);
  EXPECT_EQ(view.type_bits, 16);
}

TEST(Array, RandomValuesSpanTheirRange) {
  const auto expect_range = [](Scalar scalar, double low, double high, double gap) {
    Array array(scalar, {20'000});
    fill_random(array, 1);
    const auto [least, most] = std::ranges::minmax(numbers_of(array));
    EXPECT_TRUE(least >= low && least < low + gap && most < high && most >= high - gap) << to_string(scalar);
  };
  for (const Scalar scalar : {Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64}) expect_range(scalar, -1, 1, 0.01);
  for (const Scalar scalar : {Scalar::I8, Scalar::I64}) expect_range(scalar, -128, 128, 1);
  for (const Scalar scalar : {Scalar::U8, Scalar::U32}) expect_range(scalar, 0, 256, 1);
  expect_range(Scalar::Bool, 0, 2, 1);
}

TEST(Array, TheSeedDecidesTheValues) {
  const auto values = [](uint64_t seed) {
    Array array(Scalar::F32, {8});
    fill_random(array, seed);
    return numbers_of(array);
  };
  EXPECT_EQ(values(0), values(0));
  EXPECT_NE(values(0), values(1));
}

TEST(Array, PoisonMatchesNoLikelyValue) {
  for (const Scalar scalar : {Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64}) {
    Array array(scalar, {1});
    poison(array);
    for (const double wanted : Numbers{0, 1, NAN, -INFINITY}) {
      EXPECT_NE(describe_difference(array, array_of(scalar, {1}, {wanted}), false), "");
    }
  }
}

TEST(Array, FormatsElements) {
  EXPECT_EQ(format_element(Scalar::Bool, 1), "true");
  EXPECT_EQ(format_element(Scalar::I8, -3), "-3");
  EXPECT_EQ(format_element(Scalar::U64, -1), "18446744073709551615");
  EXPECT_EQ(format_element(Scalar::F16, 0x3c01), "1.001");
  EXPECT_EQ(format_element(Scalar::F32, 0x3f800001), "1.0000001");
  EXPECT_EQ(format_element(Scalar::F64, encode_float(Scalar::F64, 0.1)), "0.1");
}

TEST(Array, DescribesTheFirstDifference) {
  const auto differ = [](Scalar scalar, const Numbers& got, const Numbers& wanted, bool exact) {
    return describe_difference(array_of(scalar, {1, 2}, got), array_of(scalar, {1, 2}, wanted), exact);
  };
  EXPECT_EQ(differ(Scalar::I32, {100'000, 3}, {100'000, 4}, false), "[0, 1] is 3, not 4");
  EXPECT_EQ(differ(Scalar::F32, {NAN, 1}, {-NAN, 1}, true), "");
  EXPECT_EQ(differ(Scalar::F32, {-0.0, 1}, {0, 1}, true), "[0, 0] is -0, not 0");
  EXPECT_EQ(differ(Scalar::F32, {10, 1e-5}, {10, 0}, false), "");
  EXPECT_EQ(differ(Scalar::F32, {10, 0.01}, {10, 0}, false), "[0, 1] is 0.01, not 0");
  EXPECT_EQ(differ(Scalar::F32, {INFINITY, 1}, {INFINITY, 2}, false), "[0, 1] is 1, not 2");
  EXPECT_EQ(differ(Scalar::F32, {NAN, 1}, {1, 1}, false), "[0, 0] is nan, not 1");
  EXPECT_EQ(describe_difference(Array(Scalar::U8, {2}), Array(Scalar::U8, {3}), true), "the type is u8[2], not u8[3]");
}

TEST(Array, ThoseAliveAtOnceMustFitInMemoryTogether) {
  const Shape most = {static_cast<int64_t>(physical_memory() / 5 * 3)};
  for (int round = 0; round < 2; ++round) {
    const Array first(Scalar::U8, most);
    EXPECT_THAT([&] { Array(Scalar::U8, most); }, fails_with(ErrorKind::Limit, "out of memory"));
  }
}

}  // namespace
}  // namespace plait
