// Ways of writing that once fell off a cliff get the loops that they need.
#include <gmock/gmock.h>

#include "autoschedule/auto.h"
#include "compile/calls.h"
#include "ir/print.h"
#include "support/files.h"

namespace plait {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// The schedule of the calls with these sizes, which are left to run time if it `is_open`.
std::string schedule_of(const std::string& file, const std::string& kernel, const SizeValues& sizes,
                        bool is_open = false) {
  PassTimes times;
  const Module module = load_module(PLAIT_SOURCE_DIR "/" + file + ".plait");
  const Algorithm algorithm = checked_algorithm(module, kernel, is_open ? SizeValues() : sizes, {}, times);
  const Scheduled scheduled = schedule_automatically(algorithm, target_named("x86-64-v4", 2), times);
  EXPECT_THAT(scheduled.notes, testing::IsEmpty());
  const auto runs = [&](const Variant& variant) { return is_true(with_sizes(variant.condition, sizes)); };
  return to_string(std::ranges::find_if(scheduled.variants, runs)->directives);
}

TEST(Phrasings, ACopyToAnOffsetHasLanes) {
  EXPECT_THAT(
      schedule_of("tests/cases/regressions/long_copy_to_an_offset", "append", {{"B", 8}, {"T", 4000}, {"N", 1000}}),
      HasSubstr("vectorize(n"));
}

TEST(Phrasings, MillionsOfRaggedRowsAreShared) {
  EXPECT_THAT(
      schedule_of("tests/cases/regressions/loop_over_all_that_data_can_be", "rows", {{"N", 20000000}, {"M", 90000000}}),
      HasSubstr("parallel"));
}

TEST(Phrasings, RecurrencesDownTheColumnsKeepTwoRows) {
  EXPECT_THAT(schedule_of("bench/phrasings/max_drawdown", "by_vars", {{"T", 1000}, {"A", 768}}),
              AllOf(HasSubstr("level.store_at(worst, band).fold_storage(d0, 2)"), HasSubstr("parallel(band)")));
}

TEST(Phrasings, SumsOfOneRowReadItFromMemoryOnce) {
  EXPECT_THAT(schedule_of("bench/phrasings/line_fit", "flat", {{"R", 4000}, {"N", 250}}),
              AllOf(HasSubstr("mx_sum.store_at(rms, band)"), HasSubstr("rms.parallel(band)")));
}

TEST(Phrasings, BinsAreFoundInLanesABlockAtATime) {
  EXPECT_THAT(schedule_of("bench/phrasings/weighted_histogram", "c_loops", {{"N", 400000}}),
              ContainsRegex(R"(_index\.compute_at\(hist__2, ib\)\.vectorize\(i)"));
}

TEST(Phrasings, TheRowsOfATimeStepTakeTheThreads) {
  EXPECT_THAT(schedule_of("bench/phrasings/jacobi_steps", "flat", {{"H", 500}, {"W", 640}}),
              AllOf(HasSubstr("vectorize(x"), HasSubstr("parallel(y)")));
}

TEST(Phrasings, LongChainsRunInSeveralVectors) {
  EXPECT_THAT(schedule_of("bench/phrasings/pendulums", "c_loops", {{"N", 30000}}), HasSubstr("vectorize(i, 64)"));
}

TEST(Phrasings, IndicesThroughLetsGetTheNormalForm) {
  EXPECT_THAT(schedule_of("bench/phrasings/lorenz96_step", "flat", {{"E", 1000}, {"N", 360}}), HasSubstr("normalize"));
}

TEST(Phrasings, PairsOffTheDiagonalHaveLanes) {
  EXPECT_THAT(schedule_of("bench/phrasings/lennard_jones", "c_loops", {{"N", 512}}), HasSubstr("vectorize(i"));
}

TEST(Phrasings, ACountUnderATestReadsAlongTheRows) {
  EXPECT_THAT(schedule_of("bench/phrasings/masked_mean", "fortran", {{"R", 768}, {"C", 1000}}),
              Not(HasSubstr("count__2.vectorize(i, 128)")));
}

TEST(Phrasings, BothSweepsOfAFilterMoveSquares) {
  EXPECT_THAT(schedule_of("bench/phrasings/zero_phase_smooth", "fortran", {{"C", 64}, {"N", 4096}}),
              AllOf(HasSubstr("vectorize(j"), HasSubstr("out__2.unroll(i, 16)")));
}

TEST(Phrasings, ADiagonalInALetLeavesTheSidesIndependent) {
  EXPECT_THAT(schedule_of("tests/cases/normal/solve_with_a_shifted_diagonal", "solve", {{"N", 400}, {"R", 512}}),
              HasSubstr("parallel(r_strip)"));
}

TEST(Phrasings, ProductsOfRunTimeSizesPackOnlyWhenLarge) {
  const auto cube = [](int64_t n) {
    return schedule_of("bench/kernels/gemm", "gemm_f32", {{"M", n}, {"N", n}, {"K", n}}, true);
  };
  EXPECT_THAT(cube(64), AllOf(Not(HasSubstr("B_packed")), Not(HasSubstr("parallel"))));
  EXPECT_THAT(cube(128), AllOf(Not(HasSubstr("B_packed")), HasSubstr("parallel")));
  EXPECT_THAT(cube(512), HasSubstr("B_packed"));
}

}  // namespace
}  // namespace plait
