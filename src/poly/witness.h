// Counterexamples, as data and in words.
#pragma once

#include <string>

#include "ir/algorithm.h"
#include "poly/solver.h"

namespace plait {

constexpr const char* kOrderedSumHint =
    "float sums and products keep their order under exact numerics; tree_sum takes lanes, and numerics relaxed lets it "
    "change";

// Starts a witness with the sizes and the cell, whose leading dimensions are left out.
Witness witness_at(const Point& point, const Signature& signature, const Buffer& buffer, const Exprs& cell);
Witness::Iteration iteration_at(const Point& point, const Statement& statement, const Exprs& iterators);

std::string describe(const Witness::Iteration& iteration);  // "A at (i=1, j=1)"
std::string describe_cell(const Witness& witness);          // "A[1, 1]"
std::string describe_sizes(const Witness& witness);         // " (N=3, M=3)", or nothing

}  // namespace plait
