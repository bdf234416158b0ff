// The functions of plait._native that search for schedules. _native.pyi gives their arguments.
#pragma once

#include <span>

#include "objects.h"

namespace plait::python {

using Arguments = std::span<PyObject* const>;

Object tune(Arguments arguments);
Object new_worker(Arguments arguments);
Object run_worker(Arguments arguments);

}  // namespace plait::python
