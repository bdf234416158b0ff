#pragma once

#include <llvm/IR/Module.h>

namespace plait {

// For AVX-512, LLVM 22 turns a saturating masked store of one lane into a store of the value before it was narrowed,
// which overwrites its neighbours. This leaves it no such store to see.
void scalarise_single_lane_stores(llvm::Module& module);

}  // namespace plait
