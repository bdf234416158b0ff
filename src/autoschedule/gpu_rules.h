// The rules behind auto on a GPU.
#pragma once

#include "autoschedule/draft.h"

namespace plait {

// Runs every rule.
void write_gpu_schedule(Draft& draft);

// gpu_products.cpp: a product of two matrices gets tiles in shared memory and in registers, and a matrix unit if it
// can.
bool schedule_staged_product(Draft& draft, Sketch& sketch);

// Gives adjacent loops to the grid, and returns the name of the innermost afterwards.
std::string bind_to_blocks(Draft& draft, const std::string& stage, const std::vector<LoopSketch>& loops);
// Splits off the inner `n` under the loop's own name, and returns the outer part.
LoopSketch split_off(Draft& draft, const std::string& stage, const LoopSketch& loop, int64_t n);

}  // namespace plait
