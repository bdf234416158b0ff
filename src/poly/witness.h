// Counterexamples, as data and in words.
#pragma once

#include <string>

#include "ir/algorithm.h"
#include "poly/solver.h"

namespace plait {

// A solver that knows the signature's preconditions and `also`.
Solver solver_for(const Signature& signature, const Expr& also = boolean(true));

// Starts a witness with the sizes and the cell, whose leading dimensions are left out.
Witness witness_at(const Point& point, const Signature& signature, const Buffer& buffer, const Exprs& cell);
Witness::Iteration iteration_at(const Point& point, const Statement& statement, const Exprs& iterators);

std::string describe(const Witness::Iteration& iteration);  // "A at (i=1, j=1)"
std::string describe_cell(const Witness& witness);          // "A[1, 1]"
std::string describe_sizes(const Witness& witness);         // " (N=3, M=3)", or nothing

// That the instance of `first` at `a` runs before that of `second` at `b` in the algorithm. `on_tie` decides for one
// instance of one statement.
Expr precedes(const Statement& first, const Exprs& a, const Statement& second, const Exprs& b, bool on_tie);
// That `a` comes before `b` in dictionary order, over the length of `a`.
Expr lexically_before(const Exprs& a, const Exprs& b, bool on_tie);
Expr all_equal(const Exprs& a, const Exprs& b);

}  // namespace plait
