// Which of two iterations comes first, as a condition.
#pragma once

#include "ir/algorithm.h"

namespace plait {

// How many outer loops two statements share in the algorithm.
size_t loops_in_common(const Statement& a, const Statement& b);

// That the instance of `first` at `a` runs before that of `second` at `b` in the algorithm. `on_tie` decides for one
// instance of one statement.
Expr precedes(const Statement& first, const Exprs& a, const Statement& second, const Exprs& b, bool on_tie);

// A read as it is at one moment. Reads of a changing cell with different dates are different unknowns.
Expr dated(const Expr& load, int64_t date);

// Whether constants alone tell the two apart.
bool are_other_cells(const Exprs& a, const Exprs& b);

// These two go over the length of `a`.
Expr lexically_before(std::span<const Expr> a, std::span<const Expr> b, bool on_tie);
Expr all_equal(std::span<const Expr> a, std::span<const Expr> b);

}  // namespace plait
