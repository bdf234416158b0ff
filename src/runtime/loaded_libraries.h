// The shared libraries that the program has loaded, for itself or for a plug-in.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace plait {

// It changes whenever another is loaded, and is quick to ask for.
uint64_t libraries_ever_loaded();

// Handles for dlsym, in the order of loading, of those whose file names start with one of these.
std::vector<void*> loaded_libraries(const std::vector<std::string>& prefixes);

}  // namespace plait
