// Sums along the rows of a matrix that must keep their order. Each row gets a lane, and squares of the matrix are
// turned on the way.
#pragma once

#include <optional>
#include <vector>

#include "autoschedule/draft.h"

namespace plait {

// Loops go by position.
struct RowSums {
  size_t rows = 0;
  size_t step = 0;
  std::vector<size_t> batches;  // other loops that move every matrix
  std::vector<size_t> few;      // short loops that use each square again
  Exprs matrices;
};

// Whether the loops from `from` inwards are such sums.
std::optional<RowSums> as_row_sums(const Draft& draft, const Sketch& sketch, size_t from);

}  // namespace plait
