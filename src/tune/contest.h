// The tuning of one shape: heats, and then a final.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/records.h"
#include "tune/search.h"
#include "tune/tuner.h"
#include "tune/worker.h"

namespace plait {

// What the shapes of one tuning share.
struct Venue {
  const Module& module;
  const TuneRequest& request;
  const Target& target;
  const TuneHooks& hooks;
  Tuning& tuning;
  std::string records_path;
  std::optional<Records> records;
  Stopwatch watch;
  int64_t trials = 0;
  bool is_interrupted = false;

  // After Ctrl-C: nothing more is measured, and what has been is kept.
  void stop_at_once();
  // If the records fail, the tuning goes on without them, and says so.
  void with_records(const std::function<void(Records&)>& action);
};

class Contest {
 public:
  Contest(Venue& venue, const SizeValues& sizes);

  // `until` counts from the start of the whole tuning.
  TunedShape run(const Budget& until);

 private:
  struct Final {
    size_t places = 0;
    double timing_seconds = 0;
    double all_seconds = 0;
  };

  [[nodiscard]] Workload workload();
  // The final that suits a tuning of this length.
  [[nodiscard]] Final final_for(double seconds) const;
  void resume();
  [[nodiscard]] bool goes_on(const Budget& until);
  void search(const Budget& until);
  // Runs each in a heat of its own, and keeps the results.
  void try_each(std::vector<Search::Pick> picks);
  std::vector<std::vector<Trial>> measure(const std::vector<Heat>& heats);
  void keep(const Trial& trial);
  void raise_alarm(const Trial& trial);
  [[nodiscard]] std::vector<Trial> ranking(size_t most) const;
  // The best, auto and the stored winner, timed in turns; the fastest first.
  std::vector<Trial> time_again(const Final& plan);
  void name_winner();

  Venue& venue_;
  const TuneRequest& request_;
  Stopwatch watch_;
  TunedShape result_;
  SizeValues constants_;
  PassTimes times_;
  Algorithm compiled_;
  Algorithm sized_;
  Workload workload_;
  Key key_;
  Key winner_key_;
  Setup setup_;
  std::string setup_line_;
  std::optional<Worker> worker_;
  Space space_;
  std::optional<Search> search_;
  std::map<std::string, Trial> trials_;  // by schedule
  std::vector<Trial> challengers_;       // earlier winners, and the best that other compilers found
  int64_t heats_ = 0;
  double heat_seconds_ = 0;
  std::vector<double> measured_;
  std::vector<double> modelled_;
  std::vector<double> ranked_;
};

}  // namespace plait
