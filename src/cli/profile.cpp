// Each figure comes from a build of its own, so that counting does not disturb the timing.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cli/job.h"

namespace plait {
namespace {

using PerStage = std::map<std::string, double>;

// The nest that these sizes choose.
ProvedNests chosen_nest(Job& job, const Algorithm& algorithm, const std::string& schedule) {
  ProvedNests nests = job.schedule(algorithm, schedule).nests;
  const auto chosen =
      std::ranges::find_if(nests, [&](const auto& variant) { return is_true(with_sizes(variant.first, job.sizes)); });
  return {{boolean(true), std::move(chosen->second)}};
}

PerStage measured(Job& job, const ProvedNests& nests, const Arguments& arguments, Measure measure,
                  double* seconds = nullptr) {
  const Nest& nest = nests[0].second;
  const std::vector<std::string> stages = profiled_stages(nest);
  PassTimes ignored;
  const auto executable = make_executable(nests, job.target, {.measure = measure}, ignored);
  int64_t* counters = executable->counters();
  // The first of two timed calls pays for page faults and starting threads.
  for (int round = seconds != nullptr ? 2 : 1; round > 0; --round) {
    if (counters != nullptr) std::fill_n(counters, stages.size() * kCounterSpacing, 0);
    const PackedArguments packed(nest.signature, arguments.clone());
    const Stopwatch watch;
    packed.call(*executable);
    if (seconds != nullptr) *seconds = watch.seconds();
  }
  PerStage values;
  for (size_t i = 0; i < stages.size(); ++i)
    values[stages[i]] = counters == nullptr ? 0 : static_cast<double>(counters[i * kCounterSpacing]);
  return values;
}

}  // namespace

void add_profile(Job& job, const Algorithm& algorithm, const Arguments& arguments, Reply& reply) {
  const ProvedNests nests = chosen_nest(job, algorithm, job.schedule_name());
  double seconds = 0;
  const PerStage ticks = measured(job, nests, arguments, Measure::Time, &seconds);
  const PerStage bytes = measured(job, nests, arguments, Measure::Memory);
  const PerStage points = measured(job, nests, arguments, Measure::Points);
  const PerStage needed = measured(job, chosen_nest(job, algorithm, "naive"), arguments, Measure::Points);
  const double all_ticks = std::accumulate(ticks.begin(), ticks.end(), 1.0,
                                           [](double sum, const auto& entry) { return sum + entry.second; });

  std::vector<std::vector<std::string>> rows = {{"stage", "time", "share", "peak memory", "recomputation"}};
  Json::List stages;
  for (const std::string& stage : profiled_stages(nests[0].second)) {
    const double share = ticks.at(stage) / all_ticks;
    const bool is_comparable = needed.contains(stage) && needed.at(stage) > 0;
    const double factor = is_comparable ? points.at(stage) / needed.at(stage) : 0;
    rows.push_back({stage, duration_text(share * seconds), fmt::format("{:.1f}%", 100 * share),
                    bytes_text(bytes.at(stage)), is_comparable ? fmt::format("{:.2f}x", factor) : "-"});
    Json::Object fields = {{"stage", stage},
                           {"time_s", share * seconds},
                           {"share", share},
                           {"peak_bytes", static_cast<int64_t>(bytes.at(stage))}};
    if (is_comparable) fields.emplace_back("recomputation", factor);
    stages.emplace_back(std::move(fields));
  }
  reply.text += table(rows);
  reply.fields.emplace_back("profile", stages);
}

}  // namespace plait
