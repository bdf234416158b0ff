// Strategies: which point of a space to try next.
#pragma once

#include <functional>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tune/ranker.h"
#include "tune/space.h"
#include "tune/tuner.h"

namespace plait {

class Search {
 public:
  struct Pick {
    Trial trial;  // its outcome is other than Measured if it cannot be built
    std::optional<float> predicted;
  };

  // Only a ranked search reads `others`.
  Search(Space& space, Strategy strategy, uint64_t seed, const std::vector<Record>& others);

  // Never one that it has given or been told of before. Nothing once the space, or the time, is used up.
  std::optional<Pick> next(const std::function<bool()>& is_out_of_time);
  void learn(const Trial& trial);

 private:
  std::optional<Candidate> take(const Choices& choices);
  std::optional<Choices> next_in_grid();
  Choices draw();
  Choices neighbour();
  void turn_a_knob(const Candidate& from, Choices& choices);
  Choices good_choices();
  size_t below(size_t count) { return random_() % count; }
  Pick best_in_pool();

  Space& space_;
  Strategy strategy_;
  std::mt19937_64 random_;
  std::optional<Ranker> ranker_;
  std::set<std::string> known_;  // schedules and effects
  std::multimap<double, Choices, std::greater<>> by_speedup_;
  std::set<std::pair<std::string, int64_t>> tried_values_;
  std::optional<Choices> grid_ = Choices();
  bool has_started_ = false;
  std::vector<Trial> pool_;
};

}  // namespace plait
