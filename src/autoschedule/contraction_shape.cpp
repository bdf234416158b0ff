#include "autoschedule/contraction_shape.h"

#include <algorithm>
#include <cmath>

#include "ir/index.h"

namespace plait {
namespace {

bool is_packed_ahead(const Sketch& sketch, const ContractionShape& shape, const Expr& panel) {
  return sketch.ahead.contains(panel->name) && !sketch.is_known_ahead() && !mentions_any(panel, shape.around) &&
         dimension_along(panel, sketch.loops[shape.lanes].var, shape.around);
}

// With fewer steps, a tile does not pay for loading and storing it. It pays sooner if its panels need packing anyway.
constexpr double kFewestTileSteps = 10;
constexpr double kFewestPackedSteps = 5;
// Moving a cell across the rows costs about as much as this many vector multiply-adds of it.
constexpr double kCostOfTurning = 40;

std::optional<ContractionShape> shape_along(const Sketch& sketch, size_t from, size_t dimension) {
  const Expr& index = sketch.statement->indices[dimension];
  const auto own = std::span(sketch.loops).subspan(from);
  const auto lanes = std::ranges::find_if(own, [&](const LoopSketch& loop) { return factor_of(index, loop.var) == 1; });
  if (lanes == own.end() || lanes->trips < 4) return std::nullopt;
  ContractionShape shape{
      .lanes = from + (lanes - own.begin()), .lane_dimension = dimension, .around = sketch.variables(from)};
  std::ranges::copy_if(sketch.loads, std::back_inserter(shape.panels),
                       [&](const Expr& read) { return mentions(read, lanes->var); });
  for (size_t i = from; i < sketch.loops.size(); ++i) {
    const LoopSketch& loop = sketch.loops[i];
    const bool moves_a_panel =
        std::ranges::any_of(shape.panels, [&](const Expr& read) { return mentions(read, loop.var); });
    if (i != shape.lanes) (!loop.is_pure ? shape.steps : moves_a_panel ? shape.batches : shape.more_rows).push_back(i);
  }
  const auto is_long = [&](size_t i) { return sketch.loops[i].trips > 1; };
  auto rows = std::find_if(shape.more_rows.rbegin(), shape.more_rows.rend(), is_long);
  // Even one row gains from panels that cost nothing to pack.
  if (rows == shape.more_rows.rend() && are_panels_packed_ahead(sketch, shape)) rows = shape.more_rows.rbegin();
  const bool needs_rows = !are_panels_packed_ahead(sketch, shape) || sketch.statement->value.is(Op::Tree);
  const auto jumps = [&](const Expr& read) {
    return dimension_along(read, lanes->var, shape.around) && stride_along(read, lanes->var) == Stride::Long;
  };
  const bool needs_packing =
      dimension + 1 == sketch.statement->indices.size() && std::ranges::any_of(shape.panels, jumps);
  const auto is_shared = [&](const Expr& read) { return !mentions(read, lanes->var); };
  if (shape.panels.empty() || (rows == shape.more_rows.rend() && std::ranges::none_of(sketch.loads, is_shared)) ||
      (rows == shape.more_rows.rend() && needs_rows) ||
      trips_of(sketch, shape.steps) < (needs_packing ? kFewestPackedSteps : kFewestTileSteps))
    return std::nullopt;
  if (rows != shape.more_rows.rend()) std::erase(shape.more_rows, shape.rows = *rows);
  return shape;
}

// The time that it would take, as a multiple of the time at the peak.
double slowness(const Sketch& sketch, const ContractionShape& shape, const Target& target) {
  const LoopSketch& lanes = sketch.loops[shape.lanes];
  const auto width =
      static_cast<double>(target.vector_bytes / bytes_of(sketch.value.scalar()));  // NOLINT(bugprone-integer-division)
  double time = std::ceil(lanes.trips / width) * width / lanes.trips;
  for (const Expr& panel : shape.panels) {
    const Stride stride = stride_along(panel, lanes.var);
    if (!dimension_along(panel, lanes.var, shape.around)) {
      time *= stride == Stride::Unit ? 1.2 : stride == Stride::Short ? 1.6 : 8;
    } else if (stride != Stride::Unit && !is_packed_ahead(sketch, shape, panel)) {
      // Weights that the loops around the product do not change are packed once.
      const bool is_kept = sketch.inputs.contains(panel->name) && !mentions_any(panel, shape.around);
      const double repeats = is_kept ? sketch.points() / sketch.points(shape.around.size()) : 1;
      time += kCostOfTurning / (rows_of(sketch, shape).trips * trips_of(sketch, shape.more_rows) * repeats);
    }
  }
  const bool is_turned = shape.lane_dimension + 1 != sketch.statement->indices.size();
  return time + (is_turned ? 0.05 + (kCostOfTurning / trips_of(sketch, shape.steps)) : 0);
}

}  // namespace

double trips_of(const Sketch& sketch, std::span<const size_t> loops) {
  double product = 1;
  for (const size_t i : loops) product *= sketch.loops[i].trips;
  return product;
}

const LoopSketch& rows_of(const Sketch& sketch, const ContractionShape& shape) {
  static const LoopSketch kOne{.var = variable("#row"), .trips = 1, .is_constant = true, .is_pure = true};
  return shape.rows == kNoRows ? kOne : sketch.loops[shape.rows];
}

bool are_panels_packed_ahead(const Sketch& sketch, const ContractionShape& shape) {
  return std::ranges::all_of(shape.panels, [&](const Expr& panel) { return is_packed_ahead(sketch, shape, panel); });
}

std::vector<ContractionShape> contraction_shapes(const Sketch& sketch, size_t from, const Target& target) {
  const Exprs& cell = sketch.statement->indices;
  std::vector<ContractionShape> shapes;
  if (!sketch.is_reduction() || !sketch.siblings.empty() || !std::ranges::all_of(cell, is_affine) ||
      contains(inside(sketch.statement->loops), Op::Load))
    return shapes;
  // The loads that a register tile saves are nothing beside so long a term, and its copies take seconds to compile.
  constexpr double kLongestTerm = 128;
  if (sketch.operations > kLongestTerm) return shapes;
  for (size_t dimension = cell.size(); dimension-- > 0;) {
    // Only loops that need no proof are transposed.
    if (dimension + 1 != cell.size() && (sketch.statement->outer > from || dimension < sketch.leading)) break;
    if (auto shape = shape_along(sketch, from, dimension)) shapes.push_back(*std::move(shape));
  }
  std::ranges::stable_sort(shapes, {}, [&](const ContractionShape& shape) { return slowness(sketch, shape, target); });
  constexpr double kHopeless = 6;
  std::erase_if(shapes, [&](const ContractionShape& shape) {
    return shape.lane_dimension + 1 != cell.size() && slowness(sketch, shape, target) > kHopeless;
  });
  return shapes;
}

}  // namespace plait
