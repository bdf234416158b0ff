// Which data decides where a kernel reads and writes, and what it runs.
#pragma once

#include <set>
#include <string>

#include "ir/algorithm.h"

namespace plait::symbolic {

// The arrays and scalars from which an index, a range, an `if`, or a test around a run-time check is computed.
std::set<std::string> steering_names(const Algorithm& algorithm);

}  // namespace plait::symbolic
