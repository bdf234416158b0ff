// A quick way to see that constraints have no integer solution. Most questions of a proof end here, before isl.
#pragma once

#include <functional>
#include <vector>

#include "poly/formula.h"

namespace plait {

// Whether the rows of `formulas`, their choices aside, certainly contradict each other. `position` gives each column's
// place among `width`.
// Adds to `work` about the number of cells that it touched.
bool is_refuted(const std::vector<const Formula*>& formulas, size_t width,
                const std::function<size_t(size_t)>& position, uint64_t& work);

}  // namespace plait
