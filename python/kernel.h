// The type plait._native.Callable, from which plait.Kernel derives.
#pragma once

#include "objects.h"

namespace plait::python {

Object kernel_type();

}  // namespace plait::python
