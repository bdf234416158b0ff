// Schedules for machines with more cores than the tests have.
#include <gmock/gmock.h>

#include <cmath>

#include "autoschedule/auto.h"
#include "support/files.h"

namespace plait {
namespace {

struct Workload {
  std::string file;
  std::string kernel;
  SizeValues sizes;
};

// The share of the threads' time in which they have a task, where each store counts by how often it runs.
double busy_share(const Nest& nest, double threads) {
  double work = 0;
  double time = 0;
  for (const SurveyedStore& store : survey(nest).stores) {
    double tasks = 1;
    bool is_shared_out = false;
    for (const SurveyedLoop& loop : store.loops) {
      is_shared_out = loop.kind == LoopKind::Parallel || (is_shared_out && loop.is_fused);
      tasks *= is_shared_out ? loop.trips : 1;
    }
    work += store.executions();
    time += store.executions() / tasks * std::ceil(tasks / threads) * threads;
  }
  return work / time;
}

TEST(ManyCores, HaveEnoughEvenTasks) {
  const std::vector<Workload> workloads = {
      {"examples/matmul", "", {{"M", 2048}, {"N", 2048}, {"K", 2048}}},
      {"examples/matmul", "", {{"M", 8000}, {"N", 200}, {"K", 1000}}},
      {"examples/matmul", "", {{"M", 200}, {"N", 8000}, {"K", 1000}}},
      {"bench/kernels/operators",
       "conv_nchw",
       {{"N", 1}, {"H", 56}, {"W", 56}, {"C", 128}, {"F", 128}, {"R", 3}, {"S", 1}}},
      {"bench/kernels/operators",
       "conv_nhwc",
       {{"N", 8}, {"H", 14}, {"W", 14}, {"C", 256}, {"F", 256}, {"R", 3}, {"S", 1}}},
      {"bench/kernels/operators", "attention", {{"H", 12}, {"L", 1024}, {"D", 64}}},
      {"examples/softmax", "", {{"R", 4096}, {"C", 1024}}},
      {"examples/harris", "", {{"H", 1536}, {"W", 2560}}}};
  for (const auto& [file, kernel, sizes] : workloads) {
    PassTimes times;
    const Module module = parse_module(read_file(PLAIT_SOURCE_DIR "/" + file + ".plait", 1 << 20));
    const Algorithm algorithm = checked_algorithm(module, kernel, sizes, {}, times);
    for (const int threads : {16, 64}) {
      const Scheduled scheduled = schedule_automatically(algorithm, target_named("x86-64-v4", threads), times);
      EXPECT_GT(busy_share(scheduled.nests.back().second, threads), 0.7)
          << threads << " threads\n"
          << to_string(scheduled.variants.back().directives);
    }
  }
}

}  // namespace
}  // namespace plait
