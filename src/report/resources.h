// What a schedule's code takes, for budgets.
#pragma once

#include "compile/compile.h"

namespace plait {

// For LLVM's CPU targets: code_bytes, registers (vector ones), spills, reloads, and hot_spills, which are the spills
// and reloads in innermost loops. For other targets, the back end's own figures. What is not known is left out.
Figures resources_of(const ProvedNests& nests, const Target& target, PassTimes& times);

}  // namespace plait
