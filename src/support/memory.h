// This process's use of memory.
#pragma once

#include <cstdint>

namespace plait {

// The most bytes that it has had resident.
int64_t peak_memory();

// Returns the heap's free pages to the system, and those of the library that holds `code`, which it maps again on use.
void give_back_memory(const void* code);

}  // namespace plait
