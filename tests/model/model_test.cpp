#include "model/model.h"

#include <gtest/gtest.h>

#include <list>

#include "compile/compile.h"
#include "lang/schedule_text.h"
#include "model/work.h"
#include "schedule/build_nest.h"

namespace plait {
namespace {

constexpr const char* kKernels = R"(
kernel matmul(A: f32[N, N], B: f32[N, N]) -> (C: f32[N, N]) { C[i, j] = sum(A[i, k] * B[k, j] for k in 0..N) }
schedule rows for matmul { C.reorder(i, k, j) }
schedule tiled for matmul { C.tile(i, j, io, jo, ii, ji, 16, 16).split(k, ko, ki, 16).reorder(io, jo, ko, ii, ji, ki) }
schedule staged for matmul {
  param T in {32, 96, 128} = 32
  C.tile(i, j, io, jo, ii, ji, T, T).split(k, ko, ki, T).reorder(io, jo, ko, ii, ji, ki)
   .cache_read(A, As, ko).cache_read(B, Bs, ko)
}
schedule registers for matmul {
  param R in {4, 16} = 4
  C.tile(i, j, io, jo, ii, ji, R, 16).reorder(k, ii, ji).vectorize(ji).unroll(ii)
}
kernel transpose(a: f32[N, N]) -> (t: f32[N, N]) { t[x, y] = a[y, x] }
kernel stencil(a: f32[N, N]) -> (o: f32[N - 2, N]) { o[y, x] = a[y, x] + a[y + 1, x] + a[y + 2, x] }
kernel scan(inout a: f32[N, N]) { for y in 0..N, x in 1..N { a[y, x] += a[y, x - 1] } }
schedule unrolled for scan { a.unroll(x, 4) }
kernel triangle(inout a: f32[N, N]) { for i in 0..N, j in 0..i { a[i, j] += 1 } }
)";

Nest nest_of(const std::string& kernel, const std::string& schedule, int64_t size, const Bindings& bindings = {}) {
  const Module module = parse_module(kKernels);
  PassTimes times;
  const Algorithm algorithm = checked_algorithm(module, kernel, {{"N", size}}, {}, times);
  return build_nest(algorithm, bind_schedule(module, algorithm, schedule, bindings, {}).variants[0].directives);
}

// A fully associative cache that drops the line used longest ago.
class CacheSimulation {
 public:
  CacheSimulation(const Nest& nest, size_t bytes) : lines_(bytes / 64) { run(nest.body); }
  double fetched = 0;

 private:
  void run(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* loop = stmt.as<For>()) {
        for (int64_t i = value(loop->lo), end = value(loop->hi); i < end; ++i) {
          at_[loop->var] = i;
          run(loop->body);
        }
      } else if (const auto* store = stmt.as<Store>()) {
        for (const Read& read : reads_in(store->value)) touch(read.load->name, indices_of(read.load));
        touch(store->buffer, store->indices);
      }
    }
  }

  [[nodiscard]] int64_t value(const Expr& e) const { return substitute(e, at_)->value; }

  void touch(const std::string& array, const Exprs& cell) {
    const std::tuple line(array, value(cell[0]), value(cell[1]) / 16);
    if (recent_.remove(line) == 0) fetched += 64;
    recent_.push_front(line);
    if (recent_.size() > lines_) recent_.pop_back();
  }

  size_t lines_;
  std::list<std::tuple<std::string, int64_t, int64_t>> recent_;
  ExprMap<Expr> at_;
};

TEST(Model, TrafficIsCloseToASimulatedCache) {
  const std::vector<std::tuple<std::string, std::string, int64_t, int64_t>> cases = {
      {"matmul", "naive", 32, 1024},  {"matmul", "naive", 32, 16384},   {"matmul", "rows", 32, 2048},
      {"matmul", "tiled", 48, 6144},  {"transpose", "naive", 64, 2048}, {"transpose", "naive", 64, 8192},
      {"stencil", "naive", 128, 512}, {"stencil", "naive", 128, 4096}};
  for (const auto& [kernel, schedule, size, capacity] : cases) {
    const Nest nest = nest_of(kernel, schedule, size);
    const double simulated = CacheSimulation(nest, capacity).fetched;
    EXPECT_NEAR(model_of(nest, {.l1_bytes = capacity}).levels[0].traffic / simulated, 1, 0.3)
        << kernel << " " << schedule << " " << capacity;
  }
}

TEST(Model, KnowsWhatAScratchpadMustReadAndHold) {
  const Target target;
  const Model untiled = model_of(nest_of("matmul", "naive", 1024), target);
  EXPECT_NEAR(untiled.flops, 2.15e9, 0.01e9);
  EXPECT_NEAR(untiled.argument_reads, 8.6e9, 0.05e9);
  const auto staged = [&](const char* tile) {
    return model_of(nest_of("matmul", "staged", 1024, {{"T", tile}}), target);
  };
  EXPECT_NEAR(staged("32").argument_reads, 270e6, 3e6);
  EXPECT_EQ(staged("32").held_bytes, 8 << 10);
  EXPECT_EQ(staged("96").held_bytes, 72 << 10);
  EXPECT_EQ(staged("128").held_bytes, 128 << 10);
}

TEST(Model, NamesWhatLimitsANest) {
  const Target target = target_named("x86-64-v3", 1);
  const Model naive = model_of(nest_of("matmul", "naive", 64), target);
  const Model tiled = model_of(nest_of("matmul", "registers", 64), target);
  EXPECT_EQ(naive.limit, "latency");
  EXPECT_EQ(tiled.limit, "arithmetic");
  EXPECT_LT(tiled.seconds * 10, naive.seconds);
  EXPECT_GE(tiled.seconds, tiled.roofline_seconds);
  EXPECT_LE(tiled.stages[0].registers, 16);
  EXPECT_GT(model_of(nest_of("matmul", "registers", 64, {{"R", "16"}}), target).stages[0].registers, 16);
  EXPECT_TRUE(model_of(nest_of("stencil", "naive", 4096), target).is_memory_bound);
}

TEST(Model, AnUnrolledRecurrenceStillWaits) {
  EXPECT_EQ(model_of(nest_of("scan", "unrolled", 401), target_named("x86-64-v3", 1)).limit, "latency");
}

TEST(Model, CountsTheWorkOfATriangle) { EXPECT_NEAR(count_flops(nest_of("triangle", "naive", 1000)), 499500, 1000); }

}  // namespace
}  // namespace plait
