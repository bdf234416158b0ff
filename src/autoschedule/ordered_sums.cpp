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
      (sketch.statement->reorderable && reuses == 1))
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

void turn_rows(Draft& draft, const Sketch& sketch, const RowSums& sums) {
  const LoopSketch& row = sketch.loops[sums.rows];
  const LoopSketch& step = sketch.loops[sums.step];
  const int64_t bytes = bytes_of(sketch.value.scalar());
  const int64_t matrix_bytes = bytes_of(sums.matrices[0].scalar());
  const int64_t lanes = std::min(kGroupRows, draft.target.vector_bytes / bytes);
  const double reuses = trips_of(sketch, sums.few);
  // Each lane waits for its last step, so speed goes with the number of rows under way. One set of L1 has
  // room for only one group of them.
  const bool has_room =
      row.trips >= 2 * kGroupRows && sums.matrices.size() == 1 && !draft.rows_collide(sums.matrices[0]) && bytes == 4;
  const int64_t usual = reuses > 4 ? lanes : reuses < 4 && has_room ? 2 * kGroupRows : kGroupRows;
  const int64_t rows = draft.choose(sketch.name + ".chains", {usual, kGroupRows, 2 * kGroupRows});
  const int64_t columns =
      draft.choose(sketch.name + ".columns", {rows > kGroupRows && matrix_bytes >= 4 ? 4 : 8, 4, 8, 16});

  std::vector<std::string> order;
  for (const size_t i : sums.batches) order.push_back(sketch.loops[i].name);
  order.insert(order.end(), {row.name, step.name, step.name + "_copy"});
  draft.add(sketch.name, "vectorize", {row.name, lanes});
  draft.add(sketch.name, "unroll", {step.name, columns});
  for (const size_t i : sums.few) {
    order.push_back(sketch.loops[i].name);
    draft.add(sketch.name, "unroll", {order.back()});
  }
  if (rows > lanes) {
    draft.add(sketch.name, "unroll", {row.name, rows / lanes});
    order.push_back(row.name + "_copy");
  }
  order.push_back(row.name + "_lane");
  draft.reorder(sketch.name, order);
  const auto cell = draft.copy_dimension(sketch.statement->target(), row.var);
  if (sums.few.empty() || !cell || !sketch.siblings.empty()) return;
  const std::string totals = draft.fresh(sketch.name + "_totals");
  std::vector<Directive::Value> layout;
  for (size_t d = 0; d < draft.problem.algorithm.buffers.at(sketch.statement->buffer).dimensions.size(); ++d) {
    if (fmt::format("d{}", d) != *cell) layout.emplace_back(fmt::format("d{}", d));
  }
  layout.emplace_back(*cell);
  draft.add(sketch.name, "cache_write", {totals, row.name});
  draft.add(totals, "store_in", {"register"});
  draft.add(totals, "reorder_storage", layout);
}

}  // namespace plait
