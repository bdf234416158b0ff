// From an empty LLVM module to code.
#pragma once

#include <functional>

#include "backend/llvm/llvm_backend.h"

namespace llvm {
class Module;
}

namespace plait {

// Code that only checks arguments and calls other code is not worth the time that optimising it takes.
enum class Effort : uint8_t { Least, Full };

std::string compile_module(const std::string& name, const Target& target, CodeFormat format, PassTimes& times,
                           const std::function<void(llvm::Module&)>& fill, Effort effort = Effort::Full);

}  // namespace plait
