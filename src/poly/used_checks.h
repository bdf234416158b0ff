// A run-time check in a let counts only at points whose value is used, wherever and however widely the let is computed.
#pragma once

#include "poly/snapshots.h"
#include "poly/solver.h"

namespace plait {

// Sets each let's `used_where`. A read that data may or may not make repeats the let's checks for its own point.
void count_checks_where_used(Algorithm& algorithm, const Solver& solver, Snapshots& snapshots);

}  // namespace plait
