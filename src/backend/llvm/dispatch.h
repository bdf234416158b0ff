// One function that picks among several, by what the processor can do.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

namespace plait {

// Defines `symbol` to call the last of `versions` whose "target-cpu", an x86 level, the processor has.
void emit_dispatcher(const std::vector<llvm::Function*>& versions, const std::string& symbol);

}  // namespace plait
