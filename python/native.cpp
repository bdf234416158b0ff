// The module plait._native. _native.pyi gives the arguments of its functions.
#include <optional>

#include "api/private.h"
#include "kernel.h"
#include "options.h"
#include "tuning.h"

namespace plait::python {
namespace {

Object load(Arguments arguments) {
  const char* path = PyBytes_AsString(arguments[0]);
  if (path == nullptr) throw Raised();
  return capsule_of(Module::load({path, static_cast<size_t>(PyBytes_Size(arguments[0]))}));
}

Object parse(Arguments arguments) { return capsule_of(Module::parse(text_of(arguments[0]))); }

Object extended(Arguments arguments) {
  return capsule_of(held_in<Module>(arguments[0]).extended(text_of(arguments[1])));
}

Object kernels(Arguments arguments) {
  Object names = owned(PyList_New(0));
  while (const char* name = plait_module_kernel(held_in<Module>(arguments[0]).get(), PyList_Size(names.get()))) {
    if (PyList_Append(names.get(), string_of(name).get()) != 0) throw Raised();
  }
  return names;
}

Object whole_text(Arguments arguments) {
  std::string text;
  const auto take = [](void* user, const char* bytes, size_t size) {
    static_cast<std::string*>(user)->assign(bytes, size);
  };
  detail::checked(plait_private_module_text, held_in<Module>(arguments[0]).get(), +take, &text);
  return string_of(text);
}

Object cache_find(Arguments arguments) {
  std::optional<std::string> found;
  const auto take = [](void* user, const char* bytes, size_t size) {
    static_cast<std::optional<std::string>*>(user)->emplace(bytes, size);
  };
  detail::checked(plait_private_cache_find, text_of(arguments[0]).c_str(), +take, &found);
  return found ? owned(PyBytes_FromStringAndSize(found->data(), std::ssize(*found))) : shared(Py_None);
}

Object cache_store(Arguments arguments) {
  char* bytes = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(arguments[2], &bytes, &size) != 0) throw Raised();
  detail::checked(plait_private_cache_store, text_of(arguments[0]).c_str(), text_of(arguments[1]).c_str(), bytes, size);
  return shared(Py_None);
}

Object compile(Arguments arguments) {
  const Module& module = held_in<Module>(arguments[0]);
  const Options options = options_of(arguments[1]);
  return capsule_of(interruptibly([&] { return module.compile(options); }));
}

template <Object (*kFunction)(Arguments), size_t kCount>
PyMethodDef function(const char* name) {
  const auto call = [](PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
    if (count != kCount) return PyErr_Format(PyExc_TypeError, "this function takes %zu arguments", kCount);
    return for_python([&] { return kFunction({arguments, kCount}); });
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+call)), METH_FASTCALL, nullptr};
}

Object native_module() {
  static std::array functions = {function<load, 1>("load"),
                                 function<parse, 1>("parse"),
                                 function<extended, 2>("extended"),
                                 function<kernels, 1>("kernels"),
                                 function<whole_text, 1>("whole_text"),
                                 function<cache_find, 1>("cache_find"),
                                 function<cache_store, 3>("cache_store"),
                                 function<compile, 2>("compile"),
                                 function<tune, 3>("tune"),
                                 function<new_worker, 1>("new_worker"),
                                 function<run_worker, 2>("run_worker"),
                                 PyMethodDef{}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plait._native", nullptr, -1, functions.data()};
  Object module = owned(PyModule_Create(&definition));
  if (PyModule_AddStringConstant(module.get(), "__version__", plait_version()) != 0 ||
      PyModule_AddObjectRef(module.get(), "Callable", kernel_type().get()) != 0)
    throw Raised();
  plait_private_catch_interrupts();
  return module;
}

}  // namespace

void raise_in_python() {
  try {
    throw;
  } catch (const Error& error) {
    for_python([&]() -> Object {
      const Object text = string_of(error.what());
      const Object arguments = owned(Py_BuildValue("sO", error.kind().c_str(), text.get()));
      PyErr_SetObject(imported("plait._errors", "Error").get(), arguments.get());
      return nullptr;
    });
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace plait::python

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): Python looks for this name
PyMODINIT_FUNC PyInit__native() { return plait::python::for_python(plait::python::native_module); }
