// A Python object as one argument of a kernel, for the length of a call.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plait/plait.hpp"

namespace plait::python {

namespace nb = nanobind;

[[noreturn]] void refuse(const plait_parameter& parameter, const std::string& fault);
// As NumPy spells it: "float32"
std::string type_name(const plait_parameter& parameter);

// Stands for plait._tensors.Tensors, which is made only for a call that has a tensor.
class Tensors {
 public:
  // With None, the stream is PyTorch's current one for PyTorch's tensors, and otherwise the default one.
  explicit Tensors(nb::handle stream);

  nb::object admit(nb::handle value, const plait_parameter& parameter, bool is_written);
  [[nodiscard]] nb::object allocate(const plait_parameter& parameter, const std::vector<int64_t>& shape) const;
  [[nodiscard]] void* stream() const;
  void finish() const;

 private:
  std::optional<uintptr_t> given_;
  nb::object own_;
};

class Argument {
 public:
  Argument() = default;
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;
  ~Argument() { PyBuffer_Release(&buffer_); }

  // Returns the pointer that plait_kernel_call takes.
  const void* bind(nb::handle value, const plait_parameter& parameter, Tensors& tensors);

  // An array whose layout the kernel cannot take goes through a dense copy. These three need no GIL.
  static void check_copies_apart(std::span<const Argument> arguments);
  void copy_in();
  void copy_out();

 private:
  void bind_scalar(nb::handle value);
  bool bind_buffer(nb::handle value);
  void bind_tensor(nb::handle value, Tensors& tensors);
  void settle_layout();
  void copy(bool inwards, int32_t dimension, std::byte* outer, std::byte*& inner) const;
  [[nodiscard]] std::pair<const std::byte*, const std::byte*> bounds() const;
  [[nodiscard]] bool cells_overlap() const;
  [[nodiscard]] bool is_written() const { return parameter_->role == PLAIT_OUTPUT || parameter_->role == PLAIT_INOUT; }

  const plait_parameter* parameter_ = nullptr;
  uint64_t scalar_ = 0;
  Py_buffer buffer_{};
  nb::ndarray<nb::ro> tensor_;
  plait_array array_{};
  std::byte* data_ = nullptr;
  std::vector<int64_t> steps_;  // the strides in bytes, then in elements
  size_t copied_bytes_ = 0;
  std::vector<std::byte> copy_;
};

}  // namespace plait::python
