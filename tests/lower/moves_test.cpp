// Passes that change how cells travel: turned in registers, converted as they are copied, or aligned.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "ir/print.h"
#include "testing/kernels.h"

namespace plait {
namespace {

using testing::HasSubstr;

TEST(Transpose, TurnsTilesOfEveryShapeAndType) {
  for (const char* type : {"u8", "i16", "f32", "f64"}) {
    for (const auto& [lanes, columns] : {std::pair(4, 8), {8, 2}, {16, 16}}) {
      const char* value = lanes == 8 ? "a[j, i] + a[j, 0]" : "a[j, i]";
      const Proved proved(fmt::format(R"(kernel f(a: {0}[H, W]) -> (o: {0}[W, H]) {{ o[i, j] = {1} }}
        schedule s for f {{ o.vectorize(i, {2}).unroll(j, {3}).reorder(j, j_copy, i_lane) }})",
                                      type, value, lanes, columns));
      EXPECT_THAT(to_string(proved.lowered("x86-64-v3")), HasSubstr("transposing")) << type << lanes;
      EXPECT_EQ(proved.difference(*proved.compiled(), {{"H", 35}, {"W", 37}}), "") << type << lanes;
    }
  }
}

TEST(Interleave, TakesAChannelThatNeedsNoTemporary) {
  const Proved proved(R"(kernel f(a: u8[N]) -> (o: u8[4 * N]) {
      for i in 0..N { let v = a[i] * 3; o[4 * i] = v; o[4 * i + 1] = v + 1; o[4 * i + 2] = v + 2; o[4 * i + 3] = 255 }
    }
    schedule s for f { v.vectorize(i, 32) })");
  // AVX2 cannot mask bytes, so only four channels together can be stored as vectors.
  const std::string code = to_string(proved.lowered("x86-64-v3"));
  EXPECT_THAT(code, HasSubstr("+ 96 ..+32] = shuffle("));
  EXPECT_EQ(proved.difference(*proved.compiled(), {{"N", 77}}), "");
}

std::string with_a_copy(const std::string& term) {
  return "kernel f(a: f16[N], b: f32[M], c: f32) -> (o: f32[M]) { o[j] = sum(" + term +
         " for i in 0..N) } schedule s for f { o.split(i, io, i, 8).reorder(io, j).cache_read(a, copy, io) }";
}

TEST(Copy, HoldsWhatAllItsReadersMakeOfACell) {
  const Proved proved(with_a_copy("(f32(a[i]) * c + 1) * b[j]"));
  EXPECT_THAT(to_string(proved.lowered("x86-64-v3")), HasSubstr("copy: f32"));
  EXPECT_EQ(proved.difference(*proved.compiled(), {{"N", 21}, {"M", 5}}), "");
}

TEST(Copy, StaysAsItIsWhenItsReadersDiffer) {
  const Proved proved(with_a_copy("(f32(a[i]) * c + b[j]) * f32(a[i // 2 * 2])"));
  EXPECT_THAT(to_string(proved.lowered("x86-64-v3")), HasSubstr("copy: f16"));
  EXPECT_EQ(proved.difference(*proved.compiled(), {{"N", 21}, {"M", 5}}), "");
}

TEST(Tail, OfManyBytesRunsInShortVectors) {
  const Proved proved(R"(kernel f(a: u8[N]) -> (o: u8[N - 2]) { o[i] = max(a[i + s] for s in 0..3) }
    schedule s for f { o.vectorize(i, 128).reorder(s, i_lane) })");
  EXPECT_THAT(to_string(proved.lowered("x86-64-v3")), HasSubstr("..+16]"));
  const auto executable = proved.compiled();
  for (const int64_t length : {2, 17, 18, 130, 247})
    EXPECT_EQ(proved.difference(*executable, {{"N", length}}), "") << length;
}

TEST(Tail, ThatPicksRegistersLaneByLaneGetsACopy) {
  const Proved proved(
      R"(kernel f(a: f32[K, M], b: f32[K, N]) -> (o: f32[M, N]) { o[i, j] = sum(a[k, i] * b[k, j] for k in 0..K) }
    schedule s for f {
      o.tile(i, j, io, jo, i, j, 16, 4).reorder(k, j, i).cache_write(tile, jo).vectorize(i).unroll(j)
      tile.store_in(register).reorder_storage(d1, d0)
    })",
      {{"M", 28}, {"N", 8}, {"K", 5}});
  EXPECT_THAT(to_string(proved.lowered("x86-64-v3")), HasSubstr("tile_shadow"));
  EXPECT_EQ(proved.difference(*proved.compiled(), {{"M", 28}, {"N", 8}, {"K", 5}}), "");
}

TEST(Tail, OfKnownRowsIsShortOnlyWherePaddingWouldCostMuch) {
  const std::string text =
      R"(kernel f(a: f32[M, K], b: f32[K, 8]) -> (o: f32[M, 8]) { o[i, j] = sum(a[i, k] * b[k, j] for k in 0..K) }
    schedule s for f {
      o.split(i, io, i, 6).reorder(k, i, j).cache_write(tile, io).vectorize(j).unroll(i)
      tile.store_in(register)
    })";
  for (const auto& [rows, loops] : {std::pair(14, 2), {599, 1}}) {
    const SizeValues sizes = {{"M", rows}, {"K", 9}};
    const Proved proved(text, sizes);
    int found = 0;
    walk(proved.lowered("x86-64-v3").body, [&](const Stmt& stmt) {
      found += stmt.as<For>() != nullptr && stmt.as<For>()->var->name.starts_with("k") ? 1 : 0;
    });
    EXPECT_EQ(found, loops) << rows;
    EXPECT_EQ(proved.difference(*proved.compiled(), sizes), "") << rows;
  }
}

TEST(Dot, TakesAnyNumberOfLanes) {
  for (const int lanes : {8, 13, 24}) {
    const Proved proved(fmt::format(R"(kernel f(a: i8[64], b: i8[64, {0}]) -> (o: i32[{0}]) {{
        o[j] = sum(i32(a[k]) * i32(b[k, j]) for k in 0..64) }}
      schedule s for f {{ o.split(k, k, four, 4).reorder(k, j, four).unroll(four).vectorize(j) }})",
                                    lanes));
    EXPECT_THAT(to_string(proved.lowered("x86-64-v3")), HasSubstr("= dot(")) << lanes;
    EXPECT_EQ(proved.difference(*proved.compiled(), {}), "") << lanes;
  }
}

TEST(Tail, OfAKnownLengthIsOneShortVector) {
  const Proved proved(R"(kernel f(a: u8[N]) -> (o: u8[N]) {
      let edge[i] = a[min(i, N - 1)]
      o[i] = max(edge[i], edge[i + 1])
    }
    schedule s for f { o.vectorize(i, 64) edge.store_in(stack).vectorize(i, 64) })",
                      {{"N", 104}});
  EXPECT_THAT(to_string(proved.lowered("x86-64-v3")),
              testing::AllOf(HasSubstr("..+40]"), testing::Not(HasSubstr("for i_lane"))));
  EXPECT_EQ(proved.difference(*proved.compiled(), {{"N", 104}}), "");
}

TEST(Align, MovesOnlyLoopsThatMayRepeatTheirWork) {
  const auto with_value = [](const std::string& value) {
    return Proved("kernel f(a: f32[H, W], inout o: f32[H, W]) { for y in 0..H, x in 1..W - 1 { o[y, x] = " + value +
                  " } } schedule s for f { o.vectorize(x, 16) }");
  };
  const Proved stencil = with_value("a[y, x - 1] + a[y, x + 1] * f32(x)");
  EXPECT_THAT(to_string(stencil.lowered("x86-64-v3")), HasSubstr("excess"));
  // Rows of an odd length start at every offset.
  const auto executable = stencil.compiled();
  for (const int64_t width : {1, 257, 259, 333})
    EXPECT_EQ(stencil.difference(*executable, {{"H", 17}, {"W", width}}), "") << width;
  EXPECT_THAT(to_string(with_value("o[y, x] + a[y, x]").lowered("x86-64-v3")), testing::Not(HasSubstr("excess")));
}

}  // namespace
}  // namespace plait
