// A tiling as directives, and in words.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "autoschedule/draft.h"

namespace plait {
namespace {

// Lanes that the target cannot mask end with a vector that overlaps the one before.
bool should_overlap(const Draft& draft, const Sketch& sketch, const Tiling& tiling) {
  const LoopSketch& loop = sketch.loops[*tiling.lanes];
  const int64_t width = tiling.factors[*tiling.lanes];
  const bool is_narrow = bytes_of(sketch.value.scalar()) < std::max<int64_t>(draft.target.masked_bytes, 4) ||
                         width > draft.target.vector_bytes / 2;
  std::set<size_t> own(tiling.order.begin(), tiling.order.end());
  own.insert(tiling.tile.begin(), tiling.tile.end());
  return is_narrow && own.size() == sketch.loops.size() && sketch.statement->outer == 0 && !sketch.is_let &&
         !sketch.updates && sketch.siblings.empty() && draft.caution == 0 && tiling.threads != tiling.lanes &&
         (!loop.is_constant || std::fmod(loop.trips, width) != 0);
}

// Returns the names of the tile's loops.
std::vector<std::string> write_tile(Draft& draft, const Sketch& sketch, const Tiling& tiling) {
  std::vector<std::string> names;
  for (const size_t i : tiling.tile) {
    const std::string& name = sketch.loops[i].name;
    const int64_t factor = tiling.factors[i];
    if (i != tiling.lanes) {
      const bool is_whole = std::ranges::count(tiling.order, i) == 0;
      const char* mark = tiling.has_channel_lanes && i == tiling.tile.back() ? "vectorize" : "unroll";
      is_whole ? draft.add(sketch.name, mark, {name}) : draft.add(sketch.name, mark, {name, factor});
      names.push_back(is_whole ? name : name + "_copy");
    } else if (const int64_t one = draft.lanes(sketch); !sketch.loops[i].is_pure && factor > one) {
      // Each vector of steps has partial results of its own.
      draft.add(sketch.name, "vectorize", {name, one});
      draft.add(sketch.name, "unroll", {name, factor / one});
      names.insert(names.end(), {name + "_copy", name + "_lane"});
    } else if (should_overlap(draft, sketch, tiling)) {
      draft.add(sketch.name, "split", {name, name, names.emplace_back(name + "_lane"), factor, "shift_inwards"});
      draft.add(sketch.name, "vectorize", {names.back()});
    } else {
      draft.add(sketch.name, "vectorize", {name, factor});
      names.push_back(name + "_lane");
    }
  }
  return names;
}

}  // namespace

void write_tiling(Draft& draft, const Sketch& sketch, const Tiling& tiling) {
  std::vector<std::string> order;
  if (tiling.part > 0) {
    const std::string& name = sketch.loops[*tiling.threads].name;
    draft.add(sketch.name, "split", {name, order.emplace_back(draft.fresh(name + "o")), name, tiling.part});
  }
  for (const size_t i : tiling.order) order.push_back(sketch.loops[i].name);
  std::ranges::move(write_tile(draft, sketch, tiling), std::back_inserter(order));
  const bool is_in_order = std::ranges::is_sorted(tiling.order) &&
                           (tiling.part == 0 || tiling.threads == tiling.order[0]) &&
                           std::ranges::is_sorted(tiling.tile) &&
                           (tiling.tile.empty() || tiling.order.empty() || tiling.tile[0] >= tiling.order.back());
  if (!is_in_order) draft.reorder(sketch.name, order);
  for (size_t i = 1; i < tiling.fused; ++i) {
    const std::string both = draft.fresh(order[0] + "_" + order[i]);
    draft.add(sketch.name, "fuse", {std::exchange(order[0], both), order[i], both});
  }
  const bool is_new = tiling.part > 0 || tiling.fused > 1;
  if (tiling.threads) draft.add(sketch.name, "parallel", {is_new ? order[0] : sketch.loops[*tiling.threads].name});
}

std::string describe(const Sketch& sketch, const Tiling& tiling) {
  std::vector<std::string> order;
  for (const size_t i : tiling.order) order.push_back(sketch.loops[i].name);
  std::vector<std::string> parts;
  if (!order.empty()) parts.push_back(fmt::format("loops {}", fmt::join(order, " ")));
  for (const size_t i : tiling.tile) {
    const bool has_lanes = i == tiling.lanes || (tiling.has_channel_lanes && i == tiling.tile.back());
    parts.push_back(
        fmt::format("{} {} of {}", tiling.factors[i], has_lanes ? "lanes" : "copies", sketch.loops[i].name));
  }
  if (tiling.threads) parts.push_back("threads on " + sketch.loops[*tiling.threads].name);
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace plait
