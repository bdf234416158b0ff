// The loop that does most of the work holds no test, mask or clamp.
#include <gtest/gtest.h>

#include "ir/print.h"
#include "testing/kernels.h"

namespace plait {
namespace {

bool is_straight(const Stmt& stmt) {
  bool straight = stmt.as<Store>() != nullptr || stmt.as<Let>() != nullptr;
  for_each_expr(stmt, [&](const Expr& whole) {
    visit(whole, [&](const Expr& e) {
      const bool is_clamp = e.scalar() == Scalar::Index && (e.is(Op::Min) || e.is(Op::Max));
      const bool is_masked = e.is(Op::Load) && !is_true(e->args.back());
      straight = straight && !is_clamp && !is_masked && !e.is(Op::Select) && !e.is(Op::Gather);
      return straight;
    });
  });
  const auto* store = stmt.as<Store>();
  return straight && (store == nullptr || (is_true(store->predicate) && !store->offsets));
}

// Some loop must hold nothing but whole-vector statements, `stores` of them stores.
void expect_steady_loop(const std::string& text, size_t stores) {
  const auto stores_vector = [](const Stmt& stmt) { return stmt.as<Store>() && stmt.as<Store>()->value.lanes() > 1; };
  const auto is_steady = [&](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    return loop != nullptr && std::ranges::all_of(loop->body, is_straight) &&
           static_cast<size_t>(std::ranges::count_if(loop->body, stores_vector)) == stores;
  };
  const Proved proved(text);
  for (const char* target : {"x86-64-v3", "x86-64-v4"}) {
    const Nest lowered = proved.lowered(target);
    EXPECT_TRUE(any_statement(lowered.body, is_steady)) << target << "\n" << to_string(lowered);
  }
}

std::string along_a_row(const std::string& value) {
  return "kernel f(a: f32[N]) -> (o: f32[N]) { o[i] = " + value + " } schedule s for f { o.vectorize(i, 8) }";
}

TEST(SteadyLoop, HasNoTail) { expect_steady_loop(along_a_row("a[i] * 2"), 1); }
TEST(SteadyLoop, HasNoClamp) { expect_steady_loop(along_a_row("a[max(i - 1, 0)] + a[min(i + 1, N - 1)]"), 1); }
TEST(SteadyLoop, HasNoPadding) { expect_steady_loop(along_a_row("select(i >= 2, a[i - 2], 0) + a[i]"), 1); }
TEST(SteadyLoop, ReadsBackwardsAndByHalvesWithoutGathers) {
  expect_steady_loop(along_a_row("a[N - 1 - i] + a[i // 2]"), 1);
}

TEST(SteadyLoop, InterleavesChannels) {
  expect_steady_loop(R"(
    kernel f(N: size, inout o: u8[3 * N]) { for x in 0..N, c in 0..3 { put: o[3 * x + c] = u8(x + c) } }
    schedule s for f { put.split(x, xo, xi, 16).reorder(c, xi).unroll(c).vectorize(xi) })",
                     1);
}

TEST(SteadyLoop, StoresAnUnrolledSumOnce) {
  expect_steady_loop(R"(
    kernel f(a: f32[N]) -> (o: f32[N - 4]) { o[i] = sum(a[i + r] for r in 0..5) }
    schedule s for f { o.vectorize(i, 8).reorder(r, i_lane).unroll(r) })",
                     1);
}

size_t count_in_code(const std::string& text, const std::string& target, const std::string& word) {
  const std::string code = to_string(Proved(text).lowered(target));
  size_t count = 0;
  for (size_t at = code.find(word); at != std::string::npos; at = code.find(word, at + 1)) ++count;
  return count;
}

TEST(SteadyLoop, ShufflesTheMiddleTapsOfWideVectors) {
  const std::string text = R"(kernel f(a: f32[34]) -> (o: f32[32]) { o[i] = a[i] + a[i + 1] + a[i + 2] }
    schedule s for f { o.vectorize(i, 16) })";
  EXPECT_EQ(count_in_code(text, "x86-64-v4", "shuffle("), 1);
  EXPECT_EQ(count_in_code(text, "aarch64", "shuffle("), 0);
}

TEST(Border, MasksAnOddWidthAndAClampWithoutGathers) {
  const std::string odd = "kernel f(a: f32[14]) -> (o: f32[14]) { o[i] = a[i] } schedule s for f { o.vectorize(i) }";
  EXPECT_EQ(count_in_code(odd, "x86-64-v4", "] = "), 1);
  EXPECT_EQ(count_in_code(along_a_row("a[clamp(i - 3, 0, N - 1)]"), "x86-64-v4", "gather"), 0);
}

TEST(SteadyLoop, SpreadsALongPrefetch) {
  const Proved proved(R"(kernel f(a: f32[H, 4096]) -> (o: f32[H, 4096]) { o[y, x] = a[y, x] }
    schedule s for f { o.vectorize(x, 16).prefetch(a, y, 1) })");
  const std::string code = to_string(proved.lowered("x86-64-v3"));
  EXPECT_NE(code.find("prefetch a["), std::string::npos) << code;
  EXPECT_GT(code.find("prefetch a["), code.find("for x in")) << code;
}

TEST(SteadyLoop, SharesAPrefetchAmongTheTilesThatReadTheSameRows) {
  const Proved proved(R"(
    kernel f(A: f32[M, 512], B: f32[512, 64]) -> (C: f32[M, 64]) { C[i, j] = sum(A[i, k] * B[k, j] for k in 0..512) }
    schedule s for f {
      C.tile(i, j, io, jo, ii, ji, 4, 16).reorder(k, ii, ji).unroll(ii).vectorize(ji).unroll(k, 16).prefetch(A, io, 1)
    })");
  std::vector<std::string> hints;
  walk(proved.lowered("x86-64-v3").body, [&](const Stmt& stmt) {
    if (const auto* hint = stmt.as<Prefetch>()) hints.push_back(to_string(hint->indices[0]));
  });
  ASSERT_FALSE(hints.empty());
  EXPECT_LT(hints.size(), 4);
  EXPECT_NE(hints[0].find("jo"), std::string::npos) << hints[0];
}

TEST(SteadyLoop, KeepsARegisterTileWhole) {
  expect_steady_loop(R"(
    kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) { C[i, j] = sum(A[i, k] * B[k, j] for k in 0..K) }
    schedule s for f { C.tile(i, j, io, jo, ii, ji, 4, 8).reorder(k, ii, ji).unroll(ii).vectorize(ji) })",
                     4);
}

}  // namespace
}  // namespace plait
