// When a register tile is updated several times in a row from overlapping cells, as under an unrolled filter, LLVM
// would keep those cells and spill the tile. Loading them again is cheaper.
#pragma once

#include <set>

#include "ir/nest.h"
#include "target/target.h"

namespace plait {

// The statements of `body` before which LLVM should forget what it has loaded.
std::set<const Stmt*> places_to_reload(std::span<const Stmt> body, const Target& target);

}  // namespace plait
