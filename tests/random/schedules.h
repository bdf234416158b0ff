// Random schedules, grown a few directives at a time so that most of what is kept is legal.
#pragma once

#include <functional>

#include "ir/algorithm.h"
#include "ir/directive.h"
#include "random/dice.h"
#include "target/target.h"

namespace plait {

// Adds to `directives`, keeping each addition that `accepts` allows.
Directives random_schedule(Dice& dice, const Algorithm& algorithm, Directives directives, bool for_gpu,
                           const std::function<bool(const Directives&)>& accepts);

// What auto writes for some typical size with its knobs turned at random, and then with other numbers in it.
Directives varied_automatic_schedule(Dice& dice, const Algorithm& algorithm, const Target& target,
                                     const std::function<bool(const Directives&)>& accepts);

using Accepts = std::function<bool(const Directives&)>;
// Cuts the kernel at some of the places where that is possible. `draw` gives each distinct group its directives.
Directives random_groups(Dice& dice, const Algorithm& algorithm, const Accepts& accepts,
                         const std::function<Directives(const Algorithm&, const Accepts&)>& draw);

}  // namespace plait
