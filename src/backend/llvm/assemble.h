// How many bytes assembly takes. This header shows none of LLVM.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "target/target.h"

namespace plait {

// Assembles the text, and gives each symbol's place in its section.
std::map<std::string, int64_t> symbol_offsets(const std::string& assembly, const Target& target);

}  // namespace plait
