// How much arithmetic a nest does.
#pragma once

#include "ir/nest.h"

namespace plait {

// The float operations in one evaluation of `e`. A multiply-add is two, and any function one.
double flops_in(const Expr& e);

// How often each store runs. Tests on data count as passing, and loops over data as empty. Long loops whose insides
// vary are sampled.
using Executions = std::unordered_map<const Store*, double>;
Executions count_executions(const Nest& nest);

// The float operations of a nest, counted in the same way.
double count_flops(const Nest& nest);

}  // namespace plait
