#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>

#include "autoschedule/lanes.h"
#include "autoschedule/ordered_sums.h"
#include "autoschedule/rules.h"
#include "ir/index.h"
#include "ir/math.h"
#include "model/model.h"

namespace plait {
namespace {

// The cells are too few to share out, or data chooses them, so each thread sums into a copy of its own.
bool factor_for_threads(Draft& draft, Sketch& sketch, size_t from, bool scatters) {
  const Buffer& buffer = draft.problem.algorithm.buffers.at(sketch.statement->buffer);
  double cells = 1;
  for (const Expr& extent : scatters ? buffer.extents : Exprs())
    cells *= static_cast<double>(extent.integer().value_or(kUnbounded));
  const size_t first = from;
  for (; !scatters && from + 1 < sketch.loops.size() && sketch.loops[from].is_pure; ++from)
    cells *= sketch.loops[from].trips;
  const LoopSketch& loop = sketch.loops[from];
  const double pieces = 4.0 * static_cast<double>(draft.target.threads);
  if (!sketch.statement->reorderable || !sketch.siblings.empty() || cells * pieces * 8 > sketch.points(first) ||
      loop.trips < pieces || (!scatters && (loop.is_pure || !sketch.updates)))
    return false;
  return draft.attempt([&] {
    const std::string outer = draft.fresh(loop.name + "o");
    const std::string partial = draft.fresh(sketch.name + "_part");
    const double unit = from + 1 == sketch.loops.size() ? 256 : 1;
    draft.add(sketch.name, "split",
              {loop.name, outer, loop.name, static_cast<int64_t>(std::ceil(loop.trips / pieces / unit) * unit)});
    draft.add(sketch.name, "rfactor", {outer, partial});
    draft.add(partial, "parallel", {outer});
    Sketch piece = sketch;
    piece.name = partial;
    std::vector<size_t> inner(sketch.loops.size() - from);
    std::iota(inner.begin(), inner.end(), from);
    if (scatters || lane_loop(sketch, from)) vectorize_statement(draft, piece, inner);
  });
}

// Cuts the loop at `position` into pieces for the threads, and brings them outside the loops from `from`.
void add_threads(Draft& draft, const Sketch& sketch, size_t from, size_t position, bool has_lanes) {
  const LoopSketch& loop = sketch.loops[position];
  const auto threads = static_cast<double>(draft.target.threads);
  if (position == from && !has_lanes && !sketch.is_reduction()) return draft.add(sketch.name, "parallel", {loop.name});
  // Rows that are cut should stay long, and pieces of a reduction hold whole groups of rows.
  const double pieces = position == from && !(has_lanes && sketch.is_reduction()) ? 8 * threads : threads;
  const auto unit = static_cast<double>(has_lanes                             ? 2 * draft.lanes(sketch)
                                        : loop.trips >= 8 * kChains * threads ? 2 * kChains
                                                                              : 1);
  const std::string outer = draft.fresh(loop.name + "o");
  draft.add(sketch.name, "split",
            {loop.name, outer, loop.name, static_cast<int64_t>(std::ceil(loop.trips / pieces / unit) * unit)});
  std::vector<std::string> order = {outer};
  for (size_t i = from; i < position; ++i) order.push_back(sketch.loops[i].name);
  draft.reorder(sketch.name, order);
  draft.add(sketch.name, "parallel", {outer});
}

}  // namespace

void prefetch_rows(Draft& draft, const Sketch& sketch, const LoopSketch& rows, int64_t distance) {
  for (const Expr& read : sketch.loads) {
    const double bytes = sketch.points() * bytes_of(read.scalar());
    if (draft.problem.algorithm.buffers.at(read->name).is_argument() && draft.copy_dimension(read, rows.var) &&
        stride_along(read, sketch.loops.back().var) == Stride::Unit && &rows != &sketch.loops.back() &&
        bytes > 4 * static_cast<double>(draft.target.l2_bytes) &&
        bytes / rows.trips <= static_cast<double>(draft.target.l1_bytes) &&
        draft.choose(sketch.name + ".prefetch_rows", {1, 0}) != 0)
      draft.add(sketch.name, "prefetch", {read->name, rows.name, distance});
  }
}

void schedule_statement(Draft& draft, Sketch& sketch, size_t from, bool may_thread) {
  sketch.is_scheduled = true;
  if (from >= sketch.loops.size()) return;
  auto sums = as_row_sums(draft, sketch, from);
  if (sums && draft.choose(sketch.name + ".turn", {1, 0}) == 0) sums.reset();
  const std::optional<size_t> lanes = sums ? std::nullopt : lane_loop(sketch, from);
  const bool scatters = !std::ranges::all_of(sketch.statement->indices, is_affine);
  if (may_thread && draft.is_worth_threads(sketch.work(from) * (scatters ? 8 : 1))) {
    bool is_threaded = false;
    for (size_t i = from; i < sketch.loops.size() && !is_threaded; ++i) {
      const LoopSketch& loop = sketch.loops[i];
      const bool is_direct = std::ranges::any_of(
          sketch.statement->indices, [&](const Expr& index) { return is_affine(index) && mentions(index, loop.var); });
      const bool has_lanes = i == lanes && !only_gathers(sketch, i);
      const bool is_even = loop.trips >= 8.0 * static_cast<double>(draft.target.threads) ||
                           std::fmod(loop.trips, draft.target.threads) == 0;
      if (is_direct && is_even && !(sums && std::ranges::count(sums->few, i) > 0))
        is_threaded = draft.attempt_on(sketch, from, [&] { add_threads(draft, sketch, from, i, has_lanes); });
    }
    if (!is_threaded && factor_for_threads(draft, sketch, from, scatters)) return;
  }
  if (sums && draft.attempt_on(sketch, from, [&] { turn_rows(draft, sketch, *sums); })) return;
  // If all of its loops cannot be reordered, the inner ones may still take lanes.
  for (size_t first = from; first < sketch.loops.size(); ++first) {
    std::vector<size_t> inner(sketch.loops.size() - first);
    std::iota(inner.begin(), inner.end(), first);
    if (draft.attempt_on(sketch, first, [&] { vectorize_statement(draft, sketch, inner); })) return;
  }
  if (is_tight(sketch)) draft.add(sketch.name, "unroll", {sketch.loops.back().name, 4});
}

}  // namespace plait
