// Statements that read along one loop and write along another.
#pragma once

#include "autoschedule/draft.h"

namespace plait {

constexpr int64_t kTransposeTile = 32;

// The loop called `name`, if some load is dense along it and jumps along `lanes`.
const LoopSketch* loop_read_across(const Sketch& sketch, const LoopSketch& lanes, const std::string& name);

// If every load is dense along `rows`, the lanes go there, and neighbouring columns are turned as they are stored.
// `order` lists the loops outside `columns`.
bool turn_in_registers(Draft& draft, const Sketch& sketch, std::vector<std::string> order, const LoopSketch& rows,
                       const LoopSketch& columns);

}  // namespace plait
