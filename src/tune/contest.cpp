#include "tune/contest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "autoschedule/auto.h"
#include "backend/llvm/identity.h"
#include "compile/home.h"
#include "support/files.h"
#include "tune/schedule_source.h"
#include "tune/wire.h"

namespace plait {
namespace {

constexpr size_t kMostFinalists = 6;
constexpr size_t kTrialsBetweenReviews = 64;
constexpr size_t kReviewed = 5;
constexpr double kReviewSeconds = 0.3;
constexpr size_t kMostFromOtherCompilers = 4;
constexpr size_t kMostForRanker = 2000;
// Of the time, about this share goes to timing the finalists, and at most as much to compiling and checking them again.
constexpr double kShareOfFinal = 0.08;
constexpr double kShortestFinal = 0.05;
constexpr double kLongestFinal = 5;
constexpr double kAlwaysAffordable = 1;
// A gain smaller than this may be noise, and auto keeps its place.
constexpr double kLeastGain = 1.01;

Trial with_results(Trial trial, const Trial& results) {
  trial.outcome = results.outcome;
  trial.detail = results.detail;
  trial.seconds = results.seconds;
  trial.auto_seconds = results.auto_seconds;
  trial.figures = results.figures;
  return trial;
}

void sort_by_speedup(std::vector<Trial>& trials) { std::ranges::stable_sort(trials, std::greater(), &Trial::speedup); }

}  // namespace

void Venue::with_records(const std::function<void(Records&)>& action) {
  if (records_path.empty()) return;
  try {
    if (!records) records.emplace(records_path);
    action(*records);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Io) throw;
    tuning.notes.push_back(error.message + "; from then on nothing was stored");
    records_path.clear();
  }
}

void Venue::stop_at_once() {
  forget_interrupt();
  is_interrupted = tuning.was_stopped = true;
}

Contest::Contest(Venue& venue, const SizeValues& sizes)
    : venue_(venue),
      request_(venue.request),
      result_{.sizes = sizes},
      constants_(request_.dynamic ? SizeValues() : sizes),
      compiled_(checked_algorithm(venue.module, request_.kernel, constants_, request_.bindings, times_)),
      sized_(request_.dynamic ? checked_algorithm(venue.module, request_.kernel, sizes, request_.bindings, times_)
                              : compiled_),
      workload_(workload()),
      space_(workload_, request_.schedule) {
  const Target& target = venue.target;
  const Algorithm declared =
      elaborate(venue.module, venue.module.kernel(request_.kernel), constants_, request_.bindings);
  key_ = key_of(declared, target, sizes);
  winner_key_ = key_of(declared, target);
  setup_ = {.source = flattened(venue.module),
            .kernel = compiled_.signature.name,
            .constants = constants_,
            .sizes = sizes,
            .bindings = request_.bindings,
            .inputs = request_.inputs,
            .target = target.name,
            .threads = target.threads,
            .registers = target.registers,
            .machine = key_.target,
            .compiler = key_.compiler,
            .baseline = schedule_text(workload_.automatic, kTuned, compiled_),
            .limits = request_.limits};
  setup_line_ = to_line(setup_);
}

Workload Contest::workload() {
  return {venue_.module, request_.bindings,
          venue_.target, compiled_,
          sized_,        schedule_automatically(compiled_, venue_.target, times_).variants};
}

TunedShape Contest::run(const Budget& until) {
  Candidate usual = space_.at({});
  space_.describe(usual);
  const Trial automatic = usual.trial.schedule == setup_.baseline ? usual.trial : Trial{.schedule = setup_.baseline};
  const Trial baseline = with_results(automatic, measure({{{setup_.baseline}}})[0][0]);
  resume();
  keep(baseline);
  try {
    search(until);
    result_.finalists = time_again(final_for(watch_.seconds()));
  } catch (const Interrupted&) {
    venue_.stop_at_once();
    result_.finalists = ranking(kMostFinalists);
  }
  name_winner();
  result_.seconds = watch_.seconds();
  result_.roofline_seconds = space_.roofline_seconds();
  result_.model_correlation = rank_correlation(modelled_, measured_);
  result_.ranker_correlation = ranked_.size() == measured_.size() ? rank_correlation(ranked_, measured_) : NAN;
  return result_;
}

Contest::Final Contest::final_for(double seconds) const {
  const double share = seconds * kShareOfFinal;
  const double each = heats_ > 1 ? heat_seconds_ / static_cast<double>(heats_ - 1) : 0;
  const double places = std::clamp(std::max(share, kAlwaysAffordable) / each, 2.0, double{kMostFinalists});
  const double timing = std::clamp(share, kShortestFinal, kLongestFinal);
  return {static_cast<size_t>(places), timing, timing + (places * each)};
}

void Contest::resume() {
  std::vector<Record> own;
  std::vector<Record> winners;
  std::vector<Record> others;
  venue_.with_records([&](const Records& records) {
    own = records.find(key_);
    winners = records.find(winner_key_, true);
    if (request_.strategy == Strategy::Ranked) others = records.others(key_, kMostForRanker);
  });
  search_.emplace(space_, request_.strategy, request_.seed, others);
  const Limits& limits = request_.limits;
  for (const auto& [key, is_winner, trial] : own) {
    if (is_winner || trial.schedule == setup_.baseline) continue;
    if (key.compiler != key_.compiler) {
      if (trial.space == space_.name() && trial.speedup() > 1) challengers_.push_back(trial);
      continue;
    }
    // What other limits pruned, or let through without its figures, is tried again.
    const bool keeps_limits = limits.empty() || (!trial.figures.empty() && limits.breach(trial.figures).empty());
    const bool breaks_limits = !trial.figures.empty() && !keeps_limits;
    if (trial.is_timed() ? !keeps_limits && !breaks_limits : trial.outcome == Outcome::Pruned && !breaks_limits)
      continue;
    Trial& kept = trials_[trial.schedule] = trial;
    if (breaks_limits) kept.outcome = Outcome::Pruned;
    search_->learn(kept);
    ++result_.resumed;
  }
  sort_by_speedup(challengers_);
  challengers_.resize(std::min(challengers_.size(), kMostFromOtherCompilers));
  for (const Record& winner : winners) challengers_.insert(challengers_.begin(), winner.trial);
}

bool Contest::goes_on(const Budget& until) {
  const Budget& whole = request_.budget;
  const double seconds = venue_.watch.seconds();
  const double spent = whole.trials > 0 ? static_cast<double>(venue_.trials) / static_cast<double>(whole.trials)
                                        : seconds / whole.seconds;
  double best = 0;
  for (const auto& [schedule, trial] : trials_) best = std::max(best, trial.speedup());
  bool& was_stopped = venue_.tuning.was_stopped;
  if (!was_stopped && venue_.hooks.progress) was_stopped = !venue_.hooks.progress(spent, venue_.trials, best);
  check_interrupt();
  if (was_stopped || whole.trials > 0) return !was_stopped && venue_.trials < until.trials;
  return seconds + final_for(until.seconds - seconds + watch_.seconds()).all_seconds < until.seconds;
}

void Contest::search(const Budget& until) {
  for (Trial challenger : challengers_) {
    if (trials_.contains(challenger.schedule)) continue;
    // Its choices and features may mean something else to this compiler.
    challenger = {.schedule = challenger.schedule};
    keep(with_results(challenger, measure({{{challenger.schedule}}})[0][0]));
  }
  const auto is_out_of_time = [&] { return !goes_on(until); };
  size_t next_review = kTrialsBetweenReviews;
  while (!result_.is_exhausted && goes_on(until)) {
    std::vector<Search::Pick> picks;
    const int64_t left = request_.budget.trials > 0 ? until.trials - venue_.trials : INT64_MAX;
    while (picks.size() < venue_.hooks.batch && std::ssize(picks) < left) {
      std::optional<Search::Pick> pick = search_->next(is_out_of_time);
      if (!pick) {
        result_.is_exhausted = goes_on(until);
        break;
      }
      if (pick->trial.outcome == Outcome::Measured) {
        picks.push_back(std::move(*pick));
      } else {
        result_.trials.push_back(pick->trial);
        keep(pick->trial);
      }
    }
    if (!picks.empty()) try_each(std::move(picks));
    // One lucky timing should neither lead the search astray nor take a finalist's place.
    if (result_.trials.size() >= next_review && goes_on(until)) {
      time_again({kReviewed, kReviewSeconds});
      next_review += std::max(kTrialsBetweenReviews, next_review / 3);
    }
  }
}

void Contest::try_each(std::vector<Search::Pick> picks) {
  const std::vector<Trial> best = ranking(1);
  std::vector<Heat> heats;
  for (const Search::Pick& pick : picks) heats.push_back({{pick.trial.schedule}, best.empty() ? 0 : best[0].speedup()});
  const std::vector<std::vector<Trial>> results = measure(heats);
  for (size_t i = 0; i < picks.size(); ++i) {
    const Trial& trial = result_.trials.emplace_back(with_results(std::move(picks[i].trial), results[i][0]));
    ++venue_.trials;
    keep(trial);
    if (!trial.is_timed() || trial.choices.empty()) continue;
    measured_.push_back(1 / trial.speedup());
    modelled_.push_back(trial.features[0]);
    if (picks[i].predicted) ranked_.push_back(*picks[i].predicted);
  }
}

std::vector<std::vector<Trial>> Contest::measure(const std::vector<Heat>& heats) {
  const Stopwatch watch;
  std::vector<std::string> lines;
  for (const Heat& heat : heats) lines.push_back(to_line(heat));
  if (venue_.hooks.measure) {
    lines = venue_.hooks.measure(setup_line_, lines);
  } else {
    if (!worker_) worker_.emplace(setup_line_);
    for (std::string& line : lines) line = worker_->run(line);
  }
  // The first also starts the worker.
  if (heats[0].seconds == 0 && heats_++ > 0) heat_seconds_ += watch.seconds();
  std::vector<std::vector<Trial>> results;
  for (const std::string& line : lines) results.push_back(trials_from(line));
  const auto answers = [](const Heat& heat, const auto& trials) { return heat.schedules.size() == trials.size(); };
  if (!std::ranges::equal(heats, results, answers))
    throw Error(ErrorKind::Input, "the workers did not give one answer for each request");
  return results;
}

void Contest::keep(const Trial& trial) {
  trials_[trial.schedule] = trial;
  search_->learn(trial);
  venue_.with_records([&](Records& records) { records.add({key_, false, trial}); });
  if (trial.outcome == Outcome::Wrong || trial.outcome == Outcome::Crashed) raise_alarm(trial);
}

void Contest::raise_alarm(const Trial& trial) {
  std::string command = fmt::format("plait run FILE --kernel {} --schedule {} --target {} --threads {} --check",
                                    setup_.kernel, kTuned, setup_.target, setup_.threads);
  for (const auto& [name, size] : result_.sizes) command += fmt::format(" --size {}={}", name, size);
  // A candidate's directives have already used the params.
  const Module unscheduled = with_schedules(venue_.module, "");
  for (const auto& [name, value] : request_.bindings) {
    if (is_bindable(unscheduled, name)) command += fmt::format(" --set {}={}", name, value);
  }
  if (request_.dynamic) command += " --dynamic";
  const std::string text = fmt::format("# {}, for {}: {}\n# {}\n{}\n{}", key_.compiler, key_.target, trial.detail,
                                       command, setup_.source, trial.schedule);
  std::string saved = "Its reproducer could not be saved, and follows.\n" + text;
  const std::string folder =
      venue_.records_path.empty() ? "." : std::filesystem::path(venue_.records_path).parent_path().string();
  const std::string path =
      std::filesystem::path(folder) / fmt::format("{}-{:.12}.plait", to_string(trial.outcome), blake3_hex(text));
  try {
    write_file(path, {text});
    saved = "Please report it with " + path;
  } catch (const Error& error) {
    saved = error.message + ". " + saved;
  }
  const std::string alarm =
      fmt::format("BUG IN PLAIT: a schedule that was proved {}: {}. It cannot win. {}",
                  trial.outcome == Outcome::Wrong ? "gave a WRONG result" : "CRASHED", trial.detail, saved);
  venue_.tuning.alarms.push_back(alarm);
  if (venue_.hooks.alarm) venue_.hooks.alarm(alarm);
}

// The timed trials that may win, the fastest first.
std::vector<Trial> Contest::ranking(size_t most) const {
  std::vector<const Trial*> timed;
  for (const auto& [schedule, trial] : trials_) {
    const bool is_entered = trial.space == space_.name() || schedule == setup_.baseline ||
                            std::ranges::count(challengers_, schedule, &Trial::schedule) > 0;
    if (trial.is_timed() && is_entered) timed.push_back(&trial);
  }
  std::ranges::stable_sort(timed, std::greater(), &Trial::speedup);
  std::vector<Trial> best;
  for (size_t i = 0; i < std::min(timed.size(), most); ++i) best.push_back(*timed[i]);
  return best;
}

std::vector<Trial> Contest::time_again(const Final& plan) {
  std::vector<Trial> finalists = ranking(plan.places);
  std::vector<std::string> seeded = {setup_.baseline};
  if (!challengers_.empty()) seeded.push_back(challengers_[0].schedule);
  for (const std::string& schedule : seeded) {
    if (trials_.at(schedule).is_timed() && std::ranges::count(finalists, schedule, &Trial::schedule) == 0)
      finalists.push_back(trials_.at(schedule));
  }
  Heat heat{.seconds = plan.timing_seconds};
  for (const Trial& finalist : finalists) heat.schedules.push_back(finalist.schedule);
  std::vector<Trial> results = measure({heat})[0];
  for (size_t i = 0; i < finalists.size(); ++i) {
    // One that ends the worker takes the others with it, so each is then run alone.
    if (results[i].outcome >= Outcome::Crashed || results[i].outcome == Outcome::Failed)
      results[i] = measure({{{heat.schedules[i]}, 1, heat.seconds / static_cast<double>(finalists.size())}})[0][0];
    keep(finalists[i] = with_results(finalists[i], results[i]));
  }
  std::erase_if(finalists, [](const Trial& trial) { return !trial.is_timed(); });
  sort_by_speedup(finalists);
  return finalists;
}

void Contest::name_winner() {
  const std::vector<Trial>& finalists = result_.finalists;
  if (finalists.empty()) {
    const Trial& baseline = trials_.at(setup_.baseline);
    throw Error(baseline.outcome == Outcome::Pruned ? ErrorKind::Limit : ErrorKind::Internal,
                "no candidate can be used; for auto, " + baseline.detail, {},
                request_.limits.empty() ? "" : "loosen the limits, or give a larger budget");
  }
  const auto automatic = std::ranges::find(finalists, setup_.baseline, &Trial::schedule);
  result_.auto_won = automatic != finalists.end() && finalists[0].speedup() < kLeastGain;
  result_.winner = result_.auto_won ? *automatic : finalists[0];
}

}  // namespace plait
