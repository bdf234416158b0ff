#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <random>

#include "autoschedule/choose.h"
#include "compile/calls.h"
#include "compile/gpu_executable.h"
#include "ir/interpreter.h"
#include "layout/fragments.h"
#include "testing/errors.h"

namespace plait {
namespace {

using testing::HasSubstr;

// A kernel under the schedule with this body, lowered for a GPU with its sizes left to run time.
struct Lowered {
  Lowered(const std::string& kernel, const std::string& schedule, const std::string& target_name = "simt")
      : target(target_named(target_name)) {
    const Module module = parse_module(fmt::format("{}\nschedule s for k {{ {} }}", kernel, schedule));
    algorithm = checked_algorithm(module, "", {}, {}, times);
    program = lower_for_gpu(schedule_kernel(module, algorithm, "s", {}, target, times).nests, target, {}, times);
  }

  // Compares a call with the interpreter's, and returns what the emulator counted.
  std::map<std::string, int64_t> run(const SizeValues& sizes, Arguments given = {}) {
    const auto executable = load_gpu_program(program, target, times);
    const Arguments got = complete_arguments(algorithm, std::move(given), sizes, {.guarded = true});
    Arguments wanted = got.clone();
    PackedArguments(algorithm.signature, got).call(*executable);
    interpret(algorithm, wanted);
    EXPECT_EQ(describe_difference(algorithm, got, wanted), "");
    const Figures counts = executable->emulated_counts();
    return {counts.begin(), counts.end()};
  }

  // Removes step `number` of this kind from the first kernel, and returns whether there was one.
  bool remove(DeviceStep::Kind kind, int number = 0) {
    rewrite(program.kernels[0].body, [&](Stmt stmt) {
      const auto* step = stmt.as<DeviceStep>();
      return step != nullptr && step->kind == kind && number-- == 0 ? Body() : only(std::move(stmt));
    });
    return number < 0;
  }

  PassTimes times;
  Target target;
  Algorithm algorithm;
  GpuProgram program;
};

void expect_refusal(const std::string& kernel, const std::string& schedule, ErrorKind kind, const std::string& cause,
                    const std::string& target = "simt") {
  EXPECT_THAT([&] { Lowered(kernel, schedule, target); }, fails_with(kind, cause)) << schedule;
}

constexpr const char* kStencil =
    "kernel k(a: f32[N]) -> (o: f32[N - 2]) { let f[x] = a[x] * 2; o[x] = f[x] + f[x + 1] + f[x + 2] }";
const std::string kTiled = "o.split(x, xo, xi, 64).bind(xo, block_x).bind(xi, thread_x) ";
const std::string kHalo = kTiled + "f.compute_at(o, xo).store_in(shared).bind(x, thread_x)";
constexpr const char* kProduct =
    "kernel k(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) { C[i, j] = sum(A[i, p] * B[p, j] for p in 0..K) }";
const std::string kStaged = R"(C.tile(i, j, io, jo, i, j, 8, 8).split(p, po, p, 8).reorder(io, jo, po, i, j, p)
    .bind(io, block_y).bind(jo, block_x).bind(i, thread_y).bind(j, thread_x).cache_read(A, As, po)
    As.store_in(shared).bind(d0, thread_x).bind(d1, thread_y) )";

TEST(Gpu, EveryInferredBarrierIsNeeded) {
  const SizeValues sizes = {{"M", 9}, {"N", 11}, {"K", 30}};
  const Lowered whole(kProduct, kStaged);
  EXPECT_EQ(Lowered(whole).run(sizes).at("barriers"), 2 * 4 * 4);
  int number = 0;
  for (Lowered cut = whole; cut.remove(DeviceStep::Kind::Barrier, number); cut = whole, ++number)
    EXPECT_THAT([&] { cut.run(sizes); }, fails_with(ErrorKind::Internal, "a race on As"));
  EXPECT_EQ(number, 2);
}

// test_gpu.py runs this under Oclgrind, and reads what that reports.
TEST(Gpu, DISABLED_OpenClWithoutItsBarrier) {
  Lowered cut(kStencil, kHalo, "opencl");
  ASSERT_TRUE(cut.remove(DeviceStep::Kind::Barrier));
  cut.run({{"N", 72}});
}

TEST(Gpu, APipelineWaitsForItsCopies) {
  const SizeValues sizes = {{"M", 8}, {"N", 8}, {"K", 40}};
  Lowered piped(kProduct, kStaged + "C.pipeline(po, 3)");
  const auto counts = piped.run(sizes);
  EXPECT_EQ(counts.at("barriers"), 5 + 2);
  EXPECT_EQ(counts.at("async_copies"), 5 * 2);
  ASSERT_TRUE(piped.remove(DeviceStep::Kind::AwaitCopies));
  const Arguments got = complete_arguments(piped.algorithm, {}, sizes);
  PackedArguments(piped.algorithm.signature, got).call(*load_gpu_program(piped.program, piped.target, piped.times));
  EXPECT_TRUE(std::isnan(decode_float(Scalar::F32, got.arrays.at("C").get(0))));
}

TEST(Gpu, APipelinedTileCanBeCopiedAgain) {
  const SizeValues sizes = {{"M", 9}, {"N", 8}, {"K", 30}};
  const std::string piped = kStaged + "C.pipeline(po, 3)";
  EXPECT_GT(Lowered(kProduct, piped + ".cache_read(As, own, p)").run(sizes).at("async_copies"), 0);
  // This copy runs early too, and needs its source at once.
  const std::string early = piped + ".cache_read(As, next, po) next.store_in(shared).bind(d1, threads)";
  EXPECT_EQ(Lowered(kProduct, early).run(sizes).at("async_copies"), 0);
}

TEST(Gpu, ABarrierLeavesTheTestsThatOnlySomeThreadsPass) {
  const char* kernel = R"(kernel k(inout a: i32[N, 8]) {
    for r in 0..N { for t in 0..r { var b: i32[8]; up: b[c] = a[r, 7 - c] + 1; down: a[r, c] = b[c] } } })";
  Lowered lowered(kernel,
                  "up.split(r, ro, r, 4).bind(ro, block_x).bind(r, thread_y).bind(c, thread_x) down.bind(c, thread_x)");
  EXPECT_GT(lowered.run({{"N", 7}}).at("barriers"), 0);
}

TEST(Gpu, ThreadsCombineReductions) {
  const char* rows = "kernel k(a: i64[R, C]) -> (b: i64[R]) { b[r] = max(a[r, c] for c in 0..C) }";
  const auto shuffles = [&](const std::string& schedule) {
    return Lowered(rows, schedule).run({{"R", 5}, {"C", 150}}).at("shuffles");
  };
  EXPECT_EQ(shuffles("b.bind(r, block_x).bind(c, threads)"), 5 * 8 * 5);
  EXPECT_EQ(shuffles("b.bind(r, block_x).bind(c, thread_x)"), 0);
  EXPECT_GT(
      shuffles("b.tile(r, c, ro, co, r, c, 3, 8).reorder(r, co).bind(ro, block_x).bind(r, thread_y).bind(c, thread_x)"),
      0);
  EXPECT_EQ(shuffles("b.split(c, co, c, 7).reorder(co, c, r).bind(c, thread_y).bind(r, thread_x)"), 0);
  EXPECT_GT(shuffles("b.split(c, co, c, 64).reorder(co, r, c).atomic().bind(co, block_x).bind(c, thread_x)"), 0);
}

TEST(Gpu, ThreadsMayMeetAtCellsThatATriangleMoves) {
  const char* kernel = "kernel k(a: i32[N], inout b: i32[N]) { for i in 0..N { for j in i..N { b[j] += a[i] } } }";
  for (const char* inner : {"bind(j, thread_x)", "bind(j, threads)", "vectorize(j, 4)"})
    Lowered(kernel, fmt::format("b.bind(i, thread_y).{}", inner)).run({{"N", 9}});
}

TEST(Gpu, TheHostRunsTheLoopsAroundBlocks) {
  const char* sweeps = R"(kernel k(T: size, inout a: f32[N], inout b: f32[N]) {
    for t in 0..T { for i in 1..N { up: b[i] = a[i - 1] }; for i in 1..N { down: a[i] = b[i - 1] + b[i] } } })";
  EXPECT_EQ(Lowered(sweeps, "up.bind(i, block_x) down.bind(i, block_x)").run({{"T", 3}, {"N", 9}}).at("launches"), 6);
  EXPECT_EQ(Lowered(sweeps, "up.bind(i, thread_x) down.bind(i, thread_x)").run({{"T", 3}, {"N", 9}}).at("launches"), 1);
}

TEST(Gpu, LimitsNameTheLoop) {
  expect_refusal(kStencil, "o.split(x, xo, xi, 2048).bind(xi, thread_x)", ErrorKind::Schedule, "xi on thread_x: 2048");
  expect_refusal(kProduct, "C.tile(i, j, io, jo, ii, ji, 64, 32).bind(ii, thread_y).bind(ji, thread_x)",
                 ErrorKind::Schedule, "from ji and ii: 2048");
  expect_refusal(kStencil, "o.split(x, xo, xi, 60000).bind(xi, threads) f.compute_at(o, xo).store_in(shared)",
                 ErrorKind::Schedule, "shared memory for f takes");
  const auto call = [](const std::string& schedule, int64_t n) {
    return [=] { Lowered(kStencil, schedule).run({{"N", n}}); };
  };
  call("o.bind(x, thread_x)", 1026)();
  EXPECT_THAT(call("o.bind(x, thread_x)", 1027),
              fails_with(ErrorKind::Input, "x on thread_x is out of range (found 1025"));
  EXPECT_THAT(call("o.bind(x, block_y)", 70000), fails_with(ErrorKind::Input, "x on block_y is out of range"));
  EXPECT_THAT(call("o.bind(x, threads) f.store_in(shared)", 70000),
              fails_with(ErrorKind::Input, "shared memory for f is out"));
}

TEST(Gpu, AThreadsPrivateBuffersMustFitTogether) {
  const char* kernel = R"(kernel k(a: f32[30000], at: u8[M]) -> (o: f32[M]) { for m in 0..M {
    var p: f32[30000]; var q: f32[30000]; p[i] = a[i] + f32(m); q[i] = a[i] * f32(m); o[m] = p[at[m]] + q[at[m]] } })";
  const std::string one = "o.bind(m, block_x) p.store_in(stack) ";
  EXPECT_EQ(Lowered(kernel, one, "amdgpu:gfx1151").program.kernels.size(), 1);
  expect_refusal(kernel, one + "q.store_in(stack)", ErrorKind::Limit, "private memory to 240000", "amdgpu:gfx1151");
}

TEST(Gpu, WhatADeviceCannotDoIsRefused) {
  expect_refusal(kStencil, "o.parallel(x)", ErrorKind::Schedule, "bind(x, block_x)");
  expect_refusal(kStencil, kTiled, ErrorKind::Schedule, "host is not a GPU", "host");
  expect_refusal(kStencil, "f.store_in(shared)", ErrorKind::Schedule, "f needs shared memory", "host");
  expect_refusal(kStencil, "o.bind(x, warp)", ErrorKind::Schedule, "no axis called warp");
  expect_refusal(kStencil, kTiled + "o.bind(xi, thread_y)", ErrorKind::Schedule, "already bound to thread_x");
  expect_refusal(kProduct, "C.bind(i, thread_x).bind(j, thread_x)", ErrorKind::Schedule, "j is inside i");
  expect_refusal(kStencil, kTiled + "f.store_in(shared)", ErrorKind::Illegal, "f is private to a block");
  expect_refusal(kStencil, kTiled + "f.compute_at(o, xo).store_in(register).bind(x, thread_x)", ErrorKind::Illegal,
                 "f is private to a thread");
  expect_refusal(kProduct, "C.bind(p, thread_x)", ErrorKind::Illegal, "numerics relaxed");
  expect_refusal(kProduct, "C.bind(i, block_y).bind(j, block_x).cache_read(A, row, i)", ErrorKind::Schedule,
                 "cannot wait for each other");
}

TEST(Gpu, ABadIndexIsReportedAndTouchesNothing) {
  Lowered lookup("kernel k(a: f32[N], at: i32[M]) -> (o: f32[M]) { o[i] = a[at[i]] }", "o.bind(i, threads)");
  Arguments given;
  given.arrays.emplace("at", Array(Scalar::I32, {40})).first->second.set(33, 6);
  lookup.run({{"N", 7}, {"M", 40}}, given);
  EXPECT_THAT([&] { lookup.run({{"N", 6}, {"M", 40}}, given); }, fails_with(ErrorKind::Input, "found 6"));
  EXPECT_THAT([&] { lookup.run({{"N", 0}, {"M", 40}}, given); }, fails_with(ErrorKind::Input, "out of range"));
}

TEST(Gpu, ClampedIndicesThatMeetAreReportedAsBadInput) {
  const char* kernel = "kernel k(n: u8, inout o: i32[N]) { for j in 0..i64(n | 64) { o[j] += 1 } }";
  for (const char* schedule : {"o.bind(j, threads)", "o.bind(j, block_x)"})
    EXPECT_THAT([&] { Lowered(kernel, schedule).run({{"N", 20}}); }, fails_with(ErrorKind::Input, "out of range"));
}

TEST(Gpu, AnEndlessRangeStopsSoonAfterItsBadIndex) {
  const char* kernel = R"(kernel k(a: i32[N], ends: i64[M, 2]) -> (o: i32[M]) {
    o[i] = sum(a[j] for j in ends[i, 0]..ends[i, 1]) })";
  for (const char* schedule : {"o.bind(i, threads)", "o.bind(i, block_x).bind(j, threads)"}) {
    Lowered rows(kernel, schedule);
    const auto run = [&](int64_t lo, int64_t hi) {
      Arguments given;
      Array& ends = given.arrays.emplace("ends", Array(Scalar::I64, {1, 2})).first->second;
      ends.set(0, lo);
      ends.set(1, hi);
      rows.run({{"N", 7}, {"M", 1}}, given);
    };
    run(0, 7);
    run(99, 3);
    EXPECT_THAT([&] { run(0, 8); }, fails_with(ErrorKind::Input, "found 7"));
    EXPECT_THAT([&] { run(0, int64_t{1} << 50); }, fails_with(ErrorKind::Input, "found 7"));
    EXPECT_THAT([&] { run(-(int64_t{1} << 50), 7); }, fails_with(ErrorKind::Input, "out of range"));
  }
}

TEST(Gpu, AnEndlessRangeMayComeFromAnArgument) {
  Arguments given;
  given.scalars["n"] = int64_t{1} << 50;
  Lowered prefix("kernel k(a: i32[N], n: i64) -> (o: i32[2]) { o[i] = sum(a[j] for j in 0..n) }", "o.bind(i, threads)");
  EXPECT_THAT([&] { prefix.run({{"N", 7}}, given); }, fails_with(ErrorKind::Input, "found 7"));
}

TEST(Gpu, ALetWithNoPointsIsNotReadAfterItsCheckFails) {
  Lowered steps("kernel k(t: i32[M], at: i32[N]) -> (o: i32[N]) { let d[x] = t[x + 1] - t[x]; o[i] = d[at[i]] }",
                "d.inline(); o.bind(i, threads)");
  EXPECT_THAT([&] { steps.run({{"M", 1}, {"N", 2}}); },
              fails_with(ErrorKind::Input, "d[at[i]] on line 1 is out of range"));
}

TEST(Gpu, ThreadsMayMeetAtCellsThatAFusedLoopMoves) {
  Lowered("kernel k(a: i32[8, 8], inout o: i32[4]) { for x in 0..8, c in 0..4, m in 0..x + 1 { o[c] += a[x, m] } }",
          "o.fuse(c, m, t).bind(x, thread_x)")
      .run({});
}

TEST(Gpu, AnAtomicUpdateStaysWholeAmongWideLoads) {
  Lowered("kernel k(p: u8[N], a: i32[N], inout h: i32[256]) { for i in 0..N { h[p[i]] += a[i] } }",
          "h.atomic().vectorize(i, 4).bind(i, threads)")
      .run({{"N", 600}});
}

std::string half_product(const std::string& type, const std::string& a, const std::string& b,
                         const char* numerics = "relaxed") {
  return fmt::format(R"(kernel k(A: {0}[M, M], B: {0}[M, M]) -> (C: f32[M, M]) {{
      numerics {3}; C[i, j] = sum(f32(A[{1}]) * f32(B[{2}]) for p in 0..M) }})",
                     type, a, b, numerics);
}
const std::string kWarpTile = "C.tile(i, j, io, jo, i, j, 16, 16).bind(io, block_y).bind(jo, block_x) ";

TEST(Gpu, MatrixUnitsTakeOperandsEitherWayRound) {
  const std::string staged = kWarpTile + R"(C.split(p, po, p, 16).reorder(po, i, j, p).mma(i, j, p)
      .cache_read(A, As, po).cache_read(B, Bs, po).cache_write(sums, jo)
      As.store_in(shared).bind(d1, threads) Bs.store_in(shared).bind(d1, threads) sums.store_in(register))";
  for (const char* target : {"simt", "simt:gfx1151"}) {
    EXPECT_GT(Lowered(half_product("f16", "p, i", "j, p"), staged, target).run({{"M", 21}}).at("matrix_instructions"),
              0);
    EXPECT_GT(Lowered(half_product("bf16", "i, p", "p, j"), kWarpTile + "C.mma(i, j, p)", target)
                  .run({{"M", 21}})
                  .at("matrix_instructions"),
              0);
  }
}

TEST(Gpu, TheMatrixDirectiveSaysWhyNot) {
  const std::string mma = kWarpTile + "C.mma(i, j, p)";
  const std::string halves = half_product("f16", "i, p", "p, j");
  expect_refusal(half_product("f16", "i, p", "p, j", "exact"), mma, ErrorKind::Schedule, "numerics relaxed");
  expect_refusal(half_product("f32", "i, p", "p, j"), mma, ErrorKind::Schedule, "two f16 or two bf16");
  expect_refusal(half_product("f16", "i, j", "p, j"), mma, ErrorKind::Schedule, "plain product");
  expect_refusal(halves, "C.mma(i, j, p)", ErrorKind::Schedule, "i has no small constant bound");
  expect_refusal(halves, mma, ErrorKind::Schedule, "opencl has no matrix unit", "opencl");
}

// Cuts x into five digits of base 4. In this order, two go to registers, and then one to each axis from z to x.
std::string layout_schedule(const std::string& stage, const std::vector<int>& digits) {
  std::string text = stage + ".split(x, p4, x, 256).split(x, p3, x, 64).split(x, p2, x, 16).split(x, p1, p0, 4)";
  return text + fmt::format(".reorder(p{}).bind(p{}, thread_z).bind(p{}, thread_y).bind(p{}, thread_x)\n",
                            fmt::join(digits, ", p"), digits[2], digits[3], digits[4]);
}

TEST(Layouts, RandomValuesSurviveARoundTrip) {
  const char* kernel = R"(kernel k(a: i32[T, 1024]) -> (o: i32[T, 1024]) {
      let first[t, x] = a[t, x]; let second[t, x] = first[t, x] ^ i32(x); o[t, x] = second[t, x] ^ i32(x) })";
  std::mt19937 random(3);
  std::set<Conversion::Kind> kinds;
  // The third digit has the bit that chooses the warp.
  for (const auto [one, other] : {std::pair(0, 1), {3, 4}, {0, 4}, {1, 2}, {2, 4}}) {
    std::vector<int> home(5);
    std::iota(home.begin(), home.end(), 0);
    std::ranges::shuffle(home, random);
    std::vector<int> away = home;
    std::swap(away[one], away[other]);
    Lowered trip(
        kernel,
        "o.bind(t, block_x) first.compute_at(o, t).store_in(register) second.compute_at(o, t).store_in(register)\n" +
            layout_schedule("first", home) + layout_schedule("second", away) + layout_schedule("o", home) +
            "second.convert_layout(first, there, t) o.convert_layout(second, back, t)");
    const auto counts = trip.run({{"T", 2}});
    int64_t conflicts = 0;
    for (const LayoutNote& note : trip.program.layouts) {
      if (!note.conversion) continue;
      kinds.insert(note.conversion->kind);
      conflicts += note.conversion->bank_conflicts;
      EXPECT_EQ(counts.at("shuffles") > 0, note.conversion->kind == Conversion::Kind::Shuffles);
    }
    EXPECT_EQ(counts.at("bank_conflicts"), conflicts * 2 * 2);
  }
  EXPECT_EQ(kinds.size(), 3);
}

TEST(Layouts, ReplicationNeedsAConversion) {
  const char* kernel =
      "kernel k(a: f32[T, 8]) -> (o: f32[T, 4, 8]) { let f[t, x] = a[t, x] * 2; o[t, y, x] = f[t, x] + f32(y) }";
  const std::string schedule =
      "o.bind(t, block_x).bind(y, thread_y).bind(x, thread_x) f.compute_at(o, t).store_in(register).bind(x, thread_x) ";
  try {
    const Lowered missing(kernel, schedule);
    ADD_FAILURE() << "it is accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind, ErrorKind::Illegal);
    EXPECT_THAT(error.render(), HasSubstr("No conversion stands between its layouts {lane: (0, 1) (0, 2) (0, 4) - -}"));
  }
  Lowered converted(kernel, schedule + "o.convert_layout(f, g, t)");
  EXPECT_EQ(converted.run({{"T", 3}}).at("shuffles"), 3);
  EXPECT_THAT(converted.program.layouts[1].text, HasSubstr("one owner for each cell"));
  EXPECT_THAT(converted.program.layouts[2].text, HasSubstr("replicated 4 times"));
  expect_refusal(kStencil,
                 kTiled + "o.convert_layout(f, g, xo) f.compute_at(o, xo).store_in(register).bind(x, thread_x)",
                 ErrorKind::Schedule, "read at several places");
}

TEST(Layouts, TheAlgebraSolvesAndCounts) {
  const LinearMap map{{1, 2, 5, 7}};
  EXPECT_EQ(map(6), 7);
  EXPECT_EQ(map.rank(), 3);
  EXPECT_EQ(map.solve(7), 6);
  EXPECT_EQ(map.solve(8), std::nullopt);
  EXPECT_EQ(fragments_of(Gpu::MatrixUnit::Mma).a.copies(), 1);
  EXPECT_EQ(fragments_of(Gpu::MatrixUnit::Wmma).a.copies(), 2);
  const LinearMap swizzle = swizzle_map(1024, 32, 1, 4);
  EXPECT_EQ(swizzle.after(swizzle), LinearMap::identity(10));
  std::vector<int64_t> column;
  std::vector<int64_t> swizzled;
  for (int64_t row = 0; row < kWarpLanes; ++row) {
    column.push_back(row * 32 * 4);
    swizzled.push_back(static_cast<int64_t>(swizzle(row * 32)) * 4);
  }
  EXPECT_EQ(bank_conflicts(column, 4), 31);
  EXPECT_EQ(bank_conflicts(swizzled, 4), 0);
  EXPECT_EQ(bank_conflicts(std::vector<int64_t>(kWarpLanes, 64), 4), 0);
}

}  // namespace
}  // namespace plait
