// The host's code is a few tests and loops, so it is interpreted.
#include "backend/gpu/host.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <utility>

#include "ir/evaluate.h"
#include "lower/passes.h"

namespace plait {
namespace {

struct Failure {
  int status = PLAIT_BAD_INPUT;
  plait_error error{};
};

int64_t scalar_at(const void* bytes, Scalar scalar) {
  int64_t bits = 0;
  std::memcpy(&bits, bytes, bytes_of(scalar));
  return scalar == Scalar::Bool ? static_cast<int64_t>(bits != 0) : wrap_integer(scalar, bits);
}

class DeviceBuffer {
 public:
  DeviceBuffer(Device& device, int64_t bytes) : handle(device.allocate(std::max<int64_t>(bytes, 1))), device_(device) {
    if (handle == 0) throw Failure{PLAIT_OUT_OF_MEMORY, {"there is not enough memory on the device"}};
  }
  ~DeviceBuffer() { device_.release(handle); }
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;

  const uint64_t handle;

 private:
  Device& device_;
};

// A host array's dense copy on the device.
class StagedArray {
 public:
  StagedArray(Device& device, const plait_array& array, std::vector<int64_t> strides, int64_t cells)
      : device_(device),
        array_(array),
        strides_(std::move(strides)),
        cell_bytes_(array.type_bits / 8),
        bytes_(cells * cell_bytes_),
        // A clamped index may touch the first row of an array that has none.
        buffer(device, cells > 0 ? bytes_ : std::max<int64_t>(array.shape[array.rank - 1], 1) * cell_bytes_) {}

  void copy(bool inwards) {
    if (bytes_ == 0) return;
    std::byte* data = static_cast<std::byte*>(array_.data) + array_.byte_offset;
    std::vector<std::byte> packed(is_dense() ? 0 : bytes_);
    std::byte* dense = packed.empty() ? data : packed.data();
    if (!inwards) device_.read(buffer.handle, 0, dense, bytes_);
    if (std::byte* next = dense; !packed.empty()) copy_rows(inwards, 0, data, next);
    if (inwards) device_.write(buffer.handle, dense, bytes_);
  }

 private:
  [[nodiscard]] bool is_dense() const {
    int64_t dense = 1;
    for (int32_t d = array_.rank; d-- > 0; dense *= array_.shape[d]) {
      if (array_.shape[d] > 1 && strides_[d] != dense) return false;
    }
    return true;
  }

  void copy_rows(bool inwards, int32_t d, std::byte* spread, std::byte*& packed) const {
    for (int64_t i = 0; d + 1 < array_.rank && i < array_.shape[d]; ++i)
      copy_rows(inwards, d + 1, spread + (i * strides_[d] * cell_bytes_), packed);
    if (d + 1 < array_.rank) return;
    std::memcpy(inwards ? packed : spread, inwards ? spread : packed, array_.shape[d] * cell_bytes_);
    packed += array_.shape[d] * cell_bytes_;
  }

  Device& device_;
  const plait_array& array_;
  std::vector<int64_t> strides_;
  int64_t cell_bytes_;
  int64_t bytes_;

 public:
  const DeviceBuffer buffer;
};

class Call {
 public:
  Call(const GpuProgram& program, const DeviceCode& code, void* const* arguments) : program_(program), code_(code) {
    for (const Parameter& parameter : program.host.signature.parameters) {
      const void* argument = *arguments++;
      if (parameter.kind == Parameter::Kind::Array) {
        arrays_[parameter.name] = static_cast<const plait_array*>(argument);
      } else {
        values_[parameter.name] = scalar_at(argument, parameter.scalar);
      }
    }
  }

  // Returns how long the work took. If no result is copied back, it only queues the work and returns 0.
  double run() {
    const int32_t number = device_number();
    run(program_.host.entry);
    check_overlaps();
    device_ = code_.open(number);
    std::list<StagedArray> staged;
    std::vector<StagedArray*> written;
    for (const auto& [name, array] : arrays_) {
      const Buffer& declared = program_.host.buffers.at(name);
      if (array->device_type != PLAIT_CPU && values_.at(name + ".empty") == 0) {
        values_[name] = address_of(*array);
        continue;
      }
      StagedArray& copy = stage(name, *array, staged);
      if (declared.kind != BufferKind::Output) copy.copy(true);
      if (declared.is_mutable()) written.push_back(&copy);
    }
    if (written.empty()) {
      run(program_.host.body);
      return 0;
    }
    const double seconds = device_->time([this] { run(program_.host.body); });
    for (StagedArray* copy : written) copy->copy(false);
    return seconds;
  }

 private:
  static int64_t address_of(const plait_array& array) {
    return static_cast<int64_t>(reinterpret_cast<uintptr_t>(array.data) + array.byte_offset);
  }

  [[nodiscard]] int32_t device_number() const {
    std::optional<int32_t> number;
    for (const auto& [name, array] : arrays_) {
      if (array == nullptr || array->device_type != code_.memory_type()) continue;
      if (number.value_or(array->device_id) != array->device_id)
        throw Failure{.error = {"the arrays are on different devices", 1, array->device_id, *number}};
      number = array->device_id;
    }
    return number.value_or(0);
  }

  StagedArray& stage(const std::string& name, const plait_array& array, std::list<StagedArray>& staged) {
    std::vector<int64_t> strides(array.rank);
    const bool is_empty = values_.at(name + ".empty") != 0;
    int64_t cells = is_empty ? 0 : 1;
    const int64_t parts = program_.host.buffers.at(name).is_complex ? 2 : 1;
    for (int32_t d = array.rank; d-- > 0; cells *= array.shape[d])
      strides[d] = std::exchange(values_.at(stride_of(name, d)->name), cells * parts) / parts;
    StagedArray& copy = staged.emplace_back(*device_, array, std::move(strides), cells);
    values_[name] = static_cast<int64_t>(copy.buffer.handle);
    copied_.push_back(name);
    return copy;
  }

  void run(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* let = stmt.as<Let>()) values_[let->var->name] = value(let->value);
      if (const auto* branch = stmt.as<If>()) run(value(branch->condition) != 0 ? branch->body : branch->otherwise);
      if (const auto* check = stmt.as<Assert>(); check != nullptr && value(check->condition) == 0) {
        throw Failure{check->out_of_memory ? PLAIT_OUT_OF_MEMORY : PLAIT_BAD_INPUT,
                      {check->message.c_str(), check->found ? 1 : 0, check->found ? value(check->found) : 0,
                       check->expected ? value(check->expected) : 0}};
      }
      if (const auto* exit = stmt.as<Break>()) leaving_ = exit->loop;
      if (const auto* allocate = stmt.as<Allocate>()) run(*allocate);
      if (const auto* loop = stmt.as<For>()) loop->binding == Binding::Launch ? launch(loop->width) : run(*loop);
    }
  }

  void run(const For& loop) {
    for (int64_t i = value(loop.lo), end = value(loop.hi); i < end && leaving_ != loop.var->name; ++i) {
      values_[loop.var->name] = i;
      run(loop.body);
    }
    leaving_.clear();
  }

  void run(const Allocate& allocate) {
    const int64_t bytes = value(allocate.elements) * bytes_of(allocate.scalar);
    const DeviceBuffer buffer(*device_, bytes);
    if (allocate.zeroed) device_->clear(buffer.handle, bytes);
    values_[allocate.name] = static_cast<int64_t>(buffer.handle);
    run(allocate.body);
  }

  void launch(size_t number) {
    const GpuKernel& kernel = program_.kernels[number];
    DeviceLaunch launch{.kernel = number, .shared_bytes = value(kernel.shared_bytes)};
    std::ranges::transform(kernel.extents, launch.extents.begin(), [this](const Expr& e) { return value(e); });
    for (const GpuKernel::Parameter& parameter : kernel.parameters)
      launch.arguments.push_back({static_cast<uint64_t>(values_.at(parameter.name)), parameter.is_buffer});
    for (const GpuKernel::SharedBuffer& tile : kernel.shared)
      launch.tiles.push_back({value(tile.offset), value(tile.size)});
    device_->launch(launch);
  }

  int64_t value(const Expr& e) {
    switch (e->op) {
      case Op::Const: return e->value;
      case Op::Var: return values_.at(e->name);
      case Op::Field: return field(e);
      case Op::Load: return value(e[1]) != 0 ? cell(e) : 0;
      case Op::Sum: {
        uint64_t total = e->value;
        for (size_t i = 0; i < e->args.size(); ++i) total += static_cast<uint64_t>(e->numbers[i]) * value(e[i]);
        return static_cast<int64_t>(total);
      }
      default: break;
    }
    if (const auto known = known_.find(e); known != known_.end()) return known->second;
    ++depth_;
    std::array<int64_t, 3> operands{};
    size_t count = 0;
    for (const Expr& arg : e->args) {
      if (count == 2 && (e.is(Op::Min) || e.is(Op::Max)))
        operands[0] = evaluate(e->op, e.scalar(), e.scalar(), std::span(operands).first(count--));
      operands.at(count++) = value(arg);
    }
    const int64_t result = evaluate(e->op, e.scalar(), e[0].scalar(), std::span(operands).first(count));
    // A tall expression shares its parts, and would take very long as a tree.
    if (e->height > kTallestTree) known_[e] = result;
    if (--depth_ == 0) known_.clear();
    return result;
  }

  int64_t cell(const Expr& e) {
    const std::vector<int64_t>& table = program_.host.buffers.at(e->name).table;
    if (!table.empty()) return table.at(value(e[0]));
    int64_t bits = 0;
    device_->read(values_.at(e->name), value(e[0]) * bytes_of(e.scalar()), &bits, bytes_of(e.scalar()));
    return scalar_at(&bits, e.scalar());
  }

  void check_overlaps() {
    std::multimap<int64_t, const std::string*> sorted;
    for (const std::string& name : program_.host.sorted_arguments) {
      if (values_.at(name + ".empty") == 0) sorted.emplace(values_.at(name + ".begin"), &name);
    }
    std::array<int64_t, 2> ends = {};  // of the written arrays so far, and of all
    for (const auto& [begin, name] : sorted) {
      const bool is_written = program_.host.buffers.at(*name).is_mutable();
      thread_local Body failure;  // the caller reads its message after the call
      if (begin < ends.at(is_written ? 1 : 0)) run(failure = only(Assert{boolean(false), overlap_message(*name)}));
      for (int64_t& end : std::span(ends).subspan(is_written ? 0 : 1)) end = std::max(end, values_.at(*name + ".end"));
    }
  }

  [[nodiscard]] int64_t field(const Expr& e) const {
    const plait_array* array = arrays_.at(e->name);
    switch (static_cast<ArrayField>(e->value)) {
      case ArrayField::Present: return array != nullptr ? 1 : 0;
      // A copy is as well aligned as can be.
      case ArrayField::Address: return std::ranges::count(copied_, e->name) > 0 ? 0 : address_of(*array);
      case ArrayField::Device:
        return array->device_type != 0 && array->device_type == code_.memory_type() ? PLAIT_CPU : array->device_type;
      case ArrayField::Rank: return array->rank;
      case ArrayField::Type: return array->type_code | (array->type_bits << 8) | (int64_t{array->type_lanes} << 16);
      case ArrayField::HasShape: return array->shape != nullptr ? 1 : 0;
      case ArrayField::HasStrides: return array->strides != nullptr ? 1 : 0;
      case ArrayField::Extent: return array->shape[e->numbers[0]];
      case ArrayField::Stride: return array->strides != nullptr ? array->strides[e->numbers[0]] : 0;
    }
    internal_error("an unknown field of an array");
  }

  static constexpr int kTallestTree = 8;

  const GpuProgram& program_;
  const DeviceCode& code_;
  std::unique_ptr<Device> device_;
  std::map<std::string, const plait_array*> arrays_;
  std::vector<std::string> copied_;
  std::unordered_map<std::string, int64_t> values_;  // of variables, and the handles of buffers
  ExprMap<int64_t> known_;
  int depth_ = 0;
  std::string leaving_;  // the loop that a Break has ended
};

}  // namespace

int run_on_device(const GpuProgram& program, const DeviceCode& code, void* const* arguments, plait_error* error,
                  double& seconds) {
  try {
    seconds = Call(program, code, arguments).run();
    return PLAIT_OK;
  } catch (const Failure& failure) {
    if (error != nullptr) *error = failure.error;
    return failure.status;
  }
}

}  // namespace plait
