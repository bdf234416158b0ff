// The ways to run one statement's loops: their order, the lanes, and what is unrolled around those.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/cost.h"

namespace plait {

class Draft;
struct Sketch;

// Loops go by their position in the statement.
struct Tiling {
  std::vector<size_t> order;     // what remains of the loops, outermost first
  std::vector<size_t> tile;      // the copies and then the lanes, inside all of those
  std::vector<int64_t> factors;  // for each loop, its copies or lanes
  std::optional<size_t> lanes;
  bool has_channel_lanes = false;  // the last of `tile` shares the lanes
  // The threads take this many iterations at a time, or those of this many outer loops together.
  std::optional<size_t> threads;
  int64_t part = 0;
  size_t fused = 1;
  Cost cost;

  // What decides whether it is legal: its lanes, its order, and which loops of the text have copies.
  using Kind = std::tuple<std::optional<size_t>, std::vector<size_t>, std::vector<size_t>>;
  [[nodiscard]] Kind kind(const Sketch& sketch) const;
};

// tilings.cpp: the cheapest ways to run the loops `inner`, in order. The others stay outside.
const std::vector<Tiling>& best_tilings(Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner);
// tiling_threads.cpp: `tiling` on one thread and then on several, in the order of their costs.
std::vector<Tiling> with_threads(const Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner,
                                 const Tiling& tiling);

// tiling_directives.cpp
void write_tiling(Draft& draft, const Sketch& sketch, const Tiling& tiling);
std::string describe(const Sketch& sketch, const Tiling& tiling);

}  // namespace plait
