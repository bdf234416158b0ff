// The loops of a tiling that threads could share out, judged by the cost.
#include <algorithm>
#include <cmath>

#include "autoschedule/estimator.h"

namespace plait {
namespace {

constexpr double kShortestSharedRun = 1024;  // in bytes
constexpr double kCostOfGuessedParts = 1.25;

}  // namespace

std::vector<Tiling> with_threads(const Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner,
                                 const Tiling& tiling) {
  Estimator estimator(draft, sketch, inner);
  std::vector<Tiling> ways = {tiling};
  const auto threads = static_cast<double>(draft.target.threads);
  const auto is_free = [&](size_t i) {
    return !may_meet(sketch, sketch.loops[i]) && (estimator.plain.carried & loop_bit(i)) == 0 &&
           !estimator.is_ragged(i);
  };
  for (const size_t i : tiling.order) {
    const LoopSketch& loop = sketch.loops[i];
    const auto factor = static_cast<double>(tiling.factors[i]);
    // Threads that cut short rows of the result would write to the same pages.
    const bool cuts_rows =
        i != tiling.order[0] && is_free(tiling.order[0]) &&
        mentions(sketch.statement->indices.empty() ? Expr(0) : sketch.statement->indices.back(), loop.var) &&
        loop.trips * bytes_of(sketch.value.scalar()) < kShortestSharedRun * threads;
    if (!is_free(i) || loop.trips <= factor || cuts_rows) continue;
    Tiling shared = tiling;
    shared.threads = i;
    const bool is_first = i == tiling.order[0];
    // The steps of a loop of the text may each need all threads to be done with the last.
    if (tiling.order[0] < sketch.statement->outer && !is_first && i == tiling.order[1] && i != tiling.order.back())
      ways.push_back(shared);
    // The innermost loop keeps a loop of its own in each part, for its borders. Rows that are cut should stay long.
    double parts = is_first ? 8 * threads : threads;
    // A call may have a far shorter loop than the typical one.
    const double runs = loop.trips * bytes_of(sketch.value.scalar()) / (2 * kShortestSharedRun);
    if (!loop.is_constant) parts = std::clamp(runs, parts, 8 * parts);
    if (!is_first || i == tiling.order.back() || i == tiling.lanes)
      shared.part = static_cast<int64_t>(std::ceil(loop.trips / parts / factor) * factor);
    ways.push_back(std::move(shared));
  }
  Tiling fused = tiling;
  double tasks = 1;
  for (fused.fused = 1; fused.fused < tiling.order.size() && tasks < 8 * threads; ++fused.fused) {
    const size_t i = tiling.order[fused.fused - 1];
    const auto bounds = [&](size_t other) { return estimator.is_bounded_by(i, other); };
    if (!is_free(i) || i == tiling.lanes || std::ranges::any_of(inner, bounds)) break;
    tasks *= std::ceil(sketch.loops[i].trips / static_cast<double>(tiling.factors[i]));
    fused.threads = tiling.order[0];
    if (fused.fused > 1) ways.push_back(fused);
  }
  for (Tiling& way : ways) {
    way.cost = estimator.cost(way);
    // Parts of a fixed length are too long for some calls.
    const bool is_guess = way.part > 0 && !sketch.loops[*way.threads].is_constant && way.threads != tiling.order[0];
    for (double& count : way.cost.counts) count *= is_guess ? kCostOfGuessedParts : 1;
    // A fused counter is divided in each iteration.
    way.cost[Term::Code] += 20 * static_cast<double>(way.fused - 1);
  }
  std::ranges::stable_sort(ways, {}, [](const Tiling& each) { return each.cost.cycles(); });
  return ways;
}

}  // namespace plait
