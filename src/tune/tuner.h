// Finds the fastest schedule that it can within a budget. docs/tuning.md describes it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lang/elaborate.h"
#include "runtime/arguments.h"
#include "support/json.h"
#include "target/target.h"
#include "tune/trial.h"

namespace plait {

enum class Strategy : uint8_t { Heuristic, Grid, Random, Ranked };

// One of the two.
struct Budget {
  double seconds = 60;
  int64_t trials = 0;
};

struct TuneRequest {
  std::string kernel;
  std::string schedule = "auto";  // whose params to search; auto's knobs are its params
  Bindings bindings;
  std::vector<SizeValues> shapes;
  bool dynamic = false;  // the sizes are those of the calls, but not known to the compiler
  Arguments inputs;
  std::vector<std::string> notes;  // from reading those
  Strategy strategy = Strategy::Ranked;
  Budget budget;
  uint64_t seed = 1;
  Limits limits;

  // Sets "budget", "strategy" or "seed", or adds an "at_most" or "at_least". Returns false for any other option, and
  // throws an input error for a bad value.
  bool set(const std::string& option, const std::string& value);
};

struct TuneHooks {
  // Is told the part of the budget that is spent, the trials so far and the best speedup. Returning false ends the
  // search.
  std::function<bool(double spent, int64_t trials, double speedup)> progress;
  // For what must not wait until the end.
  std::function<void(const std::string& text)> alarm;
  // Stands in for the local worker: gives each heat to a Worker that was made from `setup`.
  std::function<std::vector<std::string>(const std::string& setup, const std::vector<std::string>& heats)> measure;
  size_t batch = 1;  // how many heats `measure` can take at once
};

struct TunedShape {
  SizeValues sizes;
  Trial winner;
  bool auto_won = false;
  std::vector<Trial> finalists;  // the fastest first
  std::vector<Trial> trials;     // this run's, in order
  int64_t resumed = 0;
  bool is_exhausted = false;
  double seconds = 0;
  double roofline_seconds = 0;
  // With the measured times, of what each predicted beforehand. NaN where there is too little to tell.
  double model_correlation = 0;
  double ranker_correlation = 0;
};

struct Tuning {
  std::string kernel;
  std::string space;
  std::string schedule;  // text that defines kTuned
  std::vector<TunedShape> shapes;
  std::vector<std::string> notes;
  std::vector<std::string> alarms;  // candidates that were wrong or crashed, which are bugs in Plait
  bool was_stopped = false;
  bool is_stored = false;
};

// `records_path` may be empty, and then nothing is kept.
Tuning tune(const Module& module, const TuneRequest& request, const Target& target, const std::string& records_path,
            const TuneHooks& hooks = {});

std::string summary_text(const Tuning& tuning);
Json::Object summary_fields(const Tuning& tuning);

}  // namespace plait
