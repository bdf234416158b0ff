// Directives that leave the answer alone must still change the work, the storage or the order.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "autoschedule/choose.h"
#include "ir/index.h"
#include "ir/print.h"
#include "testing/kernels.h"

namespace plait {
namespace {

using testing::ElementsAre;

const SizeValues kSizes = {{"H", 18}, {"W", 10}};

Proved blur(const std::string& schedule) {
  Proved proved(
      "kernel f(a: f32[H, W]) -> (o: f32[H - 2, W]) {\n"
      "  let p[y, x] = a[y, x] * 3\n  o[y, x] = p[y, x] + p[y + 1, x] + p[y + 2, x]\n}\n"
      "schedule s for f { " +
          schedule + " }",
      kSizes);
  EXPECT_EQ(proved.difference(*proved.compiled({.sanitize = true}), kSizes), "") << schedule;
  return proved;
}

Proved matmul(const std::string& schedule) {
  return Proved(
      "kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) { C[i, j] = sum(A[i, k] * B[k, j] for k in 0..K) }\n"
      "schedule s for f { " +
      schedule + " }");
}

using Loops = std::vector<const For*>;

// The loops around each statement that passes `test`, in the order of the text.
void find_loops(const Body& body, const std::function<bool(const Stmt&)>& test, const Loops& around,
                std::vector<Loops>& found) {
  for (const Stmt& stmt : body) {
    if (test(stmt)) found.push_back(around);
    Loops inside = around;
    if (const auto* loop = stmt.as<For>()) inside.push_back(loop);
    for_each_body(stmt, [&](const Body& inner) { find_loops(inner, test, inside, found); });
  }
}

std::vector<Loops> loops_around(const Proved& proved, const std::function<bool(const Stmt&)>& test) {
  std::vector<Loops> found;
  find_loops(proved.nest().body, test, {}, found);
  return found;
}

std::vector<Loops> loops_around_stores(const Proved& proved, const std::string& buffer) {
  return loops_around(proved, [&](const Stmt& stmt) { return stmt.as<Store>() && stmt.as<Store>()->buffer == buffer; });
}

size_t allocation_depth(const Proved& proved) {
  return loops_around(proved, [](const Stmt& stmt) { return stmt.as<Allocate>() != nullptr; }).at(0).size();
}

TEST(Placement, DecidesHowOftenALetIsComputed) {
  EXPECT_EQ(blur("").points_of("p", kSizes), 18 * 10);
  EXPECT_EQ(blur("p.compute_at(o, y)").points_of("p", kSizes), 3 * 16 * 10);
  EXPECT_EQ(blur("o.split(y, yo, yi, 8); p.compute_at(o, yo)").points_of("p", kSizes), 2 * 10 * 10);
  EXPECT_FALSE(blur("p.inline()").nest().storage.contains("p"));
}

TEST(Placement, ASlideComputesEachPointOnceInARing) {
  for (const std::string order : {"", "o.reverse(y);"}) {
    const Proved sliding = blur(order + "p.store_root().compute_at(o, y)");
    EXPECT_EQ(sliding.points_of("p", kSizes), 18 * 10);
    EXPECT_THAT(sliding.nest().storage.at("p").folds, ElementsAre(4, 0));
  }
  const Proved strips =
      blur("o.split(y, yo, yi, 8).parallel(yo); p.store_at(o, yo).compute_at(o, yi).fold_storage(y, 3)");
  EXPECT_EQ(strips.points_of("p", kSizes), 2 * 10 * 10);
  EXPECT_THAT(strips.nest().storage.at("p").folds, ElementsAre(3, 0));
}

TEST(Placement, HoistingMovesTheAllocationAndDoesNotSlide) {
  EXPECT_EQ(allocation_depth(blur("p.compute_at(o, x)")), 2);
  const Proved hoisted = blur("p.compute_at(o, x).hoist_storage(o, y)");
  EXPECT_EQ(allocation_depth(hoisted), 1);
  EXPECT_EQ(hoisted.points_of("p", kSizes), 3 * 16 * 10);
}

TEST(Placement, AnEpilogueRunsInsideItsProducersLoop) {
  const Proved proved = blur("o.compute_at(p, y)");
  EXPECT_EQ(loops_around_stores(proved, "o").at(0).at(0), loops_around_stores(proved, "p").at(0).at(0));
  EXPECT_EQ(proved.points_of("o", kSizes), 16 * 10);
}

TEST(Copies, StartsAndStoresInheritLanesAndCopies) {
  const Proved proved =
      matmul("C.tile(i, j, io, jo, ii, ji, 4, 8).reorder(k, ii, ji).unroll(ii).vectorize(ji).cache_write(tile, jo)");
  std::vector<Loops> stores = loops_around_stores(proved, "tile");
  ASSERT_EQ(stores.size(), 2) << "a start and an update, and no load of earlier values";
  stores.push_back(loops_around_stores(proved, "C").at(0));
  for (const Loops& loops : stores) {
    EXPECT_EQ(loops.back()->kind, LoopKind::Vector);
    EXPECT_EQ(loops[loops.size() - 2]->kind, LoopKind::Unrolled);
  }
  EXPECT_THAT(proved.nest().storage.at("tile").extents, ElementsAre(Expr(4), Expr(8)));
}

TEST(Pipeline, ReadsRunAheadThroughARing) {
  const Proved proved = matmul("C.pipeline(k, 3)");
  int queues = 0;
  for (const auto& [name, buffer] : proved.nest().buffers) {
    if (buffer.kind != BufferKind::Queue) continue;
    ++queues;
    EXPECT_EQ(proved.nest().storage.at(name).folds.at(0), 3);
    EXPECT_EQ(loops_around_stores(proved, name).at(0).back()->lo.integer(), -2);
  }
  EXPECT_EQ(queues, 2);
  EXPECT_TRUE(matmul("C.pipeline(k, 1)").nest().storage.empty());
}

TEST(Pipeline, IsRightForEveryTripCount) {
  for (const char* form : {"C.pipeline(k, {})", "C.pipeline(k, {}).unroll(k, 2)",
                           "C.reorder(k, j).cache_read(B, row, k).pipeline(k, {}).vectorize(j, 4)",
                           "C.split(k, ko, ki, 2).cache_read(A, pair, ko).pipeline(ko, {})"}) {
    for (int depth = 2; depth <= 4; ++depth) {
      const std::string schedule = fmt::format(fmt::runtime(form), depth);
      const Proved proved = matmul(schedule);
      const auto executable = proved.compiled({.sanitize = true});
      for (int64_t trips = 0; trips <= (2 * depth) + 2; ++trips)
        EXPECT_EQ(proved.difference(*executable, {{"M", 2}, {"N", 5}, {"K", trips}}), "") << schedule << trips;
    }
  }
}

TEST(Placement, AChainSlidesInTilesTallerThanItsStencil) {
  constexpr int kStages = 12;
  std::string lets;
  std::string schedule = "o.split(y, yo, yi, 64).split(yi, yi, row, 4)";
  for (int n = 1; n < kStages; ++n) {
    lets += fmt::format("let s{0}[y] = s{1}[y] + s{1}[y + 2]\n", n, n - 1);
    schedule += fmt::format("\ns{}.store_at(o, yo).compute_at(o, yi).unroll(y, 4)", n);
  }
  const Proved proved(fmt::format(
      "kernel f(s0: i32[H]) -> (o: i32[H - {0}]) {{ {1} o[y] = s{2}[y] + s{2}[y + 2] }} schedule s for f {{ {3} }}",
      2 * kStages, lets, kStages - 1, schedule));
  for (const auto& [name, storage] : proved.nest().storage) EXPECT_THAT(storage.folds, ElementsAre(8)) << name;
  EXPECT_EQ(proved.difference(*proved.compiled({.sanitize = true}), {{"H", 163}}), "");
}

TEST(Placement, EachLevelOfAPyramidSlidesWhateverItsSize) {
  const Proved proved(R"(
    kernel f(a: i32[H]) -> (o: i32[H]) {
      require H >= 1
      let coarse[y] = a[clamp(4 * y, 0, H - 1)] * 3
      let middle[y] = coarse[y // 2] + coarse[y // 2 + 2 * (y % 2) - 1]
      o[y] = middle[y // 2] + middle[y // 2 + 2 * (y % 2) - 1]
    }
    schedule s for f {
      o.split(y, yo, yi, 8)
      middle.store_root().compute_at(o, yo)
      coarse.store_root().compute_at(o, yo)
    })");
  EXPECT_TRUE(proved.nest().storage.at("coarse").slides);
  EXPECT_EQ(proved.difference(*proved.compiled({.sanitize = true}), {{"H", 37}}), "");
}

TEST(ComputeWith, JoinsAFusedLoopOrSaysWhyNot) {
  const std::string kernel =
      "kernel f(a: f32[H, W], b: f32[N]) -> (p: f32[N], q: f32[H, W]) { p[i] = b[i] + 1  q[y, x] = a[y, x] * 2 }"
      "schedule s for f { q.fuse(y, x, yx).compute_with(p, i) }";
  const SizeValues sizes = {{"H", 3}, {"W", 5}, {"N", 11}};
  const Proved proved(kernel, sizes);
  EXPECT_EQ(loops_around_stores(proved, "p").at(0), loops_around_stores(proved, "q").at(0));
  EXPECT_EQ(proved.difference(*proved.compiled(), sizes), "");
  const Error error = error_of(kernel);
  EXPECT_EQ(error.kind, ErrorKind::Schedule);
  EXPECT_THAT(error.hint, testing::HasSubstr("compute_with before the fuse"));
}

TEST(Fission, PartsAFusedLoopUntilComputeWithJoinsItAgain) {
  const std::string head = R"(
    kernel f(inout s: i32, inout p: i32[H, W]) { for y in 0..H, x in 0..W { s = s * 3 + p[y, x]  p[y, x] *= 2 } }
    schedule s for f { p.fuse(y, x, yx).fission(yx))";
  const Proved apart(head + ".parallel(yx) }");
  const For& serial = *loops_around_stores(apart, "s").at(0).at(0);
  EXPECT_EQ(serial.pieces.at(0).kind, LoopKind::Serial);
  EXPECT_EQ(loops_around_stores(apart, "p").at(0).at(0)->pieces.at(0).kind, LoopKind::Parallel);
  EXPECT_EQ(apart.difference(*apart.compiled(), kSizes), "");
  const Proved joined(head + ".compute_with(s, yx) }");
  EXPECT_EQ(loops_around_stores(joined, "s"), loops_around_stores(joined, "p"));
}

TEST(Sink, ASharedLoopKeepsTheBoundsOfItsSplit) {
  const Proved proved(R"(
    kernel f(L: f64[N, N], inout b: f64[N]) {
      for i in 0..N { for k in 0..i { up: b[i] -= L[i, k] * b[k] }  last: b[i] /= L[i, i] }
    }
    schedule s for f { last.sink(up, k)  up.split(k, ko, ki, 16).reorder(ko, i) })");
  const For& inner = *loops_around_stores(proved, "b").at(0).back();
  EXPECT_TRUE(Facts().proves(le(inner.hi, 16))) << to_string(inner.hi);
  EXPECT_EQ(proved.difference(*proved.compiled(), {{"N", 41}}), "");
}

TEST(ScheduleText, KeepsTheRootOfAnInstanceInsideItsLoop) {
  const std::string kernels = R"(
    kernel rows(a: f32[H, W]) -> (o: f32[H, W]) { for y in 0..H { let p[x] = a[y, x] * 3  o[y, x] = p[x] + 1 } }
    schedule whole for rows { p.compute_root() }
    kernel f(a: f32[G, H, W]) -> (o: f32[G, H, W]) { for g in 0..G { each: o[g] = rows(a[g]) } }
  )";
  const std::string text = kernels + "schedule s for f { each.use(whole) }";
  const Proved used(text);
  PassTimes times;
  const Scheduled scheduled = schedule_kernel(parse_module(text), used.algorithm, "s", {}, target_named("host"), times);
  const Proved pasted(kernels + schedule_text(scheduled.variants, "s", used.algorithm));
  EXPECT_EQ(allocation_depth(pasted), 1);
  EXPECT_EQ(to_string(pasted.nest()), to_string(used.nest()));
}

TEST(Unroll, ItsRemainderIsOneCopyOfTheBody) {
  const Proved proved = matmul("C.unroll(k, 8)");
  int products = 0;
  walk(proved.lowered("host", "unroll").body, [&](const Stmt& stmt) {
    products += stmt.as<Store>() != nullptr && contains(stmt.as<Store>()->value, Op::Fma) ? 1 : 0;
  });
  EXPECT_EQ(products, 8 + 1);
  const auto executable = proved.compiled();
  for (const int64_t trips : {0, 1, 7, 8, 23})
    EXPECT_EQ(proved.difference(*executable, {{"M", 2}, {"N", 3}, {"K", trips}}), "");
}

TEST(Prefetch, ReachesTheLoweredCode) {
  const Nest lowered = matmul("C.reorder(k, j).prefetch(B, k, 2)").lowered("host");
  EXPECT_TRUE(any_statement(lowered.body, [](const Stmt& stmt) { return stmt.as<Prefetch>() != nullptr; }));
}

TEST(Specialize, TheFirstConditionThatHoldsMayBeReliedOn) {
  const Proved proved(R"(
    kernel f(inout a: f32[N]) { a[i] = a[i] * 2 }
    schedule whole for f { a.split(i, io, ii, 4, tail = round_up).vectorize(ii) }
    schedule s for f { specialize(N % 4 == 0, whole) })");
  ASSERT_EQ(proved.nests.size(), 2);
  const auto executable = proved.compiled();
  for (int64_t n = 0; n < 10; ++n) EXPECT_EQ(proved.difference(*executable, {{"N", n}}), "");
}

}  // namespace
}  // namespace plait
