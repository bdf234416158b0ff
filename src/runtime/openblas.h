// NumPy's OpenBLAS keeps its workers spinning for a tenth of a second after each product. They take half of each core
// from any other thread, so while they are awake, kernels run on them.
#pragma once

#include "runtime/pool.h"

namespace plait {

// Does nothing, and returns false, unless such workers are awake and free. `own` is the calling thread's pool.
bool run_on_openblas(Pool::Work work, void* data, int size, Pool& own);

}  // namespace plait
