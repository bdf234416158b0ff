// Tries a proof's counterexample by running it. The solver takes data and products of sizes to be anything, so what it
// finds may not be possible.
#pragma once

#include "ir/algorithm.h"
#include "ir/directive.h"

namespace plait {

// What the proof of a schedule threw, saying no more than a run bears out.
Error tried_refusal(Error refusal, const Algorithm& algorithm, const Directives& directives);
// The same for what prove_written threw.
Error tried_unwritten(Error refusal, const Algorithm& algorithm);

}  // namespace plait
