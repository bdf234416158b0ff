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

// The stream on which a call's device tensors are used.
class Stream {
 public:
  // With None, it is PyTorch's current stream for PyTorch's tensors, and otherwise the default one.
  explicit Stream(nb::handle given);

  // Asks a device tensor's owner to make it ready on this stream. Any other value is returned as it is.
  nb::object admit(nb::handle value);
  // A new tensor beside those that were admitted, or None if none was.
  [[nodiscard]] nb::object allocate(const plait_parameter& parameter, const std::vector<int64_t>& shape) const;
  [[nodiscard]] void* handle() const { return reinterpret_cast<void*>(handle_.value_or(0)); }

 private:
  std::optional<uintptr_t> handle_;
  nb::object first_;
};

class Argument {
 public:
  Argument() = default;
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;
  ~Argument() { PyBuffer_Release(&buffer_); }

  // Returns the pointer that plait_kernel_call takes.
  const void* bind(nb::handle value, const plait_parameter& parameter, Stream& stream);

  // An array whose layout the kernel cannot take goes through a dense copy. These three need no GIL.
  static void check_copies_apart(std::span<const Argument> arguments);
  void copy_in();
  void copy_out();

 private:
  void bind_scalar(nb::handle value);
  bool bind_buffer(nb::handle value);
  void bind_tensor(nb::handle value, Stream& stream);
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
