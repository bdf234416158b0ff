// From an empty LLVM module to code.
#pragma once

#include <functional>

#include "backend/llvm/llvm_backend.h"

namespace llvm {
class Module;
}

namespace plait {

std::string compile_module(const std::string& name, const Target& target, CodeFormat format, PassTimes& times,
                           const std::function<void(llvm::Module&)>& fill);

}  // namespace plait
