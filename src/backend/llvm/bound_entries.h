// The functions of a kernel's bound form, for files that other programs link.
#pragma once

#include <llvm/IR/Function.h>

#include <string>

#include "ir/nest.h"

namespace plait {

// Defines `symbol`_prepare, _run and _release around the two halves of lower/halves.h. `whole` is the plain kernel.
void emit_bound_entries(const Nest& whole, llvm::Function* first, llvm::Function* second, const std::string& symbol);

}  // namespace plait
