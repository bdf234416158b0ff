#include "autoschedule/auto.h"

#include <gmock/gmock.h>

#include "compile/calls.h"
#include "ir/interpreter.h"
#include "ir/print.h"
#include "lower/small_sizes.h"
#include "support/files.h"
#include "testing/errors.h"

namespace plait {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kLayer = R"(
kernel layer(x: f32[M, K], w: f32[N, K], bias: f32[N]) -> (y: f32[M, N]) {
  let total[i, j] = sum(x[i, k] * w[j, k] for k in 0..K)
  y[i, j] = max(total[i, j] + bias[j], 0)
})";

std::string source_of(const std::string& name) { return read_file(PLAIT_SOURCE_DIR "/" + name + ".plait", 1 << 20); }
std::string polybench() { return source_of("bench/kernels/polybench"); }

struct Automatic {
  Automatic(const std::string& text, const std::string& kernel, const SizeValues& sizes,
            const std::string& target = "x86-64-v3")
      : module(parse_module(text)),
        algorithm(checked_algorithm(module, kernel, sizes, {}, times)),
        scheduled(schedule_automatically(algorithm, target_named(target, 2), times)) {}

  [[nodiscard]] std::string directives() const { return to_string(scheduled.variants.back().directives); }

  [[nodiscard]] std::string directives_at(const SizeValues& sizes) const {
    const auto runs = [&](const Variant& variant) { return is_true(with_sizes(variant.condition, sizes)); };
    return to_string(std::ranges::find_if(scheduled.variants, runs)->directives);
  }

  PassTimes times;
  Module module;
  Algorithm algorithm;
  Scheduled scheduled;
};

// Runs the schedule that auto picks for `large` at sizes that the interpreter can manage.
void expect_right_at(const std::string& text, const std::string& kernel, const SizeValues& large,
                     const SizeValues& sizes, const std::string& target = "x86-64-v3") {
  Automatic chosen(text, kernel, large, target);
  EXPECT_THAT(chosen.scheduled.notes, testing::IsEmpty()) << kernel;
  const Algorithm algorithm =
      large.empty() ? chosen.algorithm : checked_algorithm(chosen.module, kernel, sizes, {}, chosen.times);
  const auto executable = make_executable(prove_schedule(algorithm, chosen.scheduled.variants, chosen.times),
                                          target_named("host"), {}, chosen.times);
  const Arguments got = complete_arguments(algorithm, {}, sizes, {.guarded = true});
  if (kernel == "cholesky") {
    Array matrix = got.arrays.at("A");
    for (int64_t i = 0; i < sizes.at("N"); ++i) matrix.set(i * (sizes.at("N") + 1), encode_float(Scalar::F64, 1000));
  }
  Arguments wanted = got.clone();
  PackedArguments(algorithm.signature, got).call(*executable);
  interpret(algorithm, wanted);
  EXPECT_EQ(describe_difference(algorithm, got, wanted), "") << kernel << "\n" << chosen.directives();
}

TEST(Auto, LeavesOutFillsThatNothingReads) {
  const std::string directives = Automatic(source_of("tests/cases/normal/dead_fills"), "", {{"N", 4096}}).directives();
  EXPECT_THAT(directives, AllOf(HasSubstr("whole__2."), Not(HasSubstr("whole."))));
}

TEST(Auto, EndsEachPieceOfALoopWithItsData) {
  const Automatic made(R"(kernel rows(n: u16[R], v: f64[E]) -> (y: f64[R]) {
    y[i] = tree_sum(v[j] for j in 0..min(i64(n[i]), E)) })",
                       "", {{"R", 100}, {"E", 60000}});
  EXPECT_THAT(to_string(made.scheduled.nests[0].second), testing::ContainsRegex(R"(for j in 0\.\.[^{]*n\[i\])"));
}

TEST(Auto, GivesLanesToASharedLoopWhoseCounterIsChecked) {
  const Automatic made("kernel square(inout z: c128[N], n: i64) { for j in 0..n { z[j] = z[j] * z[j] } }", "",
                       {{"N", 9999}});
  EXPECT_THAT(made.directives(), HasSubstr("vectorize(j"));
}

TEST(Auto, TilesAndPacksAContractionWithItsEpilogue) {
  const SizeValues large = {{"M", 1000}, {"N", 1000}, {"K", 1000}};
  EXPECT_THAT(Automatic(kLayer, "", large).directives(),
              AllOf(HasSubstr("cache_read(w"), HasSubstr("store_in(register)"), HasSubstr("y.compute_at(total"),
                    HasSubstr("parallel")));
  expect_right_at(kLayer, "", large, {{"M", 7}, {"N", 31}, {"K", 1100}});
  expect_right_at(kLayer, "", large, {{"M", 7}, {"N", 31}, {"K", 0}});
}

TEST(Auto, FitsItsTileToThinProducts) {
  const std::string text =
      "kernel f(x: f32[M, K], w: f32[N, K]) -> (y: f32[M, N]) { y[i, j] = sum(x[i, k] * w[j, k] for k in 0..K) }";
  for (const SizeValues& sizes : {SizeValues{{"M", 28}, {"N", 200}, {"K", 40}},
                                  {{"M", 90}, {"N", 12}, {"K", 70}},
                                  {{"M", 50}, {"N", 64}, {"K", 7}}}) {
    EXPECT_THAT(Automatic(text, "", sizes).directives(), HasSubstr("store_in(register)"));
    expect_right_at(text, "", sizes, sizes);
  }
}

TEST(Auto, LetsEachThreadPackForItsOwnFewRows) {
  const std::string text = source_of("examples/matmul");
  const SizeValues sizes = {{"M", 127}, {"N", 131}, {"K", 137}};
  EXPECT_THAT(Automatic(text, "", sizes, "x86-64-v4").directives(), HasSubstr("reorder(iop, jc, io"));
  expect_right_at(text, "", sizes, {{"M", 67}, {"N", 50}, {"K", 9}}, "x86-64-v4");
}

TEST(Auto, StreamsALargeMatrixPastAFewRows) {
  const std::string text = source_of("examples/matmul");
  const SizeValues large = {{"M", 16}, {"N", 4096}, {"K", 4096}};
  EXPECT_THAT(Automatic(text, "", large).directives(),
              AllOf(HasSubstr("prefetch(B, jo, 2)"), Not(HasSubstr("B_packed"))));
  expect_right_at(text, "", large, {{"M", 15}, {"N", 77}, {"K", 37}});
}

TEST(Auto, SharesOutRowsWhereBlocksOfLanesWouldBeUneven) {
  const std::string text = source_of("examples/matmul");
  const auto with_columns = [&](int64_t columns) {
    return Automatic(text, "", {{"M", 1000}, {"N", columns}, {"K", 997}}, "x86-64-v4").directives();
  };
  EXPECT_THAT(with_columns(1024), HasSubstr("parallel(jc)"));
  EXPECT_THAT(with_columns(1001), HasSubstr("parallel(iop)"));
}

TEST(Auto, KeepsSmallProblemsOnOneThread) {
  EXPECT_THAT(Automatic(kLayer, "", {{"M", 16}, {"N", 16}, {"K", 16}}).directives(), Not(HasSubstr("parallel")));
  const Automatic general(kLayer, "", {});
  EXPECT_THAT(general.directives_at({{"M", 16}, {"N", 16}, {"K", 16}}), Not(HasSubstr("parallel")));
  EXPECT_THAT(general.directives_at({{"M", 128}, {"N", 128}, {"K", 128}}), HasSubstr("parallel"));
}

TEST(Auto, GivesThinProductsSchedulesOfTheirOwn) {
  const Automatic general(source_of("examples/matmul"), "", {}, "x86-64-v4");
  const auto at = [&](int64_t m, int64_t n) { return general.directives_at({{"M", m}, {"N", n}, {"K", 4096}}); };
  EXPECT_THAT(at(4096, 4096), AllOf(HasSubstr("B_packed"), HasSubstr("parallel(jc)")));
  EXPECT_THAT(at(4096, 64), HasSubstr("parallel(io)"));
  EXPECT_THAT(at(4096, 16), HasSubstr("split(j, jo, j, 16)"));
  EXPECT_THAT(at(4, 4096), Not(HasSubstr("B_packed")));
  for (const auto& [m, n] : {std::pair{1, 600}, {20, 470}, {700, 9}, {90, 70}, {40, 460}})
    expect_right_at(source_of("examples/matmul"), "", {}, {{"M", m}, {"N", n}, {"K", 23}}, "host");
}

TEST(Auto, FixesTheUsualStridesOfAConvolution) {
  const std::string text = source_of("bench/kernels/operators");
  const Automatic general(text, "conv_nchw", {});
  for (const auto& [window, stride] : {std::pair{1, 1}, {3, 1}, {3, 2}}) {
    const SizeValues sizes = {{"N", 1}, {"H", 5}, {"W", 9}, {"C", 7}, {"F", 19}, {"R", window}, {"S", stride}};
    EXPECT_THAT(general.directives_at(sizes), HasSubstr("store_in(register)"));
    expect_right_at(text, "conv_nchw", {}, sizes);
  }
}

TEST(Auto, SlidesAStencilAndInlinesItsBorder) {
  const Automatic blur(R"(kernel blur(a: f32[H, W]) -> (o: f32[H, W]) {
    let edge[y, x] = a[clamp(y, 0, H - 1), clamp(x, 0, W - 1)]
    let across[y, x] = edge[y, x - 1] + edge[y, x] + edge[y, x + 1]
    o[y, x] = across[y - 1, x] + across[y, x] + across[y + 1, x]
  })",
                       "", {{"H", 4000}, {"W", 4000}});
  EXPECT_THAT(blur.directives(), AllOf(HasSubstr("edge.inline()"), HasSubstr("across.compute_at(o, y).store_at(")));
}

TEST(Auto, ReordersNestsThatCarryDependences) {
  const std::string text = polybench();
  EXPECT_THAT(Automatic(text, "jacobi_2d", {{"T", 100}, {"N", 1300}}).directives(),
              AllOf(HasSubstr("skew"), HasSubstr("parallel")));
  EXPECT_THAT(Automatic(text, "cholesky", {{"N", 2000}}).directives(), HasSubstr("update_tile.store_in(register)"));
  expect_right_at(text, "jacobi_2d", {{"T", 100}, {"N", 1300}}, {{"T", 6}, {"N", 140}});
  expect_right_at(text, "seidel_2d", {{"T", 100}, {"N", 1000}}, {{"T", 3}, {"N", 75}});
  expect_right_at(text, "cholesky", {{"N", 2000}}, {{"N", 141}});
  expect_right_at(text, "lu", {{"N", 2000}}, {{"N", 135}});
  expect_right_at(text, "trisolv", {{"N", 2000}}, {{"N", 77}});
  expect_right_at(text, "trmm", {{"M", 1000}, {"N", 1000}}, {{"M", 259}, {"N", 14}});
  expect_right_at(text, "syrk", {{"M", 1000}, {"N", 1000}}, {{"M", 30}, {"N", 125}});
  expect_right_at(text, "correlation", {{"M", 1000}, {"N", 1000}}, {{"M", 115}, {"N", 20}});
}

TEST(Auto, KeepsTheTilesOfAnEliminationInRegisters) {
  const std::string solve = R"(kernel solve(L: f32[M, M], inout A: f32[M, N]) {
    for i in 0..M, j in 0..N {
      for k in 0..i { update: A[i, j] -= L[i, k] * A[k, j] }
      scale: A[i, j] /= L[i, i]
    }
  })";
  for (const char* kernel : {"lu", "solve"}) {
    Automatic chosen(polybench() + solve, kernel, {});
    EXPECT_THAT(to_string(lower(chosen.scheduled.nests, target_named("x86-64-v3"), {}, chosen.times)),
                testing::ContainsRegex("var [a-z_]+_tile: .* in register"))
        << kernel;
  }
  expect_right_at(solve, "", {{"M", 1000}, {"N", 1000}}, {{"M", 70}, {"N", 55}});
}

TEST(Auto, IsolatesThePivotOfShortestPaths) {
  EXPECT_THAT(Automatic(polybench(), "floyd_warshall", {{"N", 1000}}).directives(),
              AllOf(HasSubstr("isolate(j, k"), HasSubstr("vectorize(j"), HasSubstr("parallel(i)")));
  expect_right_at(polybench(), "floyd_warshall", {{"N", 1000}}, {{"N", 37}});
}

TEST(Auto, TurnsTheTileOfAPlanarConvolution) {
  const std::string text = source_of("bench/kernels/operators");
  const SizeValues large = {{"N", 2}, {"H", 14}, {"W", 14}, {"C", 256}, {"F", 256}, {"R", 3}, {"S", 1}};
  EXPECT_THAT(Automatic(text, "conv_nchw", large).directives(), HasSubstr("acc.reorder_storage(n, y, x, f)"));
  expect_right_at(text, "conv_nchw", large, {{"N", 1}, {"H", 2}, {"W", 9}, {"C", 70}, {"F", 35}, {"R", 3}, {"S", 1}});
}

TEST(Auto, DropsPaddingThatNothingReads) {
  const std::string text = source_of("bench/kernels/operators");
  const SizeValues large = {{"N", 1}, {"H", 56}, {"W", 56}, {"C", 64}, {"F", 256}, {"R", 1}, {"S", 1}};
  for (const char* kernel : {"conv_nchw", "conv_nhwc"}) {
    EXPECT_THAT(Automatic(text, kernel, large).directives(), HasSubstr("padded.inline()"));
    expect_right_at(text, kernel, large, {{"N", 1}, {"H", 2}, {"W", 9}, {"C", 19}, {"F", 35}, {"R", 1}, {"S", 1}});
  }
}

TEST(Auto, RunsAttentionInBlocksOfRows) {
  const std::string text = source_of("bench/kernels/operators");
  const SizeValues large = {{"H", 4}, {"L", 512}, {"D", 64}};
  EXPECT_THAT(Automatic(text, "attention", large).directives(),
              AllOf(HasSubstr("dot.compute_at(O, ib)"), HasSubstr("K_packed.compute_at(O, h)")));
  expect_right_at(text, "attention", large, {{"H", 2}, {"L", 53}, {"D", 19}});
}

TEST(Auto, MultipliesNarrowIntegersInGroups) {
  for (const char* types : {"u8[M, K], B: i8", "i8[M, K], B: i8", "u8[M, K], B: u8", "i16[M, K], B: u8"}) {
    const std::string text = std::string("kernel gemm(A: ") + types + R"([K, N]) -> (C: i32[M, N]) {
      C[i, j] = sum(i32(A[i, k]) * i32(B[k, j]) for k in 0..K) })";
    const SizeValues large = {{"M", 512}, {"N", 512}, {"K", 512}};
    Automatic chosen(text, "", large);
    EXPECT_THAT(to_string(lower(chosen.scheduled.nests, target_named("x86-64-v3"), {}, chosen.times)),
                HasSubstr("= dot("))
        << types;
    expect_right_at(text, "", large, {{"M", 13}, {"N", 70}, {"K", 139}}, "host");
    const SizeValues narrow = {{"M", 40}, {"N", 13}, {"K", 70}};
    expect_right_at(text, "", narrow, narrow, "host");
  }
}

TEST(Auto, TurnsRowsOfBytesThatLieAcross) {
  const std::string text = R"(kernel turned(A: i8[K, M], B: i8[K, N]) -> (C: i32[M, N]) {
    C[i, j] = sum(i32(A[k, i]) * i32(B[k, j]) for k in 0..K) })";
  const SizeValues large = {{"M", 512}, {"N", 512}, {"K", 512}};
  EXPECT_THAT(Automatic(text, "", large).directives(), HasSubstr("A_rows.compute_root().reorder_storage(d1, d0)"));
  expect_right_at(text, "", large, {{"M", 21}, {"N", 70}, {"K", 83}}, "host");
}

TEST(Auto, FusesPyramidsChainsAndRecurrences) {
  const SizeValues large = {{"H", 1536}, {"W", 2560}};
  const auto expect = [&](const std::string& example, const std::string& directive, const SizeValues& sizes) {
    const std::string text = source_of("examples/" + example);
    EXPECT_THAT(Automatic(text, "", large).directives(), HasSubstr(directive));
    expect_right_at(text, "", large, sizes);
  };
  expect("laplacian_pyramid", "wg1.compute_at(out, y).store_at(out, yo)", {{"H", 21}, {"W", 37}});
  expect("harris", "gy.compute_with(gx, x)", {{"H", 11}, {"W", 45}});
  expect("iir_blur", "vertical.b.store_at(vertical.turned, band", {{"H", 70}, {"W", 75}});
  expect("bilateral_grid", "v.compute_at(splat, gy)", {{"H", 19}, {"W", 35}});
}

TEST(Auto, SharesOutAFreeSumAndPacksRowsThatLieAcross) {
  const std::string total = "kernel total(x: i32[N]) -> (y: i32[1]) { y[z] = sum(x[i] for i in 0..N) }";
  EXPECT_THAT(Automatic(total, "", {{"N", 1000000}}).directives(), AllOf(HasSubstr("rfactor"), HasSubstr("parallel")));
  expect_right_at(total, "", {{"N", 1000000}}, {{"N", 130001}});
  const std::string turned = R"(kernel turned(A: f32[K, M], B: f32[K, N]) -> (C: f32[M, N]) {
    C[i, j] = sum(A[k, i] * B[k, j] for k in 0..K) })";
  const SizeValues large = {{"M", 512}, {"N", 512}, {"K", 512}};
  EXPECT_THAT(Automatic(turned, "", large).directives(), HasSubstr("A_rows.compute_root()"));
  expect_right_at(turned, "", large, {{"M", 101}, {"N", 20}, {"K", 19}});
}

TEST(Auto, PutsTheRowsOfAnOrderedSumInLanes) {
  const std::string text =
      "kernel apply(A: f32[M, K], x: f32[K]) -> (y: f32[M]) { y[i] = sum(A[i, k] * x[k] for k in 0..K) }";
  const SizeValues large = {{"M", 1000}, {"K", 1000}};
  EXPECT_THAT(Automatic(text, "", large).directives(), testing::ContainsRegex("unroll.k, [48]..vectorize.i, "));
  expect_right_at(text, "", large, {{"M", 83}, {"K", 37}});
  expect_right_at(polybench(), "atax", {{"M", 1900}, {"N", 2100}}, {{"M", 45}, {"N", 37}});
}

TEST(Auto, TurnsEachSquareOnceForAFewRows) {
  const SizeValues large = {{"M", 3}, {"N", 4096}, {"K", 1024}};
  EXPECT_THAT(Automatic(kLayer, "", large).directives(),
              AllOf(HasSubstr("vectorize(j, 8)"), HasSubstr("k_copy, i, j_lane)"), HasSubstr("parallel(jo)")));
  expect_right_at(kLayer, "", large, {{"M", 3}, {"N", 531}, {"K", 21}});
}

TEST(Auto, DoesNotMistakeABatchOfProductsForRowSums) {
  const std::string text = R"(kernel scores(Q: f32[H, L, D], K: f32[H, L, D]) -> (S: f32[H, L, L]) {
    S[h, i, j] = sum(Q[h, i, d] * K[h, j, d] for d in 0..D) })";
  EXPECT_THAT(Automatic(text, "", {{"H", 16}, {"L", 128}, {"D", 64}}).directives(), HasSubstr("K_packed"));
}

TEST(Auto, FusesTheStagesAroundAnOrderedSumByBlocksOfRows) {
  const std::string text = R"(kernel shares(x: f32[R, C]) -> (y: f32[R, C]) {
    let e[i, j] = exp(x[i, j])
    let total[i] = sum(e[i, j] for j in 0..C)
    y[i, j] = e[i, j] / total[i]
  })";
  const SizeValues large = {{"R", 4096}, {"C", 1024}};
  EXPECT_THAT(
      Automatic(text, "", large).directives(),
      AllOf(HasSubstr("e.compute_at(y, ib)"), HasSubstr("total.compute_at(y, ib)"), HasSubstr("j_copy, i_lane)")));
  expect_right_at(text, "", large, {{"R", 19}, {"C", 43}});
}

TEST(Auto, GivesAWideDepthwiseWindowARegisterTileInsideEachImage) {
  const std::string text = R"(kernel depthwise(a: f32[N, H, W, C], w: f32[5, 5, C]) -> (o: f32[N, H, W, C]) {
    let padded[n, y, x, c] = select(0 <= y < H and 0 <= x < W, a[n, y, x, c], 0)
    o[n, y, x, c] = max(sum(padded[n, y + r - 2, x + s - 2, c] * w[r, s, c] for r in 0..5, s in 0..5), 0)
  })";
  const SizeValues large = {{"N", 8}, {"H", 28}, {"W", 28}, {"C", 192}};
  EXPECT_THAT(Automatic(text, "", large, "x86-64-v4").directives(),
              AllOf(HasSubstr("o_sum.compute_at(o, y)"), HasSubstr("unroll(x, 7)"), HasSubstr("fuse(n, yo, yo)")));
  expect_right_at(text, "", large, {{"N", 3}, {"H", 6}, {"W", 9}, {"C", 21}}, "x86-64-v4");
}

TEST(Auto, DecidesOnFusionBeforeItJudgesInlining) {
  const Automatic chosen(source_of("bench/cases/simulation/lbm_shan_chen"), "", {{"H", 400}, {"W", 600}}, "x86-64-v4");
  EXPECT_THAT(chosen.directives(), Not(HasSubstr("psi.inline")));
}

TEST(Auto, KeepsNoPartialCopiesOfAPackedTriangle) {
  const Automatic chosen(source_of("bench/cases/linear_algebra/packed_rank_two_update"), "", {});
  for (const Variant& variant : chosen.scheduled.variants)
    EXPECT_THAT(to_string(variant.directives), Not(HasSubstr("rfactor")));
}

TEST(Auto, ConvertsOperandsAsItCopiesThem) {
  const std::string text = R"(kernel scaled(A: f16[M, K], B: i8[K, N], scale: f32) -> (C: f32[M, N]) {
    C[i, j] = sum(f32(A[i, k]) * (f32(B[k, j]) * scale) for k in 0..K) })";
  const SizeValues large = {{"M", 512}, {"N", 512}, {"K", 512}};
  Automatic chosen(text, "", large);
  EXPECT_THAT(to_string(lower(chosen.scheduled.nests, target_named("x86-64-v3"), {}, chosen.times)),
              AllOf(HasSubstr("A_rows: f32"), HasSubstr("B_packed: f32")));
  expect_right_at(text, "", large, {{"M", 13}, {"N", 70}, {"K", 39}});
  expect_right_at(polybench(), "gemm", {{"M", 1000}, {"N", 1000}, {"K", 1000}}, {{"M", 13}, {"N", 70}, {"K", 39}});
}

TEST(Auto, StagesALargeTranspose) {
  const std::string text = "kernel turn(x: f32[H, W]) -> (o: f32[W, H]) { o[i, j] = 2 * x[j, i] }";
  const SizeValues large = {{"H", 2048}, {"W", 2048}};
  EXPECT_THAT(Automatic(text, "", large).directives(), HasSubstr("cache_read(x, x_turned"));
  expect_right_at(text, "", large, {{"H", 275}, {"W", 301}});
  const std::string planes = "kernel planes(x: f32[H, W, C]) -> (o: f32[C, H, W]) { o[c, y, u] = x[y, u, c] }";
  const SizeValues image = {{"H", 56}, {"W", 56}, {"C", 64}};
  EXPECT_THAT(Automatic(planes, "", image).directives(), testing::ContainsRegex("c_copy, u_lane|u_copy, c_lane"));
  expect_right_at(planes, "", image, {{"H", 3}, {"W", 37}, {"C", 19}});
}

TEST(Auto, TilesTimeAroundABorderRow) {
  const std::string text = R"(kernel waves(source: f32[T], inout e: f32[X, Y], inout h: f32[X, Y]) {
    require X >= 1
    for t in 0..T {
      for j in 0..Y { border: e[0, j] = source[t] }
      for i in 1..X, j in 0..Y { e[i, j] -= 0.5 * (h[i, j] - h[i - 1, j]) }
      for i in 0..X - 1, j in 0..Y { h[i, j] -= 0.7 * (e[i + 1, j] - e[i, j]) }
    }
  })";
  const SizeValues large = {{"T", 100}, {"X", 2000}, {"Y", 1000}};
  EXPECT_THAT(Automatic(text, "", large).directives(), AllOf(HasSubstr("border.sink(e, i)"), HasSubstr("skew")));
  expect_right_at(text, "", large, {{"T", 19}, {"X", 150}, {"Y", 21}});
}

TEST(Auto, ReadsAMatrixOnceForSumsAlongBothAxes) {
  const std::string text = R"(kernel margins(a: i32[M, N]) -> (rows: i32[M], columns: i32[N]) {
    rows[i] = sum(a[i, j] for j in 0..N)
    columns[j] = sum(a[i, j] * rows[i] for i in 0..M)
  })";
  const SizeValues large = {{"M", 3000}, {"N", 2000}};
  EXPECT_THAT(Automatic(text, "", large).directives(),
              AllOf(HasSubstr("compute_with(rows, band)"), HasSubstr(".reorder_storage(part, j)")));
  expect_right_at(text, "", large, {{"M", 811}, {"N", 37}});
}

TEST(Auto, GivesEachThreadACopyOfWhatSeveralScattersAddTo) {
  const std::string text = R"(kernel degrees(from: u8[E], to: u8[E], inout count: i32[256]) {
    for e in 0..E { count[from[e]] += 1; count[to[e]] -= 2 }
  })";
  EXPECT_THAT(Automatic(text, "", {{"E", 1000000}}).directives(), AllOf(HasSubstr("rfactor"), HasSubstr("parallel")));
  expect_right_at(text, "", {{"E", 1000000}}, {{"E", 700}});
}

TEST(Auto, FusesAtTheInnermostRowsThatStagesShare) {
  const std::string text = R"(kernel centred(x: i32[H, M, N]) -> (y: i32[H, M, N]) {
    let total[h, i] = sum(x[h, i, k] for k in 0..N)
    y[h, i, j] = x[h, i, j] - total[h, i]
  })";
  const SizeValues large = {{"H", 48}, {"M", 200}, {"N", 200}};
  EXPECT_THAT(Automatic(text, "", large).directives(), HasSubstr("total.compute_at(y, i)"));
  expect_right_at(text, "", large, {{"H", 3}, {"M", 5}, {"N", 37}});
}

TEST(Auto, FusesShortRowsInBlocksWithLanesAcrossThem) {
  const std::string text = source_of("bench/cases/signals/qam_soft_demap");
  EXPECT_THAT(Automatic(text, "", {{"N", 100000}}, "x86-64-v4").directives(),
              AllOf(HasSubstr("nearest.compute_at(llr, no)"), HasSubstr("vectorize(n, 16)")));
  expect_right_at(text, "", {{"N", 100000}}, {{"N", 37}}, "x86-64-v4");
}

TEST(Auto, PacksWeightsBeforeTheLoopThatReusesThem) {
  const std::string text = R"(kernel steps(T: size, w: f32[N, N], inout h: f32[M, N]) {
    for t in 0..T {
      let z[i, j] = sum(h[i, k] * w[j, k] for k in 0..N)
      h[i, j] = tanh(z[i, j])
    }
  })";
  const SizeValues large = {{"T", 50}, {"M", 16}, {"N", 200}};
  const Automatic chosen(text, "", large);
  EXPECT_THAT(chosen.directives(), HasSubstr("w_packed.compute_root()"));
  EXPECT_THAT(to_string(chosen.scheduled.nests.back().second), HasSubstr("var z: f32[1, 16, 200]"));
  expect_right_at(text, "", large, {{"T", 3}, {"M", 5}, {"N", 37}});
}

TEST(Auto, GivesLanesToALoopAroundOthers) {
  const std::string text = R"(kernel symmetric(A: f64[M, M], B: f64[M, N], inout C: f64[M, N]) {
    for i in 0..M, j in 0..N {
      var t: f64
      t = 0
      for k in 0..i { above: C[k, j] += B[i, j] * A[i, k]  below: t += B[k, j] * A[i, k] }
      last: C[i, j] += t
    }
  })";
  const SizeValues large = {{"M", 500}, {"N", 600}};
  EXPECT_THAT(Automatic(text, "", large).directives(), HasSubstr("vectorize(j, 8)"));
  expect_right_at(text, "", large, {{"M", 9}, {"N", 37}});
}

TEST(Auto, TakesAWindowOfUnknownSizeToBeSmall) {
  const std::string text =
      "kernel fir(x: f32[L], w: f32[R]) -> (o: f32[L - R + 1]) { o[t] = sum(x[t + r] * w[r] for r in 0..R) }";
  Automatic chosen(text, "", {});
  EXPECT_THAT(chosen.directives(), HasSubstr("vectorize(t, 64)"));
  EXPECT_THAT(to_string(lower(chosen.scheduled.nests, target_named("x86-64-v3"), {}, chosen.times)),
              HasSubstr("..+64], "));
  const std::string padded = R"(kernel smooth(x: f32[L], w: f32[R]) -> (o: f32[L]) {
    o[t] = sum(x[min(t + r, L - 1)] * w[r] for r in 0..R) })";
  const Automatic same(padded, "", {});
  EXPECT_EQ(small_sizes(same.scheduled.nests.back().second), (ExprMap<int64_t>{{variable("R"), 7}}));
}

TEST(Auto, SharesOutALongVectorWhoseLengthIsNotKnown) {
  const Automatic general("kernel twice(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }", "", {});
  EXPECT_THAT(general.directives_at({{"N", 10000}}), Not(HasSubstr("parallel")));
  EXPECT_THAT(general.directives(), HasSubstr("parallel"));
}

TEST(Auto, PrintsTextThatGivesTheSameNest) {
  Automatic chosen(kLayer, "", {});
  const Module edited =
      parse_module(std::string(kLayer) + "\n" + schedule_text(chosen.scheduled.variants, "edited", chosen.algorithm));
  const Scheduled again =
      schedule_kernel(edited, chosen.algorithm, "edited", {}, target_named("x86-64-v3", 2), chosen.times);
  ASSERT_EQ(again.variants.size(), chosen.scheduled.variants.size());
  EXPECT_EQ(to_string(again.variants[0].condition), to_string(chosen.scheduled.variants[0].condition));
  EXPECT_EQ(to_string(again.nests.back().second), to_string(chosen.scheduled.nests.back().second));
}

TEST(Auto, EveryValueOfEveryKnobIsProved) {
  Automatic chosen(kLayer, "", {{"M", 500}, {"N", 500}, {"K", 900}});
  const Target target = target_named("x86-64-v3", 2);
  Problem problem(form_to_schedule(chosen.algorithm), target);
  std::set<std::string> distinct;
  for (const Knob& knob : propose(problem, {}).knobs) {
    for (const int64_t value : knob.values) {
      const Directives directives = propose(problem, {{knob.name, value}}).directives;
      EXPECT_TRUE(problem.accepts(directives)) << knob.name << "=" << value;
      distinct.insert(to_string(directives));
    }
  }
  EXPECT_GT(distinct.size(), 8);
}

TEST(Auto, LeavesRangesOfDataInsideTheLoopsThatChooseThem) {
  const std::string text = R"(kernel spmv(R: size, start: i32[R + 1], value: f32[Z]) -> (y: f32[R]) {
    y[r] = sum(value[p] for p in start[r]..start[r + 1])
  }
  schedule swapped for spmv { y.reorder(p, r) })";
  Automatic chosen(text, "", {{"R", 100000}, {"Z", 1000000}});
  EXPECT_THAT(chosen.directives(), AllOf(HasSubstr("parallel"), Not(HasSubstr("reorder"))));
  EXPECT_THAT(
      [&] { schedule_kernel(chosen.module, chosen.algorithm, "swapped", {}, target_named("host"), chosen.times); },
      fails_with(ErrorKind::Schedule, "depend on data"));
}

TEST(Auto, SharesIrregularLoopsAmongThreads) {
  const auto directives = [](const std::string& name, const SizeValues& sizes) {
    return Automatic(source_of("bench/cases/" + name), "", sizes).directives();
  };
  EXPECT_THAT(directives("linear_algebra/packed_rank_two_update", {{"N", 3000}, {"P", 4501500}}),
              HasSubstr("parallel(i, if_apart)"));
  EXPECT_THAT(directives("loop_nests/empirical_variogram", {{"N", 3000}, {"L", 24}}),
              AllOf(HasSubstr("normalize(2)"), HasSubstr("parallel(part)"), HasSubstr("fission(j)")));
}

// A loop of checks at each read of a row's total would make these quadratic in the length of a row.
TEST(Auto, MakesTheChecksOfARowOnce) {
  for (const std::string name :
       {"ml/graph_attention", "loop_nests/detrended_fluctuation", "loop_nests/neighbour_joining"}) {
    const Automatic chosen(source_of("bench/cases/" + name), "", {});
    EXPECT_THAT(to_string(chosen.scheduled.nests.back().second), Not(HasSubstr("fold(total = true"))) << name;
  }
}

TEST(Auto, SizesALargeArrayByTheCall) {
  const Automatic chosen(R"(kernel sweep(x: f32[A, K]) -> (o: f32[A, K]) {
    require K <= 4096
    var t: f32[A, K]
    for a in 0..A { t[a, k] = select(a > 0, t[a - 1, k], 0) + x[a, k] }
    o[a, k] = t[A - 1 - a, K - 1 - k]
  })",
                         "", {});
  EXPECT_THAT(to_string(chosen.scheduled.nests.back().second), HasSubstr("var t: f32[A, K]"));
}

TEST(Auto, GivesLanesToSmallProblemsThatIterate) {
  const Automatic chosen(source_of("bench/cases/simulation/shake_water"), "", {{"M", 9000}, {"SWEEPS", 9}});
  EXPECT_THAT(chosen.directives(), AllOf(HasSubstr("vectorize(m, "), HasSubstr("before_in.")));
}

TEST(Auto, GivesThreadsToRowsOfHistograms) {
  const Automatic chosen(source_of("bench/cases/imaging/hog_blocks"), "", {{"H", 720}, {"W", 1280}});
  EXPECT_THAT(chosen.directives(), HasSubstr("cells__2.split(y, yo, y, 8).parallel(yo)"));
}

TEST(Auto, LosesOnlyOneChoiceToAProofThatRunsAway) {
  const Automatic chosen(source_of("bench/cases/loop_nests/coskewness_tensor"), "", {{"T", 1260}, {"N", 60}},
                         "x86-64-v4");
  EXPECT_THAT(chosen.directives(), HasSubstr("store_in(register)"));
  EXPECT_THAT(chosen.scheduled.notes, testing::IsEmpty());
}

TEST(Isolate, NeedsAnOuterLoop) {
  const Module module = parse_module(polybench() + "schedule wrong for floyd_warshall { path.isolate(k, j, side) }");
  PassTimes times;
  const Algorithm algorithm = checked_algorithm(module, "floyd_warshall", {}, {}, times);
  EXPECT_THAT([&] { schedule_kernel(module, algorithm, "wrong", {}, target_named("host"), times); },
              fails_with(ErrorKind::Schedule, "j is not outside k"));
}

TEST(Sink, NeedsANeighbouringLoop) {
  const Module module = parse_module(polybench() + "schedule far for cholesky { root.sink(update, k) }");
  PassTimes times;
  const Algorithm algorithm = checked_algorithm(module, "cholesky", {}, {}, times);
  EXPECT_THAT([&] { schedule_kernel(module, algorithm, "far", {}, target_named("host"), times); },
              fails_with(ErrorKind::Schedule, "does not stand beside"));
}

}  // namespace
}  // namespace plait
