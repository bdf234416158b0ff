// The module plait._native.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "argument.h"
#include "tuning.h"

namespace plait::python {
namespace {

class Callable {
 public:
  explicit Callable(Kernel kernel) : kernel_(std::move(kernel)) {
    const nb::module_ numpy = nb::module_::import_("numpy");
    empty_ = numpy.attr("empty");
    while (const plait_parameter* parameter = plait_kernel_parameter(kernel_.get(), parameters_.size())) {
      parameters_.push_back(parameter);
      if (parameter->role != PLAIT_OUTPUT) continue;
      output_types_.push_back(parameter->type_code == PLAIT_BFLOAT ? nb::none()
                                                                   : numpy.attr("dtype")(type_name(*parameter)));
    }
  }

  [[nodiscard]] nb::object call(const nb::args& given, nb::handle out, nb::handle on) const {
    const size_t inputs = parameters_.size() - output_types_.size();
    if (given.size() != inputs) miscounted("the arguments", 0, inputs, given.size());
    Tensors tensors(on);
    std::vector<Argument> arguments(parameters_.size());
    std::vector<const void*> pointers(parameters_.size());
    for (size_t i = 0; i < inputs; ++i) pointers[i] = arguments[i].bind(given[i], *parameters_[i], tensors);

    const bool is_tuple = nb::isinstance<nb::tuple>(out);
    if (const size_t count = is_tuple ? nb::len(out) : 1; !out.is_none() && count != output_types_.size())
      miscounted("out", inputs, parameters_.size(), count);
    auto results = nb::steal<nb::tuple>(PyTuple_New(std::ssize(output_types_)));
    if (!results.is_valid()) throw nb::python_error();
    for (size_t i = inputs; i < parameters_.size(); ++i) {
      nb::object result = is_tuple ? nb::object(out[i - inputs]) : nb::borrow(out);
      if (result.is_none()) result = allocate(pointers, i, output_types_[i - inputs], tensors);
      pointers[i] = arguments[i].bind(result, *parameters_[i], tensors);
      PyTuple_SET_ITEM(results.ptr(), i - inputs, result.release().ptr());
    }
    plait_set_stream(tensors.stream());
    {
      const nb::gil_scoped_release unlocked;
      Argument::check_copies_apart(arguments);
      for (Argument& argument : arguments) argument.copy_in();
      detail::checked(plait_kernel_call, kernel_.get(), pointers.data(), pointers.size());
      for (Argument& argument : arguments) argument.copy_out();
    }
    tensors.finish();
    if (results.size() > 1) return results;
    return results.size() == 1 ? nb::object(results[0]) : nb::none();
  }

  [[nodiscard]] nb::object emit(const std::string& form) const {
    std::string_view bytes;
    {
      const nb::gil_scoped_release unlocked;
      bytes = kernel_.emit(form);
    }
    if (form == "o" || form == "a" || form == "so" || form == "hsaco") return nb::bytes(bytes.data(), bytes.size());
    return nb::str(bytes.data(), bytes.size());
  }

  [[nodiscard]] std::string description() const {
    std::array<std::string, 2> sides;
    for (const plait_parameter* parameter : parameters_) {
      std::string& side = sides[parameter->role == PLAIT_OUTPUT ? 1 : 0];
      side += (side.empty() ? "" : ", ") + std::string(parameter->role == PLAIT_INOUT ? "inout " : "") +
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

  [[nodiscard]] nb::object allocate(const std::vector<const void*>& pointers, size_t index, nb::handle type,
                                    const Tensors& tensors) const {
    const plait_parameter& parameter = *parameters_[index];
    std::vector<int64_t> shape(parameter.rank);
    detail::checked(plait_kernel_shape, kernel_.get(), pointers.data(), pointers.size(), index, shape.data());
    if (nb::object tensor = tensors.allocate(parameter, shape); !tensor.is_none()) return tensor;
    if (type.is_none()) refuse(parameter, "holds bf16, which NumPy lacks\n  hint: pass a PyTorch tensor in out=");
    return empty_(shape, type);
  }

  Kernel kernel_;
  std::vector<const plait_parameter*> parameters_;
  nb::object empty_;
  std::vector<nb::object> output_types_;
};

void raise_in_python(const std::exception_ptr& exception, void* type) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    // A diagnostic quotes its source, which need not be valid UTF-8.
    const std::string_view text = error.what();
    const nb::object decoded = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
    PyErr_SetObject(static_cast<PyObject*>(type), nb::make_tuple(error.kind(), decoded).ptr());
  }
}

std::vector<std::string> kernels_of(const Module& module) {
  std::vector<std::string> names;
  while (const char* name = plait_module_kernel(module.get(), names.size())) names.emplace_back(name);
  return names;
}

Callable compile(const Module& module, const std::string& kernel, const std::string& schedule,
                 const std::string& target, int threads, const decltype(Options::sizes)& sizes,
                 const decltype(Options::bindings)& bindings, const std::string& symbol, int specialize) {
  return Callable([&] {
    const nb::gil_scoped_release unlocked;
    return module.compile({kernel, schedule, target, threads, sizes, bindings, symbol, specialize});
  }());
}

}  // namespace
}  // namespace plait::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): the macro declares it
  namespace nb = nanobind;
  using plait::Module;
  using plait::python::Callable;
  module.attr("__version__") = plait_version();
  nb::object error_type = nb::module_::import_("plait._errors").attr("Error");
  nb::register_exception_translator(plait::python::raise_in_python, error_type.release().ptr());

  nb::class_<Callable>(module, "Kernel", nb::is_final(),
                       "A compiled kernel, which any number of threads may call at once.")
      .def("__call__", &Callable::call, nb::arg("arguments"), nb::arg("out").none() = nb::none(),
           nb::arg("stream").none() = nb::none())
      .def("__repr__", &Callable::description)
      .def("emit", &Callable::emit, nb::arg("form"));
  nb::class_<Module>(module, "Module", nb::is_final())
      .def_static("load", [](const nb::bytes& path) { return Module::load({path.c_str(), path.size()}); })
      .def_static("parse", &Module::parse)
      .def("extended", &Module::extended)
      .def("kernels", plait::python::kernels_of)
      .def("compile", plait::python::compile);
  plait::python::add_tuning(module);
}
