#include "autoschedule/ordered_sums.h"

#include <fmt/format.h>

#include <algorithm>

#include "autoschedule/contraction_shape.h"
#include "ir/index.h"

namespace plait {
namespace {

constexpr int64_t kGroupRows = 8;
constexpr double kFewestColumns = 16;
constexpr double kMostReuses = 8;

std::optional<RowSums> sums_over(const Sketch& sketch, size_t from, size_t rows, size_t step) {
  RowSums sums{rows, step};
  const Expr& row = sketch.loops[rows].var;
  const Expr& column = sketch.loops[step].var;
  for (const Expr& read : sketch.loads) {
    if (!mentions(read, row) || !mentions(read, column)) continue;
    if (!dimension_along(read, row) || stride_along(read, column) != Stride::Unit ||
        stride_along(read, row) != Stride::Long || read->name == sketch.statement->buffer)
      return std::nullopt;
    sums.matrices.push_back(read);
  }
  for (size_t i = from; i < sketch.loops.size(); ++i) {
    const LoopSketch& loop = sketch.loops[i];
    const auto moved = std::ranges::count_if(sums.matrices, [&](const Expr& read) { return mentions(read, loop.var); });
    const bool is_batch = moved == std::ssize(sums.matrices) || (loop.is_constant && loop.trips == 1);
    if (i == rows || i == step) continue;
    if (!loop.is_pure || (!is_batch && (moved > 0 || !loop.is_constant))) return std::nullopt;
    (is_batch ? sums.batches : sums.few).push_back(i);
  }
  const double reuses = trips_of(sketch, sums.few);
  // A sum that may be reordered is better off with lanes along its row.
  if (sums.matrices.empty() || sums.matrices.size() > 2 || reuses > kMostReuses ||
      (sketch.statement->reorderable && reuses == 1) || sketch.statement->value.is(Op::Tree))
    return std::nullopt;
  return sums;
}

}  // namespace

std::optional<RowSums> as_row_sums(const Draft& draft, const Sketch& sketch, size_t from) {
  const auto own = std::span(sketch.statement->loops).subspan(from);
  const auto step = std::ranges::find(sketch.loops.begin() + static_cast<ptrdiff_t>(from), sketch.loops.end(), false,
                                      &LoopSketch::is_pure);
  const auto is_ragged = [&](const Range& loop) {
    return loop.lo && (contains(loop.hi - loop.lo, Op::Load) || mentions_any(loop.hi - loop.lo, variables_of(own)));
  };
  if (!sketch.is_reduction() || draft.caution > 0 || draft.target.vector_bytes < 32 || step == sketch.loops.end() ||
      step->trips < kFewestColumns || !is_float(sketch.value.scalar()) || is_half(sketch.value.scalar()) ||
      !std::ranges::all_of(sketch.statement->indices, is_affine) || std::ranges::any_of(own, is_ragged))
    return std::nullopt;
  for (size_t rows = sketch.loops.size(); rows-- > from;) {
    if (!sketch.loops[rows].is_pure || sketch.loops[rows].trips < kGroupRows) continue;
    if (auto sums = sums_over(sketch, from, rows, step - sketch.loops.begin())) return sums;
  }
  return std::nullopt;
}

}  // namespace plait
