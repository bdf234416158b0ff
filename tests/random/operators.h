// Random kernels of the kinds that users write, each in one of the many ways of writing it.
#pragma once

#include <string>

#include "random/dice.h"

namespace plait {

// A file like those of random_program(): products, windows, reductions, scans, scatters, solves and changes of layout,
// alone or one after another, on mixed types and on arguments that are transposed, flattened or strided.
// With `has_constructs`, some stages are those of constructs.h.
std::string random_operators(Dice& dice, bool has_constructs = false);

}  // namespace plait
