// Digests of what decides a kernel's meaning and its code. Comments, file names and other kernels do not count.
#pragma once

#include <string>
#include <vector>

#include "ir/algorithm.h"
#include "ir/directive.h"
#include "lower/lower.h"

namespace plait {

// Both take an algorithm as it is elaborated, before it is checked.
std::string fingerprint_of(const Algorithm& algorithm);
// Null `variants` stand for auto, which the rest decides.
std::string code_key(const Algorithm& algorithm, const std::vector<Variant>* variants, const Target& target,
                     const LowerOptions& options);

// For the machine code of a module of LLVM's, from its text.
std::string module_key(const std::string& module, const Target& target);

// A target's name and all that describes it but its threads.
std::string fingerprint_of(const Target& target);

// The linker's id of the very program or library that holds this compiler; empty if it has none.
const std::string& build_id();

}  // namespace plait
