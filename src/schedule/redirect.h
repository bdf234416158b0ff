// The first step after the last directive: decides what each statement reads and writes.
#pragma once

#include "schedule/plan.h"

namespace plait {

// Inlines lets, sends accesses to their copies, and drops the stages that nobody reads.
// Returns the definitions of the inlined lets.
std::map<std::string, Statement> redirect_accesses(Plan& plan);

}  // namespace plait
