#pragma once

#include <nanobind/nanobind.h>

namespace plait::python {

// The function tune and the class Worker.
void add_tuning(nanobind::module_& module);

}  // namespace plait::python
