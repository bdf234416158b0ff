// Half floats are rounded once, though their arithmetic runs in wider types.
#include <gmock/gmock.h>

#include "compile/calls.h"
#include "ir/interpreter.h"
#include "testing/kernels.h"

namespace plait {
namespace {

// The bits of the one result of `value`, from the compiled kernel and from the interpreter.
std::pair<int64_t, int64_t> brain_bits(const std::string& value, int64_t n, double tiny) {
  const Proved proved("kernel f(n: i64, x: f32, c: f32) -> (o: bf16[1]) { o[i] = " + value + " }");
  Arguments compiled = complete_arguments(proved.algorithm, {}, {});
  compiled.scalars = {{"n", n}, {"x", encode_float(Scalar::F32, 1.0625)}, {"c", encode_float(Scalar::F32, tiny)}};
  Arguments interpreted = compiled.clone();
  PackedArguments(proved.algorithm.signature, compiled).call(*proved.compiled());
  interpret(proved.algorithm, interpreted);
  return {compiled.arrays.at("o").get(0), interpreted.arrays.at("o").get(0)};
}

auto are_both(double value) {
  return testing::Pair(encode_float(Scalar::BF16, value), encode_float(Scalar::BF16, value));
}

TEST(Halves, ATinyTermBreaksATie) {
  const std::string fma = "fma(bf16(x), bf16(x), bf16(c))";
  EXPECT_THAT(brain_bits(fma, 0, 1e-30), are_both(1.1328125));
  EXPECT_THAT(brain_bits(fma, 0, 0), are_both(1.125));
  EXPECT_THAT(brain_bits(fma, 0, -1e-30), are_both(1.125));
}

TEST(Halves, TheLastBitOfALongIntegerBreaksATie) {
  const int64_t tie = (int64_t{1} << 60) + (int64_t{1} << 52);
  EXPECT_THAT(brain_bits("bf16(n)", tie, 0), are_both(0x1p60));
  EXPECT_THAT(brain_bits("bf16(n)", tie + 1, 0), are_both(0x1.02p60));
  EXPECT_THAT(brain_bits("bf16(n)", -tie - 1, 0), are_both(-0x1.02p60));
  EXPECT_THAT(brain_bits("bf16(n)", -tie + 1, 0), are_both(-0x1p60));
}

}  // namespace
}  // namespace plait
