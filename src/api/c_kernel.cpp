#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "api/boundary.h"
#include "api/fork.h"
#include "api/versions.h"
#include "ir/index.h"
#include "runtime/device.h"
#include "runtime/threads.h"

struct plait_kernel {
  mutable plait::Versions versions;
  int threads = 0;
  std::vector<plait_parameter> parameters;
};

namespace plait {
namespace {

using Pointers = std::span<const void* const>;

plait_parameter describe(const Parameter& parameter, const Buffers& buffers) {
  plait_parameter result{parameter.name.c_str(), PLAIT_SCALAR, 0, static_cast<uint8_t>(type_code_of(parameter.scalar)),
                         static_cast<uint8_t>(bits_of(parameter.scalar))};
  if (parameter.kind != Parameter::Kind::Array) return result;
  const Buffer& array = buffers.at(parameter.name);
  result.role = array.kind == BufferKind::Input    ? PLAIT_INPUT
                : array.kind == BufferKind::Output ? PLAIT_OUTPUT
                                                   : PLAIT_INOUT;
  result.rank = static_cast<int32_t>(array.rank());
  return result;
}

// The kernel itself checks its arrays.
Pointers checked(const plait_kernel& kernel, const void* const* arguments, size_t count) {
  kernel.versions.require_runnable();
  if (count != kernel.parameters.size()) {
    std::vector<std::string> names;
    for (const plait_parameter& parameter : kernel.parameters) names.emplace_back(parameter.name);
    throw Error(
        ErrorKind::Input,
        fmt::format("{} takes {} arguments, not {}", kernel.versions.algorithm().signature.name, names.size(), count),
        {}, fmt::format("they are {}", fmt::join(names, ", ")));
  }
  for (size_t i = 0; i < count; ++i) {
    const void* argument = present(arguments, "arguments")[i];
    if (kernel.parameters[i].role == PLAIT_SCALAR) present(argument, kernel.parameters[i].name);
  }
  return {arguments, count};
}

// The kernel's own message is a constant, and cannot name the type that it was given.
std::string hint_on_types(const plait_kernel& kernel, Pointers arguments, std::string_view message) {
  static const std::map<int, std::string> kPrefixes = {
      {PLAIT_INT, "i"}, {PLAIT_UINT, "u"}, {PLAIT_FLOAT, "f"}, {PLAIT_BFLOAT, "bf"}};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const plait_parameter& wanted = kernel.parameters[i];
    if (wanted.role == PLAIT_SCALAR || arguments[i] == nullptr || !message.starts_with(std::string(wanted.name) + " "))
      continue;
    const auto& given = *static_cast<const plait_array*>(arguments[i]);
    if (given.type_code == wanted.type_code && given.type_bits == wanted.type_bits) continue;
    const std::string type = kPrefixes.contains(given.type_code)
                                 ? kPrefixes.at(given.type_code) + std::to_string(given.type_bits)
                             : given.type_code == PLAIT_BOOL ? "bool"
                                                             : "another type";
    return fmt::format("it holds {}; convert it first, as a call converts nothing", type);
  }
  return "";
}

// Negative if the call gives no valid one.
int64_t value_of(const plait_kernel& kernel, Pointers arguments, const Size& size) {
  const std::vector<Parameter>& parameters = kernel.versions.algorithm().signature.parameters;
  const auto index = std::ranges::find(parameters, size.parameter, &Parameter::name) - parameters.begin();
  const auto* array = static_cast<const plait_array*>(arguments[index]);
  if (size.dimension >= 0 &&
      (array == nullptr || array->rank != kernel.parameters[index].rank || array->shape == nullptr))
    return -1;
  const int64_t value =
      size.dimension >= 0 ? array->shape[size.dimension] : *static_cast<const int64_t*>(arguments[index]);
  return value > kLargestSize ? -1 : value;
}

// Empty for the code that takes all sizes.
std::vector<int64_t> shape_of(const plait_kernel& kernel, Pointers arguments) {
  std::vector<int64_t> values;
  values.reserve(kernel.versions.varying().size());
  for (const Size* size : kernel.versions.varying()) {
    if (values.emplace_back(value_of(kernel, arguments, *size)) < 0) return {};
  }
  return values;
}

void call(const plait_kernel& kernel, Pointers arguments, const std::vector<int64_t>& shape = {}) {
  const Executable& code = kernel.versions.code_for(shape);
  const int usual = set_thread_count(kernel.threads);
  plait_error error{};
  const int status = code.call(const_cast<void* const*>(arguments.data()), &error);
  set_thread_count(usual);
  if (status == PLAIT_OK) return;
  Error failure = kernel_error(status, error);
  if (failure.hint.empty()) failure.hint = hint_on_types(kernel, arguments, failure.message);
  throw std::move(failure);
}

// The kernel knows best what is wrong with its inputs. Given outputs that cannot be right, it says so and runs nothing.
[[noreturn]] void explain_inputs(const plait_kernel& kernel, Pointers arguments) {
  const auto highest = std::ranges::max(kernel.parameters, {}, &plait_parameter::rank);
  const std::vector<int64_t> impossible(highest.rank, -1);
  std::vector<plait_array> outputs(arguments.size());
  std::vector<const void*> pointers(arguments.begin(), arguments.end());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const plait_parameter& parameter = kernel.parameters[i];
    if (parameter.role != PLAIT_OUTPUT) continue;
    outputs[i] = {nullptr, PLAIT_CPU,        0, parameter.rank, parameter.type_code, parameter.type_bits,
                  1,       impossible.data()};
    pointers[i] = &outputs[i];
  }
  call(kernel, pointers);
  internal_error("a kernel accepts outputs that have no memory");
}

int64_t size_in(const plait_kernel& kernel, Pointers arguments, const std::string& name) {
  const std::vector<Size>& sizes = kernel.versions.algorithm().signature.sizes;
  const int64_t value = value_of(kernel, arguments, *std::ranges::find(sizes, name, &Size::name));
  if (value < 0) explain_inputs(kernel, arguments);
  return value;
}

// Sizes and sums of them, which most extents are, cost no allocation.
int64_t extent_in(const plait_kernel& kernel, Pointers arguments, const Expr& e) {
  if (e.is(Op::Const)) return e->value;
  if (e.is(Op::Var)) return size_in(kernel, arguments, e->name);
  if (e.is(Op::Sum)) {
    uint64_t total = e->value;
    for (size_t i = 0; i < e->args.size(); ++i)
      total += static_cast<uint64_t>(e->numbers[i]) * extent_in(kernel, arguments, e[i]);
    return static_cast<int64_t>(total);
  }
  const Expr folded = rewrite(e, [&](const Expr& part) {
    return part.is(Op::Var) ? constant(part.scalar(), size_in(kernel, arguments, part->name)) : part;
  });
  return folded.integer().value_or(-1);
}

bool has_wrong_extent(const plait_kernel& kernel, Pointers arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const plait_parameter& parameter = kernel.parameters[i];
    const auto* array = static_cast<const plait_array*>(arguments[i]);
    if (parameter.rank == 0 || array == nullptr || array->rank != parameter.rank || array->shape == nullptr) continue;
    const Exprs& extents = kernel.versions.algorithm().buffers.at(parameter.name).extents;
    for (size_t d = 0; d < extents.size(); ++d) {
      if (array->shape[d] != extent_in(kernel, arguments, extents[d])) return true;
    }
  }
  return false;
}

void call_for_shape(const plait_kernel& kernel, Pointers arguments) {
  const std::vector<int64_t> shape = shape_of(kernel, arguments);
  try {
    call(kernel, arguments, shape);
  } catch (const Error&) {
    // Only the code for all sizes can say which size an extent should be. It too refuses before it writes.
    if (!shape.empty() && has_wrong_extent(kernel, arguments)) call(kernel, arguments);
    throw;
  }
}

}  // namespace
}  // namespace plait

using plait::at_boundary;
using plait::present;

plait_kernel* plait_compile(const plait_context* context, const plait_module* module, const plait_config* config,
                            plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    const plait_config usual;
    const plait_config& chosen = config == nullptr ? usual : *config;
    std::unique_ptr<plait_kernel> kernel(new plait_kernel{
        {present(module, "module")->module, chosen.request, present(context, "context")->targets, chosen.most_shapes},
        context->threads});
    const plait::Algorithm& algorithm = kernel->versions.algorithm();
    for (const plait::Parameter& parameter : algorithm.signature.parameters)
      kernel->parameters.push_back(plait::describe(parameter, algorithm.buffers));
    return kernel.release();
  });
}

const plait_parameter* plait_kernel_parameter(const plait_kernel* kernel, size_t index) {
  return kernel != nullptr && index < kernel->parameters.size() ? &kernel->parameters[index] : nullptr;
}

void plait_set_stream(void* stream) { plait::set_device_stream(stream); }

int plait_kernel_call(const plait_kernel* kernel, const void* const* arguments, size_t count,
                      plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    const plait::Pointers pointers = plait::checked(*present(kernel, "kernel"), arguments, count);
    plait::call_for_shape(*kernel, pointers);
  });
}

int plait_kernel_shape(const plait_kernel* kernel, const void* const* arguments, size_t count, size_t index,
                       int64_t* shape, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    const plait::Pointers pointers = plait::checked(*present(kernel, "kernel"), arguments, count);
    if (index >= count || kernel->parameters[index].role != PLAIT_OUTPUT)
      throw plait::Error(plait::ErrorKind::Input, fmt::format("parameter {} is not an output", index));
    const plait::Exprs& extents = kernel->versions.algorithm().buffers.at(kernel->parameters[index].name).extents;
    for (size_t d = 0; d < extents.size(); ++d) {
      present(shape, "shape")[d] = plait::extent_in(*kernel, pointers, extents[d]);
      if (shape[d] < 0) plait::explain_inputs(*kernel, pointers);
    }
  });
}

const char* plait_kernel_emit(const plait_kernel* kernel, const char* form, size_t* size,
                              plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    const std::string& bytes = present(kernel, "kernel")->versions.emit(present(form, "form"));
    if (size != nullptr) *size = bytes.size();
    return bytes.c_str();
  });
}

void plait_kernel_free(plait_kernel* kernel) {
  const auto no_fork = plait::hold_off_fork();
  delete kernel;
}
