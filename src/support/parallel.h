// The compiler's own work on several cores.
#pragma once

#include <cstddef>
#include <functional>

#include "support/profile.h"

namespace plait {

// Runs each of `count` jobs on a thread whose work budget is fresh, so that no result depends on their order. If some
// fail, this throws what the first of them did. The jobs' passes share the time that passed, in `times`.
void run_in_parallel(size_t count, PassTimes& times, const std::function<void(size_t, PassTimes&)>& job);

}  // namespace plait
