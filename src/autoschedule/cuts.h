// Where auto cuts a long kernel into groups.
#pragma once

#include <optional>

#include "schedule/groups.h"
#include "target/target.h"

namespace plait {

// Nothing for a kernel that is short enough to be searched as a whole, or that has no place for a cut. Each cut depends
// only on the statements since the last, so equal layers give equal groups.
std::optional<Graph> chosen_graph(const Algorithm& algorithm, const Target& target);

// Roughly how many operations it takes, with a guess for the sizes that are left to run time.
double guessed_work(const Algorithm& algorithm);

}  // namespace plait
