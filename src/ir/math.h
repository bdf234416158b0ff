// The transcendental functions, defined by exact operations so that every target gives the same bits.
#pragma once

#include "ir/expr.h"

namespace plait {

inline bool is_transcendental(Op op) { return op >= Op::Exp && op <= Op::Pow; }

// The definition of `op` (Exp to Pow) on scalar float operands of one type. It has no branch, load or table.
Expr define_transcendental(Op op, const Exprs& args);

}  // namespace plait
