#include "argument.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/float_mode.h"

namespace plait::python {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(Py_ssize_t) == sizeof(int64_t));

// No kernel takes this, so it names the type that it wants.
constexpr uint8_t kUnknownType = 255;

uint8_t type_code_of(std::string_view format) {
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  const auto is_among = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  if (is_among("fde")) return PLAIT_FLOAT;
  if (is_among("bhilqn")) return PLAIT_INT;
  if (is_among("BHILQN")) return PLAIT_UINT;
  return is_among("?") ? PLAIT_BOOL : kUnknownType;
}

// The nearest float of 16 bits with this many bits of fraction, ties to even.
uint16_t half_bits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = ((2 * bias) + 1) << fraction_bits;
  if (std::isnan(value)) return 0x7fff;
  const int exponent = std::clamp(std::ilogb(value), 1 - bias, bias + 1);
  const double significand = std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
  const double size = std::min<double>(((exponent + bias - 1) << fraction_bits) + significand, infinity);
  return static_cast<uint16_t>(size) | (std::signbit(value) ? 0x8000 : 0);
}

// Pinned memory is the host's, and a CUDA kernel uses managed memory in place.
int32_t memory_type_of(int32_t device_type) {
  if (device_type == nb::device::cuda_host::value || device_type == nb::device::rocm_host::value) return PLAIT_CPU;
  return device_type == nb::device::cuda_managed::value ? nb::device::cuda::value : device_type;
}

}  // namespace

void refuse(const plait_parameter& parameter, const std::string& fault) {
  PyErr_Clear();
  throw Error("input", std::string("error: ") + parameter.name + " " + fault);
}

std::string type_name(const plait_parameter& parameter) {
  const std::string bits = std::to_string(parameter.type_bits);
  switch (parameter.type_code) {
    case PLAIT_INT: return "int" + bits;
    case PLAIT_UINT: return "uint" + bits;
    case PLAIT_FLOAT: return "float" + bits;
    case PLAIT_BFLOAT: return "bfloat" + bits;
    default: return "bool";
  }
}

Tensors::Tensors(nb::handle stream) {
  if (stream.is_none()) return;
  if (!nb::try_cast(nb::getattr(stream, "cuda_stream", stream), given_.emplace()))
    throw Error("input", "error: stream must be a torch.cuda.Stream, or a stream's handle as an integer");
}

nb::object Tensors::admit(nb::handle value, const plait_parameter& parameter, bool is_written) {
  if (!own_.is_valid()) own_ = nb::module_::import_("plait._tensors").attr("Tensors")(given_);
  return own_.attr("admit")(parameter.name, value, is_written);
}

nb::object Tensors::allocate(const plait_parameter& parameter, const std::vector<int64_t>& shape) const {
  return own_.is_valid() ? own_.attr("allocate")(parameter.name, shape, type_name(parameter).c_str()) : nb::none();
}

void* Tensors::stream() const {
  const auto handle = own_.is_valid() ? nb::cast<std::optional<uintptr_t>>(own_.attr("stream")) : given_;
  return reinterpret_cast<void*>(handle.value_or(0));
}

void Tensors::finish() const {
  if (own_.is_valid()) own_.attr("finish")();
}

const void* Argument::bind(nb::handle value, const plait_parameter& parameter, Tensors& tensors) {
  parameter_ = &parameter;
  if (parameter.role == PLAIT_SCALAR) {
    bind_scalar(value);
    return &scalar_;
  }
  if (!bind_buffer(value)) bind_tensor(value, tensors);
  settle_layout();
  return &array_;
}

void Argument::bind_scalar(nb::handle value) {
  const int code = parameter_->type_code;
  const int bits = parameter_->type_bits;
  bool fits = false;
  if (code == PLAIT_FLOAT || code == PLAIT_BFLOAT) {
    const DefaultFloatMode mode;
    const double real = PyFloat_AsDouble(value.ptr());
    fits = PyErr_Occurred() == nullptr;
    scalar_ = bits == 64   ? std::bit_cast<uint64_t>(real)
              : bits == 32 ? std::bit_cast<uint32_t>(static_cast<float>(real))
                           : half_bits(real, code == PLAIT_FLOAT ? 10 : 7);
  } else if (code == PLAIT_BOOL) {
    fits = PyBool_Check(value.ptr()) || nb::isinstance(value, nb::module_::import_("numpy").attr("bool_"));
    scalar_ = fits ? PyObject_IsTrue(value.ptr()) : 0;
  } else if (const nb::object whole = nb::steal(PyNumber_Index(value.ptr())); whole.is_valid()) {
    scalar_ = code == PLAIT_INT ? PyLong_AsLongLong(whole.ptr()) : PyLong_AsUnsignedLongLong(whole.ptr());
    const uint64_t from_lowest = scalar_ + (code == PLAIT_INT ? uint64_t{1} << (bits - 1) : 0);
    fits = PyErr_Occurred() == nullptr && (bits == 64 || from_lowest >> bits == 0);
  }
  if (fits) return;
  PyErr_Clear();
  refuse(*parameter_, "takes one " + type_name(*parameter_) + ", not " + nb::repr(value).c_str());
}

// For NumPy's arrays this is several times quicker than DLPack.
bool Argument::bind_buffer(nb::handle value) {
  if (PyObject_CheckBuffer(value.ptr()) == 0) return false;
  if (PyObject_GetBuffer(value.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  if (buffer_.readonly != 0 && is_written()) refuse(*parameter_, "is written, but the array is read-only");
  const uint8_t code = type_code_of(buffer_.format == nullptr ? "B" : buffer_.format);
  array_ = {buffer_.buf, PLAIT_CPU,    0, buffer_.ndim, code, static_cast<uint8_t>(8 * buffer_.itemsize),
            1,           buffer_.shape};
  steps_.resize(2 * static_cast<size_t>(buffer_.ndim));
  if (buffer_.strides != nullptr) {
    std::copy_n(buffer_.strides, buffer_.ndim, steps_.begin());
  } else {
    PyBuffer_FillContiguousStrides(buffer_.ndim, buffer_.shape, steps_.data(), static_cast<int>(buffer_.itemsize), 'C');
  }
  return true;
}

void Argument::bind_tensor(nb::handle value, Tensors& tensors) {
  nb::ndarray<> writable;
  const nb::object ready = tensors.admit(value, *parameter_, is_written());
  if (is_written() && nb::try_cast(ready, writable, false)) {
    tensor_ = nb::ndarray<nb::ro>(writable);
  } else if (value.is_none() || !nb::try_cast(ready, tensor_, false)) {
    refuse(*parameter_, std::string("must be an array of ") + type_name(*parameter_) + ", not " +
                            nb::inst_name(value).c_str() + "\n  hint: numpy.asarray makes one");
  } else if (is_written()) {
    refuse(*parameter_, "is written, but the array is read-only");
  }
  const nb::dlpack::dtype type = tensor_.dtype();
  array_ = {const_cast<void*>(tensor_.data()),
            memory_type_of(tensor_.device_type()),
            tensor_.device_id(),
            static_cast<int32_t>(tensor_.ndim()),
            type.code,
            type.bits,
            type.lanes,
            tensor_.shape_ptr()};
  steps_.resize(2 * tensor_.ndim());
  for (size_t d = 0; d < tensor_.ndim(); ++d) steps_[d] = tensor_.stride(d) * (type.bits / 8);
}

void Argument::settle_layout() {
  const int32_t rank = array_.rank;
  // A device's memory cannot be copied here, so the kernel judges its strides as they are.
  if (array_.device_type != PLAIT_CPU && rank > 0) array_.strides = tensor_.stride_ptr();
  // The kernel reports these.
  if (array_.device_type != PLAIT_CPU || array_.type_code != parameter_->type_code ||
      array_.type_bits != parameter_->type_bits || rank != parameter_->rank)
    return;
  const int64_t cell = array_.type_bits / 8;
  bool passes = reinterpret_cast<uintptr_t>(array_.data) % cell == 0;
  size_t bytes = cell;
  for (int32_t d = 0; d < rank; ++d) {
    if (array_.shape[d] > 1) passes = passes && (d + 1 == rank ? steps_[d] == cell : steps_[d] % cell == 0);
    steps_[rank + d] = steps_[d] / cell;
    bytes *= array_.shape[d];
  }
  if (bytes > 0) data_ = static_cast<std::byte*>(array_.data);
  if (passes) {
    array_.strides = steps_.data() + rank;
  } else {
    copied_bytes_ = bytes;
  }
}

std::pair<const std::byte*, const std::byte*> Argument::bounds() const {
  std::pair<const std::byte*, const std::byte*> ends(data_, data_ + (array_.type_bits / 8));
  for (int32_t d = 0; d < array_.rank; ++d)
    (steps_[d] < 0 ? ends.first : ends.second) += steps_[d] * (array_.shape[d] - 1);
  return ends;
}

bool Argument::cells_overlap() const {
  std::vector<std::pair<int64_t, int64_t>> dimensions;
  for (int32_t d = 0; d < array_.rank; ++d) {
    if (array_.shape[d] > 1) dimensions.emplace_back(std::abs(steps_[d]), array_.shape[d]);
  }
  std::ranges::sort(dimensions);
  int64_t covered = array_.type_bits / 8;
  for (const auto& [step, extent] : dimensions) {
    if (step < covered) return true;
    covered += step * (extent - 1);
  }
  return false;
}

// The kernel sees only the copies, so it cannot make these checks.
void Argument::check_copies_apart(std::span<const Argument> arguments) {
  for (const Argument& written : arguments) {
    if (written.data_ == nullptr || !written.is_written()) continue;
    const auto fail = [&](const std::string& fault) {
      throw Error("input", std::string("error: ") + written.parameter_->name + " is written, and " + fault);
    };
    if (written.copied_bytes_ > 0 && written.cells_overlap()) fail("its strides make its cells overlap");
    for (const Argument& other : arguments) {
      if (&other == &written || other.data_ == nullptr || other.copied_bytes_ + written.copied_bytes_ == 0) continue;
      if (other.bounds().first < written.bounds().second && written.bounds().first < other.bounds().second)
        fail(std::string("overlaps ") + other.parameter_->name);
    }
  }
}

void Argument::copy(bool inwards, int32_t dimension, std::byte* outer, std::byte*& inner) const {
  if (dimension == array_.rank) {
    const size_t cell = array_.type_bits / 8;
    std::memcpy(inwards ? inner : outer, inwards ? outer : inner, cell);
    inner += cell;
    return;
  }
  for (int64_t i = 0; i < array_.shape[dimension]; ++i)
    copy(inwards, dimension + 1, outer + (i * steps_[dimension]), inner);
}

void Argument::copy_in() {
  if (copied_bytes_ == 0) return;
  copy_.resize(copied_bytes_);
  std::byte* inner = copy_.data();
  array_.data = inner;
  if (parameter_->role != PLAIT_OUTPUT) copy(true, 0, data_, inner);
}

void Argument::copy_out() {
  std::byte* inner = copy_.data();
  if (copied_bytes_ > 0 && is_written()) copy(false, 0, data_, inner);
}

}  // namespace plait::python
