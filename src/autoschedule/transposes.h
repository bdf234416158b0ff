// A matrix that outgrows the cache is transposed through a copy, so that it is both read and written in long runs.
#pragma once

#include "autoschedule/draft.h"

namespace plait {

// Writes that schedule in place of `tiling`, if the statement is such a transpose.
bool stage_transpose(Draft& draft, const Sketch& sketch, const Tiling& tiling);

}  // namespace plait
