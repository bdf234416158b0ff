// Turning a tile in registers.
#pragma once

#include <functional>

#include "ir/expr.h"

namespace plait {

// Shuffles are quick within pieces of a register this long, and slower across them.
constexpr int64_t kPieceBytes = 16;

// A vector for each lane of `columns`, whose number is a power of two. `keep` names a value; back ends leave a
// named shuffle as it is.
Exprs transposed(Exprs columns, const std::function<Expr(const Expr&)>& keep);

}  // namespace plait
