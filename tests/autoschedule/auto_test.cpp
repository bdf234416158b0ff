#include "autoschedule/auto.h"

#include <gmock/gmock.h>

#include "compile/calls.h"
#include "ir/interpreter.h"
#include "ir/print.h"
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

std::string polybench() { return read_file(PLAIT_SOURCE_DIR "/bench/kernels/polybench.plait", 1 << 20); }

struct Automatic {
  Automatic(const std::string& text, const std::string& kernel, const SizeValues& sizes)
      : module(parse_module(text)),
        algorithm(checked_algorithm(module, kernel, sizes, {}, times)),
        scheduled(schedule_automatically(algorithm, target_named("x86-64-v3", 2), times)) {}

  [[nodiscard]] std::string directives() const { return to_string(scheduled.variants.back().directives); }

  PassTimes times;
  Module module;
  Algorithm algorithm;
  Scheduled scheduled;
};

// Runs the schedule that auto picks for `large` at sizes that the interpreter can manage.
void expect_right_at(const std::string& text, const std::string& kernel, const SizeValues& large,
                     const SizeValues& sizes) {
  Automatic chosen(text, kernel, large);
  EXPECT_THAT(chosen.scheduled.notes, testing::IsEmpty()) << kernel;
  const Algorithm algorithm = checked_algorithm(chosen.module, kernel, sizes, {}, chosen.times);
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

TEST(Auto, TilesAndPacksAContractionWithItsEpilogue) {
  const SizeValues large = {{"M", 1000}, {"N", 1000}, {"K", 1000}};
  EXPECT_THAT(Automatic(kLayer, "", large).directives(),
              AllOf(HasSubstr("cache_read(w"), HasSubstr("store_in(register)"), HasSubstr("y.compute_at(total"),
                    HasSubstr("parallel")));
  expect_right_at(kLayer, "", large, {{"M", 7}, {"N", 31}, {"K", 1100}});
  expect_right_at(kLayer, "", large, {{"M", 7}, {"N", 31}, {"K", 0}});
}

TEST(Auto, KeepsSmallProblemsOnOneThread) {
  EXPECT_THAT(Automatic(kLayer, "", {{"M", 16}, {"N", 16}, {"K", 16}}).directives(), Not(HasSubstr("parallel")));
  const Automatic general(kLayer, "", {});
  ASSERT_EQ(general.scheduled.variants.size(), 2);
  EXPECT_THAT(to_string(general.scheduled.variants[0].directives), Not(HasSubstr("parallel")));
  EXPECT_THAT(general.directives(), HasSubstr("parallel"));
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
  EXPECT_THAT(Automatic(text, "cholesky", {{"N", 2000}}).directives(), HasSubstr("sink"));
  expect_right_at(text, "jacobi_2d", {{"T", 100}, {"N", 1300}}, {{"T", 6}, {"N", 140}});
  expect_right_at(text, "seidel_2d", {{"T", 100}, {"N", 1000}}, {{"T", 3}, {"N", 75}});
  expect_right_at(text, "cholesky", {{"N", 2000}}, {{"N", 141}});
  expect_right_at(text, "lu", {{"N", 2000}}, {{"N", 135}});
  expect_right_at(text, "trisolv", {{"N", 2000}}, {{"N", 77}});
  expect_right_at(text, "trmm", {{"M", 1000}, {"N", 1000}}, {{"M", 259}, {"N", 14}});
  expect_right_at(text, "syrk", {{"M", 1000}, {"N", 1000}}, {{"M", 30}, {"N", 125}});
  expect_right_at(text, "correlation", {{"M", 1000}, {"N", 1000}}, {{"M", 115}, {"N", 20}});
}

TEST(Auto, PrintsTextThatGivesTheSameNest) {
  Automatic chosen(kLayer, "", {});
  const Module edited =
      parse_module(std::string(kLayer) + "\n" + schedule_text(chosen.scheduled.variants, "edited", "layer"));
  const Scheduled again =
      schedule_kernel(edited, chosen.algorithm, "edited", {}, target_named("x86-64-v3", 2), chosen.times);
  ASSERT_EQ(again.variants.size(), chosen.scheduled.variants.size());
  EXPECT_EQ(to_string(again.variants[0].condition), to_string(chosen.scheduled.variants[0].condition));
  EXPECT_EQ(to_string(again.nests.back().second), to_string(chosen.scheduled.nests.back().second));
}

TEST(Auto, EveryValueOfEveryKnobIsProved) {
  Automatic chosen(kLayer, "", {{"M", 500}, {"N", 500}, {"K", 900}});
  const Target target = target_named("x86-64-v3", 2);
  Problem problem(chosen.algorithm, target, 1024);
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

TEST(Sink, NeedsANeighbouringLoop) {
  const Module module = parse_module(polybench() + "schedule far for cholesky { root.sink(update, k) }");
  PassTimes times;
  const Algorithm algorithm = checked_algorithm(module, "cholesky", {}, {}, times);
  EXPECT_THAT([&] { schedule_kernel(module, algorithm, "far", {}, target_named("host"), times); },
              fails_with(ErrorKind::Schedule, "does not stand beside"));
}

}  // namespace
}  // namespace plait
