// OpenCL C 1.2.
#pragma once

#include "lower/gpu/lower.h"

namespace plait {

// Each kernel takes its parameters, as pointers or 64 bits, and then a pointer to local memory for each shared buffer.
std::string generate_opencl(const GpuProgram& program, const std::string& symbol);

}  // namespace plait
