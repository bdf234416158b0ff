// This process's use of memory.
#pragma once

#include <cstdint>

namespace plait {

// The most bytes that it has had resident.
int64_t peak_memory();

}  // namespace plait
