// Directives that leave the answer alone must still change the work, the storage or the order.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "ir/index.h"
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
