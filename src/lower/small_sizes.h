// Guesses at sizes that are left to run time.
#pragma once

#include "ir/nest.h"

namespace plait {

constexpr int64_t kTypicalStride = 2;

// A size is a filter's window if an extent subtracts it, as R in H - R + 1, or a sum slides over it. One that an extent
// divides by is a stride. Each gets a typical value.
ExprMap<int64_t> small_sizes(const Nest& nest);

}  // namespace plait
