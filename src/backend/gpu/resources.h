// What a program's kernels take of a device, as its assembler tells it.
#pragma once

#include "lower/gpu/lower.h"

namespace plait {

// Sizes and counts of code add up over the kernels. Each other figure is the worst kernel's. For CUDA most of them need
// ptxas, and are left out without it.
NamedValues resources_of(const GpuProgram& program, const Target& target, PassTimes& times);

}  // namespace plait
