// Loops around one update, whose cells may be kept in registers.
#pragma once

#include "ir/nest.h"

namespace plait {

// Loops and tests that hold nothing but one store.
struct Chain {
  std::vector<For*> loops;
  Exprs tests;
  Store* store = nullptr;  // null if they hold something else
};

Chain chain_from(Stmt& top);
// The loops and tests from `top` down to each store in it whose array nothing else there touches.
std::vector<Chain> lone_updates(Stmt& top);

// Where `condition` holds, a loop does just what `loop` does: it updates a whole tile, with no test, from other cells.
struct SteadyUpdate {
  Expr condition;
  Stmt loop;
};

// One for each statement of `loop` that updates a tile of unrolled rows and lanes from its own array.
std::vector<SteadyUpdate> steady_updates(For& loop);

}  // namespace plait
