// Which loops of a reduction can be the lanes, rows and steps of a register tile.
#pragma once

#include <optional>
#include <vector>

#include "autoschedule/draft.h"

namespace plait {

// Loops go by position. Panels are the loads that vary along the lanes but not along the rows.
// A product of a vector with panels that are packed ahead.
constexpr size_t kNoRows = SIZE_MAX - 1;

struct ContractionShape {
  size_t lanes = 0;
  size_t rows = kNoRows;
  std::vector<size_t> batches;    // other loops of the cell, on which a panel depends
  std::vector<size_t> more_rows;  // those on which none does
  std::vector<size_t> steps;
  Exprs panels;
  size_t lane_dimension = 0;  // of the cell; unless it is the last, tiles are turned on their way out
  Exprs around;               // the loops outside it
};

// The ways to see the loops from `from` inwards as a contraction, the most promising first.
std::vector<ContractionShape> contraction_shapes(const Sketch& sketch, size_t from, const Target& target);

const LoopSketch& rows_of(const Sketch& sketch, const ContractionShape& shape);
double trips_of(const Sketch& sketch, std::span<const size_t> loops);

// Whether a packed copy of each panel could be made when the kernel is bound.
bool are_panels_packed_ahead(const Sketch& sketch, const ContractionShape& shape);

}  // namespace plait
