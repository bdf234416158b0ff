// A GPU program that this process can call.
#pragma once

#include "compile/compile.h"
#include "lower/gpu/lower.h"

namespace plait {

// The driver is loaded at the first call, and its absence is then a target error.
std::unique_ptr<Executable> load_gpu_program(GpuProgram program, const Target& target, PassTimes& times);

}  // namespace plait
