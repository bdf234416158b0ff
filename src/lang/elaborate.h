// Syntax to a typed algorithm.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/algorithm.h"
#include "lang/module.h"

namespace plait {

using SizeValues = std::map<std::string, int64_t>;

// Among the bindings, this asks for the kernel whose const arguments are known ahead of its calls.
inline const std::string kBoundForm = "#bound";

// Sizes in `known` become constants. `bindings` override the constants that they name.
Algorithm elaborate(const Module& module, const syntax::Kernel& kernel, const SizeValues& known,
                    const Bindings& bindings);

}  // namespace plait
