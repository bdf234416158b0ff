// What the choice of a statement's threads needs to know of its lanes.
#pragma once

#include "autoschedule/rules.h"

namespace plait {

// Enough independent chains to hide the latency of a multiply-add.
constexpr int64_t kChains = 8;

// Whether its innermost loop is long, and does so little that the loop itself costs.
bool is_tight(const Sketch& sketch);
// Whether, with lanes on the loop at `position`, it would do little but gather.
bool only_gathers(const Sketch& sketch, size_t position);

}  // namespace plait
