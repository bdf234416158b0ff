#include "kernel.h"

#include <algorithm>
#include <map>

#include "api/private.h"
#include "argument.h"

namespace plait::python {
namespace {

using StageTimes = std::map<std::string, double>;

class Callable {
 public:
  explicit Callable(Kernel kernel) : kernel_(std::move(kernel)), empty_(imported("numpy", "empty")) {
    const Object dtype = imported("numpy", "dtype");
    while (const plait_parameter* parameter = plait_kernel_parameter(kernel_.get(), parameters_.size())) {
      parameters_.push_back(parameter);
      if (parameter->role != PLAIT_OUTPUT) continue;
      output_types_.push_back(parameter->type_code == PLAIT_BFLOAT
                                  ? nullptr
                                  : owned(PyObject_CallFunction(dtype.get(), "s", type_name(*parameter).c_str())));
    }
  }

  [[nodiscard]] Object call(PyObject* given, PyObject* out, PyObject* stream, StageTimes* times = nullptr) const {
    const size_t inputs = parameters_.size() - output_types_.size();
    const auto count = static_cast<size_t>(PyTuple_Size(given));
    if (count != inputs) miscounted("the arguments", 0, inputs, count);
    Tensors tensors(stream);
    std::vector<Argument> arguments(parameters_.size());
    std::vector<const void*> pointers(parameters_.size());
    for (size_t i = 0; i < inputs; ++i)
      pointers[i] = arguments[i].bind(PyTuple_GetItem(given, static_cast<Py_ssize_t>(i)), *parameters_[i], tensors);

    const bool is_tuple = PyTuple_Check(out);
    if (const size_t outs = is_tuple ? PyTuple_Size(out) : 1; out != Py_None && outs != output_types_.size())
      miscounted("out", inputs, parameters_.size(), outs);
    Object results = owned(PyTuple_New(std::ssize(output_types_)));
    for (size_t i = inputs; i < parameters_.size(); ++i) {
      const auto place = static_cast<Py_ssize_t>(i - inputs);
      Object result = shared(is_tuple ? PyTuple_GetItem(out, place) : out);
      if (result.get() == Py_None) result = allocate(pointers, i, output_types_[place].get(), tensors);
      pointers[i] = arguments[i].bind(result.get(), *parameters_[i], tensors);
      PyTuple_SetItem(results.get(), place, result.release());
    }
    plait_set_stream(tensors.stream());
    interruptibly([&] {
      Argument::check_copies_apart(arguments);
      for (Argument& argument : arguments) argument.copy_in();
      const auto add = [](void* user, const char* stage, double seconds) {
        (*static_cast<StageTimes*>(user))[stage] = seconds;
      };
      times == nullptr
          ? detail::checked(plait_kernel_call, kernel_.get(), pointers.data(), pointers.size())
          : detail::checked(plait_private_call_timed, kernel_.get(), pointers.data(), pointers.size(), +add, times);
      for (Argument& argument : arguments) argument.copy_out();
    });
    tensors.finish();
    if (output_types_.size() > 1) return results;
    return shared(output_types_.empty() ? Py_None : PyTuple_GetItem(results.get(), 0));
  }

  // `given` maps the names of the const arguments to their values, and `files` some of them to a descriptor and an
  // offset.
  [[nodiscard]] Kernel bind(PyObject* given, PyObject* files) const {
    std::vector<const plait_parameter*> bound;
    std::ranges::copy_if(parameters_, std::back_inserter(bound), &plait_parameter::is_const);
    std::string names;
    for (const plait_parameter* parameter : bound) names += (names.empty() ? "" : ", ") + std::string(parameter->name);
    const auto value_of = [&](const plait_parameter* parameter) {
      return PyDict_GetItemString(given, parameter->name);
    };
    if (!bound.empty() && (PyDict_Size(given) != std::ssize(bound) || !std::ranges::all_of(bound, value_of)))
      throw Error("input",
                  "error: bind takes all of the const arguments by name, and no other\n  hint: they are " + names);
    Tensors tensors(Py_None);
    std::vector<Argument> arguments(bound.size());
    std::vector<const void*> pointers;
    for (const plait_parameter* parameter : bound)
      pointers.push_back(arguments[pointers.size()].bind(value_of(parameter), *parameter, tensors));
    std::vector<plait_private_place> places;
    for (const plait_parameter* parameter : bound) {
      PyObject* pair = PyDict_GetItemString(files, parameter->name);
      if (plait_private_place place{parameter->name}; pair != nullptr)
        PyArg_ParseTuple(pair, "iL", &place.descriptor, &place.offset) != 0 ? places.push_back(place) : throw Raised();
    }
    return interruptibly([&] {
      for (Argument& argument : arguments) argument.copy_in();
      return Kernel(detail::checked(plait_private_bind, kernel_.get(), pointers.data(), pointers.size(), places.data(),
                                    places.size()));
    });
  }

  [[nodiscard]] Object emit(const std::string& form) const {
    const std::string_view bytes = interruptibly([&] { return kernel_.emit(form); });
    const bool is_binary = form == "o" || form == "a" || form == "so" || form == "hsaco";
    return is_binary ? owned(PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes))) : string_of(bytes);
  }

  [[nodiscard]] std::string description() const {
    std::array<std::string, 2> sides;
    for (const plait_parameter* parameter : parameters_) {
      std::string& side = sides[parameter->role == PLAIT_OUTPUT ? 1 : 0];
      side += (side.empty() ? "" : ", ") +
              std::string(parameter->role == PLAIT_INOUT ? "inout "
                          : parameter->is_const != 0     ? "const "
                                                         : "") +
              parameter->name + ": " + type_name(*parameter);
      for (int32_t d = 0; d < parameter->rank; ++d) side += d == 0 ? "[:" : ", :";
      if (parameter->rank > 0) side += "]";
    }
    return "<plait.Kernel (" + sides[0] + ") -> (" + sides[1] + ")>";
  }

 private:
  [[noreturn]] void miscounted(const std::string& what, size_t first, size_t end, size_t count) const {
    std::string names;
    for (size_t i = first; i < end; ++i) names += (i == first ? "" : ", ") + std::string(parameters_[i]->name);
    throw Error("input", "error: " + what + " must be (" + names + "), but the call gives " + std::to_string(count) +
                             "\n  hint: outputs go in out=, as a tuple if there are several");
  }

  // `type` is null if NumPy has none.
  [[nodiscard]] Object allocate(const std::vector<const void*>& pointers, size_t index, PyObject* type,
                                Tensors& tensors) const {
    const plait_parameter& parameter = *parameters_[index];
    std::vector<int64_t> extents(parameter.rank);
    interruptibly([&] {
      detail::checked(plait_kernel_shape, kernel_.get(), pointers.data(), pointers.size(), index, extents.data());
    });
    const Object shape = owned(PyTuple_New(parameter.rank));
    for (int32_t d = 0; d < parameter.rank; ++d)
      PyTuple_SetItem(shape.get(), d, owned(PyLong_FromLongLong(extents[d])).release());
    if (type == nullptr || tensors.are_present()) return tensors.allocate(parameter, shape.get());
    return owned(PyObject_CallFunctionObjArgs(empty_.get(), shape.get(), type, nullptr));
  }

  Kernel kernel_;
  Object empty_;
  std::vector<const plait_parameter*> parameters_;
  std::vector<Object> output_types_;
};

struct KernelObject {
  PyObject base;
  Callable* callable;
};

Callable*& callable_of(PyObject* self) { return reinterpret_cast<KernelObject*>(self)->callable; }

PyObject* create_kernel(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  return for_python([&] {
    PyObject* compiled = nullptr;
    if (PyArg_ParseTuple(arguments, "O!:Kernel", &PyCapsule_Type, &compiled) == 0) throw Raised();
    Object self = owned(PyType_GenericAlloc(type, 0));
    callable_of(self.get()) = new Callable(held_in<Kernel>(compiled));
    return self;
  });
}

void free_kernel(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete callable_of(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(reinterpret_cast<PyObject*>(type));
}

PyObject* call_kernel(PyObject* self, PyObject* arguments, PyObject* keywords) {
  PyObject* out = Py_None;
  PyObject* stream = Py_None;
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; keywords != nullptr && PyDict_Next(keywords, &at, &name, &value) != 0;) {
    const bool is_out = PyUnicode_CompareWithASCIIString(name, "out") == 0;
    if (!is_out && PyUnicode_CompareWithASCIIString(name, "stream") != 0)
      return PyErr_Format(PyExc_TypeError, "a kernel takes its arguments by position, and has no keyword %R", name);
    (is_out ? out : stream) = value;
  }
  return for_python([&] { return callable_of(self)->call(arguments, out, stream); });
}

PyObject* time_stages(PyObject* self, PyObject* given) {
  return for_python([&] {
    PyObject* arguments = nullptr;
    PyObject* out = nullptr;
    if (PyArg_ParseTuple(given, "O!O", &PyTuple_Type, &arguments, &out) == 0) throw Raised();
    StageTimes times;
    const Object results = callable_of(self)->call(arguments, out, Py_None, &times);
    Object seconds = owned(PyDict_New());
    for (const auto& [stage, own] : times) {
      if (PyDict_SetItemString(seconds.get(), stage.c_str(), owned(PyFloat_FromDouble(own)).get()) != 0) throw Raised();
    }
    return seconds;
  });
}

PyObject* describe_kernel(PyObject* self) {
  return for_python([&] { return string_of(callable_of(self)->description()); });
}

PyObject* emit_form(PyObject* self, PyObject* form) {
  return for_python([&] { return callable_of(self)->emit(text_of(form)); });
}

PyObject* bind_arguments(PyObject* self, PyObject* arguments) {
  PyObject* given = nullptr;
  PyObject* files = nullptr;
  if (PyArg_ParseTuple(arguments, "OO", &given, &files) == 0) return nullptr;
  return for_python([&] { return capsule_of(callable_of(self)->bind(given, files)); });
}

}  // namespace

Object kernel_type() {
  static std::array<PyMethodDef, 4> methods = {{{"_emit", emit_form, METH_O, nullptr},
                                                {"_bind", bind_arguments, METH_VARARGS, nullptr},
                                                {"_stage_times", time_stages, METH_VARARGS, nullptr}}};
  std::array<PyType_Slot, 6> slots = {{{Py_tp_new, reinterpret_cast<void*>(create_kernel)},
                                       {Py_tp_dealloc, reinterpret_cast<void*>(free_kernel)},
                                       {Py_tp_call, reinterpret_cast<void*>(call_kernel)},
                                       {Py_tp_repr, reinterpret_cast<void*>(describe_kernel)},
                                       {Py_tp_methods, methods.data()}}};
  PyType_Spec spec = {"plait._native.Callable", sizeof(KernelObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                      slots.data()};
  return owned(PyType_FromSpec(&spec));
}

}  // namespace plait::python
