// What the directives for GPUs need once placement is settled.
#pragma once

#include "schedule/placed.h"

namespace plait {

// Gives a write copy's loads or stores the loops that `owner` has inside its first `depth`, so that each thread moves
// its own cells. Returns false, with nothing changed, if none of those is bound or they are not plain tiles.
bool inherit_bindings(Plan& plan, Stage& copy, const Placed& owner, size_t depth);

// Copies into the nest what only lowering for a GPU reads.
void add_gpu_details(const Plan& plan, Nest& nest);

}  // namespace plait
