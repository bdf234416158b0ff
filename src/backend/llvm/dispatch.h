// One function that picks among several, by what the processor can do.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "target/target.h"

namespace plait {

struct DispatchedVersion {
  const Target* target;
  llvm::Function* function;
};

// Defines `symbol` to call the last of `versions` whose level and features the processor has.
void emit_dispatcher(const std::vector<DispatchedVersion>& versions, const std::string& symbol);

}  // namespace plait
