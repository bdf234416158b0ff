// How much arithmetic a nest does.
#pragma once

#include "ir/nest.h"

namespace plait {

// The float operations in one evaluation of `e`. A multiply-add is two, and any function one.
double flops_in(const Expr& e);

// The float operations of a nest whose sizes are known. Tests on data count as passing, and loops over data as empty.
// Long loops whose insides vary are sampled.
double count_flops(const Nest& nest);

}  // namespace plait
