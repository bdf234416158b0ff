// Runs the steps of backend/riscv/steps.h in order.
#pragma once

#include <string>
#include <vector>

#include "backend/riscv/steps.h"
#include "support/profile.h"

namespace plait::riscv {

struct Program {
  Nest nest;
  Function function;
  Liveness liveness;
  Function unallocated;  // as it was after scheduling
  Code code;
};

// Code for a lowered nest. `stop_after` is empty, or the name of a step.
Program generate(Nest nest, int64_t registers, PassTimes& times, const std::string& stop_after = "");

std::vector<std::string> step_names();
// What `step` leaves behind, as text.
std::string show_step(Nest nest, int64_t registers, const std::string& step, const std::string& symbol,
                      PassTimes& times);

}  // namespace plait::riscv
