#include "tune/measure.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <ctime>

#include "compile/calls.h"
#include "ir/interpreter.h"
#include "lang/schedule_text.h"
#include "model/model.h"
#include "report/resources.h"
#include "runtime/threads.h"
#include "schedule/build_nest.h"
#include "tune/records.h"
#include "tune/schedule_source.h"

namespace plait {
namespace {

// Points of all stages, up to which the interpreter, and then naive, are quick enough to give the trusted result.
constexpr double kMostInterpretedPoints = 3e5;
constexpr double kMostNaivePoints = 2e9;
constexpr double kShortestSample = 5e-4;
constexpr double kShortestTimeout = 1;
// A candidate that takes this many times as long as auto is not timed further.
constexpr double kSlow = 1.3;
constexpr double kCloseToBest = 0.96;

struct Effort {
  size_t fewest_rounds;
  size_t most_rounds;
  double seconds;
};
constexpr Effort kUsualEffort = {1, 5, 0.04};
constexpr Effort kEffortNearBest = {3, 15, 0.12};
constexpr size_t kFewestFinalRounds = 3;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void restore(const Arguments& copy, const Arguments& original, const std::function<bool(const std::string&)>& wanted) {
  for (const auto& [name, array] : copy.arrays) {
    if (wanted(name)) std::copy_n(original.arrays.at(name).data(), array.bytes(), array.data());
  }
}

// A thread that has slept often wakes on its caller's core, which halves a sample's speed.
void give_each_thread_a_core(int64_t threads) {
  struct Cores {
    cpu_set_t allowed{};
    std::atomic<int> taken = 0;
  } cores;
  if (::sched_getaffinity(0, sizeof(cpu_set_t), &cores.allowed) != 0 || CPU_COUNT(&cores.allowed) != threads) return;
  const auto take_one = [](void* data) {
    auto& shared = *static_cast<Cores*>(data);
    int skipped = shared.taken++;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (!CPU_ISSET(core, &shared.allowed) || skipped-- != 0) continue;
      cpu_set_t one{};
      CPU_SET(core, &one);
      ::sched_setaffinity(0, sizeof(one), &one);
    }
  };
  run_on_team(take_one, &cores);
}

// One thread's own clock leaves out the time that other programs take from it.
double clock_for(const Target& target) {
  timespec now{};
  ::clock_gettime(target.family == Family::Cpu && target.threads == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC,
                  &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) * 1e-9);
}

// An emulator's own speed says nothing, so its count stands for the time.
std::optional<double> emulated_seconds(const Executable& executable, const Target& target) {
  const Figures counts = executable.emulated_counts();
  for (const char* clock : {"cycles", "instructions"}) {
    const auto count = std::ranges::find(counts, clock, &Figures::value_type::first);
    if (count != counts.end()) return static_cast<double>(count->second) / (target.gigahertz * 1e9);
  }
  return std::nullopt;
}

}  // namespace

struct Track::Runner {
  Trial* trial = nullptr;
  std::shared_ptr<Executable> executable;
  std::vector<double> ratios;  // to auto's time in the same round
};

Track::Track(Setup setup, PhaseListener listener, CandidateLoader loader)
    : setup_(std::move(setup)),
      listener_(std::move(listener)),
      loader_(std::move(loader)),
      target_(target_named(setup_.target, static_cast<int>(setup_.threads))),
      module_(parse_module(setup_.source)) {
  target_.registers = setup_.registers;
  PassTimes times;
  algorithm_ = checked_algorithm(module_, setup_.kernel, setup_.constants, setup_.bindings, times);
  if (const Key own = key_of(algorithm_, target_); own.target != setup_.machine || own.compiler != setup_.compiler)
    throw Error(ErrorKind::Target, fmt::format("this worker has {} for {}, not {} for {}", own.compiler, own.target,
                                               setup_.compiler, setup_.machine));
  if (target_.family == Family::Cpu) {
    set_thread_count(static_cast<int>(target_.threads));
    give_each_thread_a_core(target_.threads);
  }
  const Stopwatch compiling;
  baseline_ = make_executable(prove(setup_.baseline), target_, {}, times);
  compile_seconds_ = compiling.seconds();

  original_ = complete_arguments(algorithm_, setup_.inputs, setup_.sizes);
  timed_ = original_.clone();
  guarded_.scalars = original_.scalars;
  for (const auto& [name, array] : original_.arrays)
    guarded_.arrays.emplace(name, Array::guarded(array.scalar(), array.shape()));
  try {
    wanted_ = trusted_result();
  } catch (Error& error) {
    if (error.kind == ErrorKind::Input) error.hint = "inputs that are not given are random; give valid ones";
    throw;
  }
  call_seconds_ = INFINITY;
  for (int i = 0; i < 3 && (i == 0 || call_seconds_ < kUsualEffort.seconds); ++i) {
    const Stopwatch running;
    sample(*baseline_, 1);
    call_seconds_ = std::min(call_seconds_, running.seconds());
  }
}

ProvedNests Track::prove(const std::string& schedule) const {
  PassTimes times;
  const BoundSchedule bound = bind_schedule(with_schedules(module_, schedule), algorithm_, kTuned, {}, target_.facts());
  return prove_schedule(algorithm_, bound.variants, times, false);
}

Arguments Track::trusted_result() const {
  PassTimes times;
  const Target host = target_named("host", 1);
  const Algorithm sized = checked_algorithm(module_, setup_.kernel, setup_.sizes, setup_.bindings, times);
  double points = 0;
  for (const Model::Stage& stage : model_of(build_nest(sized, {}), host).stages) points += stage.points;
  Arguments result = original_.clone();
  if (points <= kMostInterpretedPoints) {
    interpret(algorithm_, result);
  } else if (points <= kMostNaivePoints) {
    const auto naive = make_executable(prove_schedule(algorithm_, {Variant()}, times), host, {}, times);
    PackedArguments(algorithm_.signature, result).call(*naive);
  } else {
    PackedArguments(algorithm_.signature, result).call(*baseline_);
  }
  return result;
}

std::shared_ptr<Executable> Track::compile(const std::string& schedule, Trial& trial) const {
  listener_(Activity::Compiling, std::max(4.0, 10 * compile_seconds_) * (setup_.limits.empty() ? 1 : 2));
  const bool is_baseline = schedule == setup_.baseline;
  if (is_baseline && setup_.limits.empty()) return baseline_;
  PassTimes times;
  std::shared_ptr<Executable> executable = baseline_;
  trial.outcome = Outcome::Refused;
  try {
    const ProvedNests nests = prove(schedule);
    trial.outcome = Outcome::Pruned;
    if (!setup_.limits.empty()) {
      const Figures figures = resources_of(nests, target_, times);
      trial.figures = {figures.begin(), figures.end()};
    }
    if (!is_baseline)
      executable = loader_ ? loader_(schedule, nests, target_) : make_executable(nests, target_, {}, times);
  } catch (const Error& error) {
    if (error.kind == ErrorKind::Internal || error.kind == ErrorKind::Io) trial.outcome = Outcome::Failed;
    trial.detail = error.message;
    return nullptr;
  }
  trial.detail = setup_.limits.breach(trial.figures);
  if (!trial.detail.empty()) return nullptr;
  trial.outcome = Outcome::Measured;
  return executable;
}

void Track::check(const Executable& executable, Trial& trial) {
  listener_(Activity::Running, std::max(kShortestTimeout, 30 * call_seconds_));
  restore(guarded_, original_, [](const std::string&) { return true; });
  try {
    PackedArguments(algorithm_.signature, guarded_).call(executable);
  } catch (const Error& error) {
    trial.outcome = error.kind == ErrorKind::Limit ? Outcome::Pruned : Outcome::Wrong;
    trial.detail = error.message;
    return;
  }
  for (const auto& [name, array] : guarded_.arrays) {
    if (algorithm_.buffers.at(name).is_mutable() ||
        std::memcmp(array.data(), original_.arrays.at(name).data(), array.bytes()) == 0)
      continue;
    trial.outcome = Outcome::Wrong;
    trial.detail = fmt::format("the input {} was changed", name);
    return;
  }
  const std::string difference = describe_difference(algorithm_, guarded_, wanted_);
  if (difference.empty()) return;
  // A kernel can magnify the rounding that relaxed numerics allow. Such a candidate cannot win, but shows no bug.
  trial.outcome = algorithm_.exact ? Outcome::Wrong : Outcome::Pruned;
  trial.detail = (algorithm_.exact ? "" : "relaxed numerics move the result too far to check: ") + difference;
}

// Seconds for one call.
double Track::sample(const Executable& executable, int64_t calls) {
  restore(timed_, original_,
          [&](const std::string& name) { return algorithm_.buffers.at(name).kind == BufferKind::InOut; });
  const PackedArguments packed(algorithm_.signature, timed_);
  const double start = clock_for(target_);
  for (int64_t i = 0; i < calls; ++i) packed.call(executable);
  const double seconds = (clock_for(target_) - start) / static_cast<double>(calls);
  return std::max(emulated_seconds(executable, target_).value_or(executable.device_seconds().value_or(seconds)), 1e-12);
}

void Track::time_in_turns(std::vector<Runner>& runners, const Heat& heat) {
  const bool is_exact = emulated_seconds(*baseline_, target_).has_value();
  const auto is_slow = [](const Runner& runner) { return std::ranges::min(runner.ratios) > kSlow; };
  std::vector<double> auto_samples;
  const auto code = [&](size_t i) -> const Executable& {
    return i < runners.size() ? *runners[i].executable : *baseline_;
  };
  // Each has a batch of its own length, since one candidate may be a thousand times slower than another.
  std::vector<int64_t> calls(runners.size() + 1, 1);
  for (size_t i = 0; i < calls.size() && call_seconds_ < kShortestSample && !is_exact; ++i) {
    for (int pass = 0; pass < 2; ++pass) {
      listener_(Activity::Running, kShortestTimeout);
      calls[i] = static_cast<int64_t>(std::ceil(kShortestSample / std::max(sample(code(i), calls[i]), 1e-8)));
    }
  }
  // This wakes its threads, and brings the arguments into the cache.
  if (call_seconds_ < kUsualEffort.seconds && !is_exact) sample(*baseline_, 1);
  for (const Stopwatch watch;;) {
    listener_(Activity::Running,
              std::max(kShortestTimeout, 30 * call_seconds_) * static_cast<double>(runners.size() + 1));
    const size_t round = auto_samples.size();
    std::vector<double> seconds(runners.size() + 1);
    for (size_t turn = 0; turn < seconds.size(); ++turn) {
      const size_t i = (turn + round) % seconds.size();
      seconds[i] = sample(code(i), calls[i]);
    }
    auto_samples.push_back(seconds.back());
    for (size_t i = 0; i < runners.size(); ++i) runners[i].ratios.push_back(seconds[i] / seconds.back());
    const bool is_near_best = heat.best_speedup * kCloseToBest * median(runners[0].ratios) < 1;
    const Effort effort = heat.seconds > 0 ? Effort{kFewestFinalRounds, SIZE_MAX, heat.seconds}
                          : is_near_best   ? kEffortNearBest
                                           : kUsualEffort;
    if (is_exact || round + 1 >= effort.most_rounds) break;
    if (round + 1 >= effort.fewest_rounds && watch.seconds() > effort.seconds) break;
    if (heat.seconds == 0 && round > 0 && is_slow(runners[0])) break;
  }
  for (const Runner& runner : runners) {
    runner.trial->auto_seconds = median(auto_samples);
    runner.trial->seconds = runner.trial->auto_seconds * (runner.executable == baseline_ ? 1 : median(runner.ratios));
    if (is_slow(runner) && runner.executable != baseline_) runner.trial->outcome = Outcome::Slow;
  }
}

std::vector<Trial> Track::run(const Heat& heat) {
  std::vector<Trial> trials(heat.schedules.size());
  std::vector<Runner> runners;
  for (size_t i = 0; i < trials.size(); ++i) {
    Trial& trial = trials[i];
    std::shared_ptr<Executable> executable = compile(heat.schedules[i], trial);
    if (!executable) continue;
    check(*executable, trial);
    if (trial.outcome == Outcome::Measured) runners.push_back({&trial, std::move(executable)});
  }
  if (!runners.empty()) time_in_turns(runners, heat);
  return trials;
}

}  // namespace plait
