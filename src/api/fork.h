// Keeping a forked child able to compile and to call kernels.
#pragma once

#include <shared_mutex>

namespace plait {

// While this is held, fork waits, so that no child inherits a lock of LLVM's that it can never have.
// From the first call on, a thread that forks first ends its workers, for which its child would wait forever.
[[nodiscard]] std::shared_lock<std::shared_mutex> hold_off_fork();

}  // namespace plait
