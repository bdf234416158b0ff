// Compiling in two steps, with bytes between them that another process can load.
#pragma once

#include <memory>
#include <string>

#include "compile/compile.h"

namespace plait {

// Whether the target's code is an object file from LLVM that this machine runs.
bool is_native(const Target& target);
std::string native_object(ProvedNests nests, const Target& target, const LowerOptions& options, PassTimes& times);
std::unique_ptr<Executable> load_native(const std::string& object, PassTimes& times);

}  // namespace plait
