// Runs a kernel, before allocation or as machine code. Either traps an access outside the kernel's arrays.
// `arguments` has a pointer for each parameter: to its plait_array, or to its value. Both return what the kernel does.
#pragma once

#include <vector>

#include "backend/riscv/steps.h"
#include "plait/runtime.h"

namespace plait::riscv {

// `function` is in SSA form, with its instructions selected.
int run_unallocated(const Function& function, void* const* arguments, plait_error* error);

// Spills are stores to slots, and reloads are loads from them. Both are also among the stores and loads.
struct Counts {
  int64_t instructions = 0;
  int64_t loads = 0;
  int64_t stores = 0;
  int64_t spills = 0;
  int64_t reloads = 0;
};

// Decodes and runs the words of `code`. From `function` it takes only the data, the arguments and the frame's layout.
// It also traps code that breaks the calling convention or leaks memory.
int run_code(const Function& function, const Code& code, void* const* arguments, plait_error* error, Counts& counts);

}  // namespace plait::riscv
