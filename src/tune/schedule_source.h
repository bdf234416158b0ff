// Kernels and schedules as text that stands alone.
#pragma once

#include <string>

#include "lang/module.h"

namespace plait {

// `module` with the schedules in `text` in place of its own. The text is not trusted: any other definition is an error.
Module with_schedules(Module module, const std::string& text);

// Whether the module has a param or a constant of this name.
bool is_bindable(const Module& module, const std::string& name);

// The module's kernels, functions and constants as one file, with no imports and no schedules.
std::string flattened(const Module& module, bool with_schedules = false);

}  // namespace plait
