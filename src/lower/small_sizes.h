// Guesses at sizes that are left to run time.
#pragma once

#include "ir/nest.h"

namespace plait {

// A size that an extent subtracts is a filter's window, as R in H - R + 1, and one that it divides by is a stride.
// Each gets a typical value.
ExprMap<int64_t> small_sizes(const Nest& nest);

}  // namespace plait
