// Python's stable ABI from C++. A binding library would tie the module to one version of Python before 3.12.
#pragma once

#include <Python.h>

#include <memory>
#include <string>
#include <utility>

#include "plait/plait.hpp"

namespace plait::python {

// Python's own exception is already set.
struct Raised {};

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

// Takes the new reference that a call to Python has returned.
inline Object owned(PyObject* result) { return result != nullptr ? Object(result) : throw Raised(); }
inline Object shared(PyObject* borrowed) { return Object(Py_NewRef(borrowed)); }
inline Object imported(const char* module, const char* name) {
  return owned(PyObject_GetAttrString(owned(PyImport_ImportModule(module)).get(), name));
}

// A diagnostic quotes its source, which need not be valid UTF-8.
inline Object string_of(std::string_view text) {
  return owned(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

inline std::string text_of(PyObject* value) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value, &size);
  return text != nullptr ? std::string(text, size) : throw Raised();
}

inline int64_t integer_of(PyObject* value) {
  const int64_t number = PyLong_AsLongLong(value);
  return PyErr_Occurred() == nullptr ? number : throw Raised();
}

// A C++ object that Python holds, and frees.
template <typename T>
Object capsule_of(T value) {
  const auto free = [](PyObject* capsule) { delete static_cast<T*>(PyCapsule_GetPointer(capsule, typeid(T).name())); };
  auto held = std::make_unique<T>(std::move(value));
  Object capsule = owned(PyCapsule_New(held.get(), typeid(T).name(), free));
  std::ignore = held.release();
  return capsule;
}

template <typename T>
T& held_in(PyObject* capsule) {
  void* held = PyCapsule_GetPointer(capsule, typeid(T).name());
  return held != nullptr ? *static_cast<T*>(held) : throw Raised();
}

// Runs `work` without the GIL.
template <typename Work>
auto unlocked(const Work& work) {
  const std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> state(PyEval_SaveThread(), PyEval_RestoreThread);
  return work();
}

// The same for work that may compile. After Ctrl-C, Python's handler raises, or else the work starts again.
template <typename Work>
auto interruptibly(const Work& work) {
  while (true) {
    try {
      return unlocked(work);
    } catch (const Error& error) {
      if (error.kind() != "interrupted") throw;
    }
    if (PyErr_CheckSignals() != 0) throw Raised();
  }
}

// Makes the exception that is being handled Python's.
void raise_in_python();

// What `work` returns, for Python to own, or null with an exception set.
template <typename Work>
PyObject* for_python(const Work& work) {
  try {
    return work().release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::exception&) {
    raise_in_python();
    return nullptr;
  }
}

}  // namespace plait::python
