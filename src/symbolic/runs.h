// The two runs that the checker compares. Each throws a Failure, a Fault or a limit error.
#pragma once

#include "ir/nest.h"
#include "runtime/array.h"
#include "symbolic/checker.h"
#include "symbolic/evaluator.h"

namespace plait::symbolic {

// Dense and row-major.
struct TermArray {
  Shape shape;
  std::vector<Term> elements;
};

struct Call {
  std::map<std::string, TermArray> arrays;
  std::map<std::string, Term> scalars;  // and sizes
};

// A counterexample that a run of a scheduled nest looks for. Lanes and a GPU's threads may then race on its array too.
struct Watch {
  const Witness* witness = nullptr;
  bool only_follows = false;  // it looks for no races
  // One bit for each of the witness's iterations: whether a store has its stage's name, and whether it touched the
  // cell.
  unsigned named = 0;
  unsigned touched = 0;
};

void run_algorithm(const Algorithm& algorithm, Algebra& algebra, int64_t most_steps, Call& call);
void run_nest(const Nest& nest, const Placement& placement, Watch& watch, Algebra& algebra, int64_t most_steps,
              Call& call);

}  // namespace plait::symbolic
