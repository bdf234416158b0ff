// Adding to a module that is already parsed.
#pragma once

#include <string>

#include "lang/module.h"

namespace plait {

// `module` with the definitions in `text` after its own. `path` means what it does to parse_module.
Module extend_module(Module module, std::string text, const std::string& path);

}  // namespace plait
