// A Python object as one argument of a kernel, for the length of a call.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "objects.h"

namespace plait::python {

[[noreturn]] void refuse(const plait_parameter& parameter, const std::string& fault);
// As NumPy spells it: "float32"
std::string type_name(const plait_parameter& parameter);

// Stands for plait._tensors.Tensors, which is made only for a call that has a tensor.
class Tensors {
 public:
  // With None, the stream is PyTorch's current one for PyTorch's tensors, and otherwise the default one.
  explicit Tensors(PyObject* stream);

  [[nodiscard]] bool are_present() const { return own_ != nullptr; }
  Object admit(PyObject* value, const plait_parameter& parameter, bool is_written);
  Object allocate(const plait_parameter& parameter, PyObject* shape);
  [[nodiscard]] void* stream() const;
  void finish() const;

 private:
  PyObject* own();

  Object given_;  // the stream's handle, or None
  Object own_;
};

class Argument {
 public:
  Argument() = default;
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;
  ~Argument() { PyBuffer_Release(&buffer_); }

  // Returns the pointer that plait_kernel_call takes.
  const void* bind(PyObject* value, const plait_parameter& parameter, Tensors& tensors);

  // An array whose layout the kernel cannot take goes through a dense copy. These three need no GIL.
  static void check_copies_apart(std::span<const Argument> arguments);
  void copy_in();
  void copy_out();

 private:
  void bind_scalar(PyObject* value);
  bool bind_buffer(PyObject* value);
  void bind_tensor(PyObject* value, Tensors& tensors);
  void bind_capsule();
  void settle_layout();
  void copy(bool inwards, int32_t dimension, std::byte* outer, std::byte*& inner) const;
  [[nodiscard]] std::pair<const std::byte*, const std::byte*> bounds() const;
  [[nodiscard]] bool cells_overlap() const;
  [[nodiscard]] bool is_written() const { return parameter_->role == PLAIT_OUTPUT || parameter_->role == PLAIT_INOUT; }

  const plait_parameter* parameter_ = nullptr;
  std::array<uint64_t, 2> scalar_{};
  Py_buffer buffer_{};
  Object tensor_;  // its DLPack capsule
  plait_array array_{};
  std::byte* data_ = nullptr;
  std::vector<int64_t> steps_;  // the strides in bytes, then in elements
  size_t copied_bytes_ = 0;
  std::vector<std::byte> copy_;
};

}  // namespace plait::python
