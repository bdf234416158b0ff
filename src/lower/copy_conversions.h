// A copy is written once and read many times, so what a reduction does to each cell alone is done as it is copied.
#pragma once

#include "ir/algorithm.h"

namespace plait {

// For each load in `value`, the largest part of `value` that is a float and depends on that load and scalar arguments
// alone. It is the load itself if there is none, or if there are several.
ExprMap<Expr> conversions_in(const Expr& value, const Signature& signature);

}  // namespace plait
