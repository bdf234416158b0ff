#include "argument.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "api/private.h"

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
  if (format == "Zf" || format == "Zd") return PLAIT_COMPLEX;
  if (is_among("fde")) return PLAIT_FLOAT;
  if (is_among("bhilqn")) return PLAIT_INT;
  if (is_among("BHILQN")) return PLAIT_UINT;
  return is_among("?") ? PLAIT_BOOL : kUnknownType;
}

// DLPack's DLManagedTensorVersioned. The older DLManagedTensor starts with its array.
struct VersionedTensor {
  uint32_t major;
  uint32_t minor;
  void* manager;
  void* deleter;
  uint64_t flags;
  plait_array array;
};
constexpr uint64_t kReadOnly = 1;
enum DeviceType : uint8_t { kCuda = 2, kCudaHost = 3, kRocmHost = 11, kCudaManaged = 13 };

// Pinned memory is the host's, and a CUDA kernel uses managed memory in place.
int32_t memory_type_of(int32_t device_type) {
  if (device_type == kCudaHost || device_type == kRocmHost) return PLAIT_CPU;
  return device_type == kCudaManaged ? kCuda : device_type;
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
    case PLAIT_COMPLEX: return "complex" + bits;
    default: return "bool";
  }
}

Tensors::Tensors(PyObject* stream) : given_(shared(stream)) {
  if (stream == Py_None) return;
  if (PyObject_HasAttrString(stream, "cuda_stream") != 0) given_ = owned(PyObject_GetAttrString(stream, "cuda_stream"));
  given_.reset(PyNumber_Index(given_.get()));
  if (given_) PyLong_AsSize_t(given_.get());
  if (PyErr_Occurred() == nullptr) return;
  PyErr_Clear();
  throw Error("input", "error: stream must be a torch.cuda.Stream, or a stream's handle as an integer");
}

PyObject* Tensors::own() {
  if (!own_) own_ = owned(PyObject_CallFunction(imported("plait._tensors", "Tensors").get(), "(O)", given_.get()));
  return own_.get();
}

Object Tensors::admit(PyObject* value, const plait_parameter& parameter, bool is_written) {
  return owned(PyObject_CallMethod(own(), "admit", "sOsO", parameter.name, value, type_name(parameter).c_str(),
                                   is_written ? Py_True : Py_False));
}

Object Tensors::allocate(const plait_parameter& parameter, PyObject* shape) {
  return owned(PyObject_CallMethod(own(), "allocate", "sOs", parameter.name, shape, type_name(parameter).c_str()));
}

void* Tensors::stream() const {
  const Object handle = own_ ? owned(PyObject_GetAttrString(own_.get(), "stream")) : shared(given_.get());
  return handle.get() == Py_None ? nullptr : PyLong_AsVoidPtr(handle.get());
}

void Tensors::finish() const {
  if (own_) owned(PyObject_CallMethod(own_.get(), "finish", nullptr));
}

const void* Argument::bind(PyObject* value, const plait_parameter& parameter, Tensors& tensors) {
  parameter_ = &parameter;
  if (parameter.role == PLAIT_SCALAR) {
    bind_scalar(value);
    return scalar_.data();
  }
  if (!bind_buffer(value)) bind_tensor(value, tensors);
  settle_layout();
  return &array_;
}

void Argument::bind_scalar(PyObject* value) {
  const int code = parameter_->type_code;
  const int bits = parameter_->type_bits;
  bool fits = false;
  if (code == PLAIT_FLOAT || code == PLAIT_BFLOAT) {
    scalar_[0] = plait_private_float_bits(parameter_, PyFloat_AsDouble(value));
    fits = PyErr_Occurred() == nullptr;
  } else if (code == PLAIT_COMPLEX) {
    const Object number{PyUnicode_Check(value) ? nullptr
                                               : PyObject_CallFunctionObjArgs(
                                                     reinterpret_cast<PyObject*>(&PyComplex_Type), value, nullptr)};
    fits = number != nullptr;
    const plait_parameter part{.type_code = PLAIT_FLOAT, .type_bits = static_cast<uint8_t>(bits / 2)};
    if (fits)
      scalar_ = {plait_private_float_bits(&part, PyComplex_RealAsDouble(number.get())),
                 plait_private_float_bits(&part, PyComplex_ImagAsDouble(number.get()))};
    if (bits == 64) scalar_[0] |= scalar_[1] << 32;
  } else if (code == PLAIT_BOOL) {
    fits = PyBool_Check(value) || PyObject_IsInstance(value, imported("numpy", "bool_").get()) == 1;
    scalar_[0] = fits ? PyObject_IsTrue(value) : 0;
  } else if (const Object whole{PyNumber_Index(value)}) {
    scalar_[0] = code == PLAIT_INT ? PyLong_AsLongLong(whole.get()) : PyLong_AsUnsignedLongLong(whole.get());
    const uint64_t from_lowest = scalar_[0] + (code == PLAIT_INT ? uint64_t{1} << (bits - 1) : 0);
    fits = PyErr_Occurred() == nullptr && (bits == 64 || from_lowest >> bits == 0);
  }
  if (fits) return;
  PyErr_Clear();
  refuse(*parameter_, "takes one " + type_name(*parameter_) + ", not " + text_of(owned(PyObject_Repr(value)).get()));
}

// For NumPy's arrays this is several times quicker than DLPack.
bool Argument::bind_buffer(PyObject* value) {
  if (PyObject_CheckBuffer(value) == 0) return false;
  if (PyObject_GetBuffer(value, &buffer_, PyBUF_RECORDS_RO) != 0) {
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

void Argument::bind_tensor(PyObject* value, Tensors& tensors) {
  tensor_ = tensors.admit(value, *parameter_, is_written());
  if (!bind_buffer(tensor_.get())) return bind_capsule();
  array_.type_code = PLAIT_BFLOAT;
}

// The capsule stays unused, so that it frees the tensor itself when the call ends.
void Argument::bind_capsule() {
  if (PyCapsule_IsValid(tensor_.get(), "dltensor") != 0) {
    array_ = *static_cast<plait_array*>(PyCapsule_GetPointer(tensor_.get(), "dltensor"));
  } else {
    const auto* tensor = static_cast<VersionedTensor*>(PyCapsule_GetPointer(tensor_.get(), "dltensor_versioned"));
    if (tensor == nullptr || tensor->major != 1) refuse(*parameter_, "gives no tensor of DLPack 1");
    if ((tensor->flags & kReadOnly) != 0 && is_written()) refuse(*parameter_, "is written, but the array is read-only");
    array_ = tensor->array;
  }
  array_.data = static_cast<std::byte*>(array_.data) + std::exchange(array_.byte_offset, 0);
  array_.device_type = memory_type_of(array_.device_type);
  steps_.resize(2 * static_cast<size_t>(array_.rank));
  int64_t dense = 1;
  for (int32_t d = array_.rank; d-- > 0; dense *= array_.shape[d])
    steps_[d] = (array_.strides != nullptr ? array_.strides[d] : dense) * (array_.type_bits / 8);
  // A device's memory cannot be copied here, so the kernel judges its strides as they are.
  if (array_.device_type == PLAIT_CPU) array_.strides = nullptr;
}

void Argument::settle_layout() {
  const int32_t rank = array_.rank;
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
  if (std::ranges::none_of(arguments, [](const Argument& each) { return each.copied_bytes_ > 0; })) return;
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
