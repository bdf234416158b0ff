#pragma once

namespace llvm {
class Function;
}

namespace plait {

// Hides from LLVM how the addresses and indices that enter each innermost loop were worked out. Its strength reduction
// would otherwise search through the terms of all the outer loops, which takes longer than the rest of code generation,
// and give those loops counters that then spill.
void hide_loop_inputs(llvm::Function& function);

}  // namespace plait
