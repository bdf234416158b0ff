// Compiling in two steps, with bytes between them that another process can load.
#pragma once

#include <memory>
#include <string>

#include "compile/code_cache.h"
#include "compile/compile.h"

namespace plait {

// Whether the target is a CPU whose code comes from LLVM. Only there do equal groups share their code.
bool is_llvm_cpu(const Target& target);
// Whether this machine also runs that code.
bool is_native(const Target& target);
// `cache` keeps the code of each of the kernel's groups, if it has some.
std::string native_object(ProvedNests nests, const Target& target, const LowerOptions& options, PassTimes& times,
                          const CodeCache* cache = nullptr);
std::unique_ptr<Executable> load_native(const std::string& object, PassTimes& times);

}  // namespace plait
