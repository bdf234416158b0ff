// The check of Nest::sorted_arguments.
#pragma once

#include <llvm/IR/Module.h>

#include "ir/nest.h"

namespace plait {

// Each array has so many i64s in a table: its begin, its end, whether it is empty, and one that the check fills in.
constexpr size_t kWordsOfASpan = 4;

// The function takes that table and the error, and returns a status.
llvm::Function* emit_overlap_check(llvm::Module& module, const Nest& nest, const std::string& symbol);

}  // namespace plait
