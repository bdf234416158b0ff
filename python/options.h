// The dictionaries that the package passes, whose values it has checked.
#pragma once

#include <algorithm>
#include <map>

#include "objects.h"

namespace plait::python {

inline PyObject* field_of(PyObject* dictionary, const char* name) {
  PyObject* value = PyDict_GetItemString(dictionary, name);
  return value != nullptr ? value : throw Error("internal", std::string("error: the package gives no ") + name);
}

template <typename Convert>
auto map_of(PyObject* dictionary, const Convert& convert) {
  std::map<std::string, decltype(convert(nullptr))> values;
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(dictionary, &at, &name, &value) != 0;) values[text_of(name)] = convert(value);
  return values;
}

inline Options options_of(PyObject* given) {
  const auto binding_of = [](PyObject* value) -> decltype(Options::bindings)::mapped_type {
    if (PyBool_Check(value)) return value == Py_True;
    if (PyFloat_Check(value)) return PyFloat_AsDouble(value);
    return integer_of(value);
  };
  const auto count_of = [&](const char* name) {
    return static_cast<int>(std::clamp<int64_t>(integer_of(field_of(given, name)), INT_MIN, INT_MAX));
  };
  return {.kernel = text_of(field_of(given, "kernel")),
          .schedule = text_of(field_of(given, "schedule")),
          .target = text_of(field_of(given, "target")),
          .threads = count_of("threads"),
          .sizes = map_of(field_of(given, "sizes"), integer_of),
          .bindings = map_of(field_of(given, "bindings"), binding_of),
          .symbol = text_of(field_of(given, "symbol")),
          .specialize = count_of("specialize")};
}

}  // namespace plait::python
