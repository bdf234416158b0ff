// The search and its workers, with faults and timings put in by the tests.
#include "tune/tuner.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "support/files.h"
#include "support/temporary_folder.h"
#include "testing/errors.h"
#include "tune/ranker.h"
#include "tune/records.h"
#include "tune/wire.h"
#include "tune/worker.h"

namespace plait {
namespace {

using ::testing::HasSubstr;

constexpr const char* kText = R"(
kernel k(a: f32[N]) -> (b: f32[N]) { b[i] = a[i] * 2 }
schedule s for k {
  param T in {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12} = 2
  require T != 3
  b.split(i, io, ii, T)
}
schedule wide for k {
  param P in {1, 2, 3, 4, 5, 6, 7, 8, 9, 10} = 1
  param Q in {1, 2, 3, 4, 5, 6, 7, 8, 9, 10} = 1
  param R in {1, 2, 3, 4, 5, 6, 7, 8, 9, 10} = 1
  b.split(i, i, p, P).split(i, i, q, Q).split(i, i, r, R)
})";

TEST(Tuner, EachKindOfFailureIsRecordedApartAndNoneWins) {
  const TemporaryFolder home;
  std::optional<Worker> worker;
  TuneHooks hooks;
  hooks.measure = [&](const std::string& setup, const std::vector<std::string>& heats) {
    if (!worker) worker.emplace(setup, std::filesystem::path(own_binary()).replace_filename("faulty_worker"));
    return std::vector{worker->run(heats.at(0))};
  };
  const Module module = parse_module(kText);
  const Target host = target_named("host", 1);
  const Tuning tuning =
      tune(module, {.schedule = "s", .shapes = {{{"N", 40}}}, .strategy = Strategy::Grid, .budget = {0, 99}}, host,
           home / "records", hooks);
  std::map<int64_t, std::string> outcomes;
  for (const Record& record :
       Records(home / "records").find(key_of(elaborate(module, module.kernel(""), {{"N", 40}}, {}), host))) {
    if (record.trial.choices.contains("T"))
      outcomes[record.trial.choices.at("T")] =
          std::string(to_string(record.trial.outcome)) + ": " + record.trial.detail;
  }
  const std::map<int64_t, std::string> expected = {{3, "pruned: the schedule requires T != 3"},
                                                   {4, "failed_to_compile: the back end is broken"},
                                                   {5, "failed_to_compile: the worker ended with"},
                                                   {6, "wrong: b[0] is"},
                                                   {7, "wrong: b[39] is 0"},
                                                   {8, "wrong: the input a was changed"},
                                                   {9, "crashed: the worker ended with signal 11"},
                                                   {10, "timed_out: it ran"},
                                                   {11, "slow: "}};
  for (const auto& [t, outcome] : expected) EXPECT_THAT(outcomes[t], HasSubstr(outcome)) << t;
  const Numbers& won = tuning.shapes[0].winner.choices;
  EXPECT_TRUE(won.empty() || won.at("T") == 12);
  ASSERT_EQ(tuning.alarms.size(), 4);
  EXPECT_THAT(tuning.alarms[0], HasSubstr("WRONG"));
  const std::string reproducer = read_file(tuning.alarms[0].substr(tuning.alarms[0].find(home.path())), 10000);
  EXPECT_THAT(reproducer, HasSubstr("--size N=40"));
  EXPECT_THAT(reproducer, HasSubstr("split(i, io, ii, 6)"));
  EXPECT_EQ(parse_module(reproducer).schedules_of("k"), std::vector<std::string>{"tuned"});
}

// Times are made up, from the numbers in each schedule: the best is P=7, Q=3, R=9.
Tuning tune_in_a_bowl(Strategy strategy, int64_t trials, uint64_t seed) {
  TuneHooks hooks;
  hooks.measure = [](const std::string& /*setup*/, const std::vector<std::string>& heats) {
    std::vector<Trial> trials_of_heat;
    for (const std::string& text : heat_from(heats.at(0)).schedules) {
      const auto off = [&](const char* loop, int best) {
        return std::abs(std::stoi(text.substr(text.find(loop) + 4)) - best);
      };
      const bool is_auto = text.find(", p,") == std::string::npos;
      const double seconds = is_auto ? 1 : 0.5 + (0.04 * (off(", p,", 7) + off(", q,", 3) + off(", r,", 9)));
      trials_of_heat.push_back({.seconds = seconds, .auto_seconds = 1});
    }
    return std::vector{to_line(trials_of_heat)};
  };
  return tune(
      parse_module(kText),
      {.schedule = "wide", .shapes = {{{"N", 1000}}}, .strategy = strategy, .budget = {0, trials}, .seed = seed},
      target_named("host", 1), "", hooks);
}

TEST(Tuner, RankedSearchLearnsWhatRandomSearchMustStumbleOn) {
  double ranked = 0;
  double random = 0;
  for (const uint64_t seed : {1, 2, 3}) {
    const TunedShape shape = tune_in_a_bowl(Strategy::Ranked, 30, seed).shapes[0];
    EXPECT_GT(shape.ranker_correlation, 0.3);
    ranked += shape.winner.seconds;
    random += tune_in_a_bowl(Strategy::Random, 30, seed).shapes[0].winner.seconds;
  }
  EXPECT_LT(ranked, random);
}

TEST(Tuner, ASeedRepeatsItsDrawsAndNoneIsTriedTwice) {
  const auto drawn = [](uint64_t seed) {
    std::vector<std::string> schedules;
    const Tuning tuning = tune_in_a_bowl(Strategy::Random, 60, seed);
    for (const Trial& trial : tuning.shapes[0].trials) schedules.push_back(trial.schedule);
    return schedules;
  };
  const std::vector<std::string> first = drawn(1);
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 60);
  EXPECT_EQ(drawn(1), first);
  EXPECT_NE(drawn(2), first);
}

TEST(Tuner, AutoWinsIfNothingBeatsIt) {
  const TunedShape shape = tune_in_a_bowl(Strategy::Heuristic, 10, 1).shapes[0];
  EXPECT_EQ(shape.trials.size(), 1);
  EXPECT_TRUE(shape.auto_won);
  EXPECT_EQ(shape.winner.speedup(), 1);
}

TEST(Tuner, AWorkerOnAnotherMachineRefuses) {
  Worker worker(to_line(plait::Setup{.source = kText, .kernel = "k", .target = "host", .machine = "elsewhere"}));
  EXPECT_THAT([&] { worker.run(to_line(Heat{{""}})); }, fails_with(ErrorKind::Target, "for elsewhere"));
}

TEST(Ranker, LearnsFromOtherWorkloadsBeforeItsFirstTrial) {
  const auto trial_with = [](float feature, double seconds) {
    Trial trial{.features = std::vector<float>(128), .seconds = seconds, .auto_seconds = 1};
    trial.features[9] = feature;
    return trial;
  };
  std::vector<Record> others;
  for (int i = 0; i < 100; ++i) others.push_back({.trial = trial_with(static_cast<float>(i) / 50, i < 50 ? 0.8 : 1.6)});
  const Trial fits = trial_with(0.5, 0);
  const Trial spills = trial_with(1.5, 0);
  const std::vector<float> predicted = Ranker(others).predict({&fits, &spills});
  EXPECT_NEAR(predicted[0], std::log(0.8), 0.05);
  EXPECT_NEAR(predicted[1], std::log(1.6), 0.05);
  EXPECT_NEAR(rank_correlation({1, 2, 2, 9}, {4, 3, 3, 0}), -1, 1e-9);
}

}  // namespace
}  // namespace plait
