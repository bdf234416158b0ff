// The oracle: runs an algorithm from top to bottom. It knows nothing of regions, schedules or lowering.
#pragma once

#include "ir/algorithm.h"
#include "runtime/arguments.h"

namespace plait {

// Writes the outputs and inout arrays of `arguments`. A failed requirement or a bad index is an input error.
void interpret(const Algorithm& algorithm, Arguments& arguments);

}  // namespace plait
