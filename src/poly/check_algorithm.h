// Proves that an algorithm has no undefined behaviour, whatever its schedule.
#pragma once

#include "ir/algorithm.h"

namespace plait {

// Proves each affine access in bounds, and guards each other one that its range of values does not prove. Works out
// where each let is defined, and turns the requirements of instances into the caller's. Throws a bounds error.
void prove_in_bounds(Algorithm& algorithm);

// The same for statements that were guarded as part of another algorithm, whose arrays may have been larger.
void prove_still_in_bounds(Algorithm& algorithm);

// Proves that outputs and vars are written before they are read, and outputs in full. Throws a bounds error.
void prove_written(const Algorithm& algorithm);
// Whether that holds of one array without `statement`.
bool is_written_without(const Algorithm& algorithm, const Statement& statement);

}  // namespace plait
