// Builds a nest and proves it; if that fails, finds the directive at fault and a way out.
#pragma once

#include <optional>

#include "ir/algorithm.h"
#include "ir/directive.h"
#include "ir/nest.h"
#include "support/profile.h"

namespace plait {

// Throws an illegal error that says only what the proof found.
Nest proved_nest(const Algorithm& algorithm, const Directives& directives, PassTimes& times);

// Turns what proved_nest threw into a refusal that points at a directive. This costs several more proofs.
Error blame(Error refusal, const Algorithm& algorithm, const Directives& directives);

}  // namespace plait
