// What loops touch, and what a cache must fetch for them.
#pragma once

#include <functional>
#include <span>

#include "model/survey.h"
#include "target/target.h"

namespace plait {

using Stores = std::span<const SurveyedStore>;

// `stores` share `depth` loops. A child is the stores of one loop inside those, or a store that is in no more loops.
void for_each_child(Stores stores, size_t depth, const std::function<void(Stores)>& action);

class Traffic {
 public:
  Traffic(const Survey& survey, const Target& target)
      : survey_(survey), line_(static_cast<double>(target.cache_line_bytes)) {}

  // What `stores`, which share `depth` loops, touch in one iteration of those.
  [[nodiscard]] double footprint(Stores stores, size_t depth) const;
  // What a cache that starts empty fetches meanwhile. The threads of a parallel loop have this many `caches` together.
  [[nodiscard]] double fetched(Stores stores, size_t depth, double capacity, double caches = 1) const;

 private:
  const Survey& survey_;
  double line_;
};

}  // namespace plait
