// The host's side of a GPU program.
#pragma once

#include "lower/gpu/lower.h"
#include "plait/runtime.h"
#include "runtime/device.h"

namespace plait {

// A call with the kernel ABI's packed arguments. Arrays in host memory are copied to the device and back. If all are on
// the device, it returns once the work is queued; otherwise `seconds` gets the time between the copies.
int run_on_device(const GpuProgram& program, const DeviceCode& code, void* const* arguments, plait_error* error,
                  double& seconds);

// What a call on dense, aligned arrays allocates and launches, as JSON. The sizes must be known.
std::string launch_list(const GpuProgram& program, const std::string& symbol);

// For whoever launches the kernels by other means: the host's code, and each kernel's sizes and parameters.
// It is all ASCII.
std::string describe_launches(const GpuProgram& program, const std::string& symbol);

}  // namespace plait
