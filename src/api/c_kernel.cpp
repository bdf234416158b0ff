#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <span>

#include "api/boundary.h"
#include "api/fork.h"
#include "compile/native.h"
#include "ir/index.h"
#include "runtime/device.h"
#include "runtime/threads.h"
#include "tune/reuse.h"

struct plait_kernel {
  plait::Module module;
  plait::BuildRequest request;
  std::vector<plait::Target> targets;
  int threads = 0;
  plait::Algorithm algorithm;  // only its signature and buffers count
  std::unique_ptr<plait::Executable> executable;
  std::vector<plait_parameter> parameters;
  mutable std::mutex emitting;
  mutable std::optional<plait::Build> build;  // for cached code, not made until something is emitted
  mutable std::map<std::string, std::string> emitted;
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

void compile(plait_kernel& kernel, const Module& module, const std::string& schedule, PassTimes& times) {
  kernel.module = module;
  kernel.request.schedule = schedule;
  kernel.build.reset();
  const BuildRequest& request = kernel.request;
  const auto build = [&]() -> Build& { return kernel.build.emplace(module, request, kernel.targets, times); };
  if (kernel.targets.size() > 1 || !is_native(kernel.targets[0])) {
    kernel.executable = build().load(times);
    kernel.algorithm = kernel.build->algorithm;
    return;
  }
  Loaded loaded = load_cached({module, request.kernel, schedule, request.sizes, request.bindings, kernel.targets[0]},
                              {}, times, [&] { return build().versions[0].scheduled.nests; });
  kernel.executable = std::move(loaded.executable);
  kernel.algorithm = std::move(loaded.declared);
}

// The kernel itself checks its arrays.
Pointers checked(const plait_kernel& kernel, const void* const* arguments, size_t count) {
  if (!kernel.executable)
    throw Error(ErrorKind::Target, fmt::format("this machine cannot run code for {}", kernel.targets[0].name), {},
                "compile for the target host");
  if (count != kernel.parameters.size()) {
    std::vector<std::string> names;
    for (const plait_parameter& parameter : kernel.parameters) names.emplace_back(parameter.name);
    throw Error(ErrorKind::Input,
                fmt::format("{} takes {} arguments, not {}", kernel.algorithm.signature.name, names.size(), count), {},
                fmt::format("they are {}", fmt::join(names, ", ")));
  }
  for (size_t i = 0; i < count; ++i) {
    const void* argument = present(arguments, "arguments")[i];
    if (kernel.parameters[i].role == PLAIT_SCALAR) present(argument, kernel.parameters[i].name);
  }
  return {arguments, count};
}

void call(const plait_kernel& kernel, Pointers arguments) {
  const int usual = kernel.threads > 0 ? thread_count() : 0;
  if (usual != kernel.threads) set_thread_count(kernel.threads);
  plait_error error{};
  const int status = kernel.executable->call(const_cast<void* const*>(arguments.data()), &error);
  if (usual != kernel.threads) set_thread_count(usual);
  if (status != PLAIT_OK) throw kernel_error(status, error);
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
  const Signature& signature = kernel.algorithm.signature;
  const Size& size = *std::ranges::find(signature.sizes, name, &Size::name);
  const auto index =
      std::ranges::find(signature.parameters, size.parameter, &Parameter::name) - signature.parameters.begin();
  const auto* array = static_cast<const plait_array*>(arguments[index]);
  if (size.dimension >= 0 &&
      (array == nullptr || array->rank != kernel.parameters[index].rank || array->shape == nullptr))
    explain_inputs(kernel, arguments);
  const int64_t value =
      size.dimension >= 0 ? array->shape[size.dimension] : *static_cast<const int64_t*>(arguments[index]);
  if (value < 0 || value > kLargestSize) explain_inputs(kernel, arguments);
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

}  // namespace
}  // namespace plait

using plait::at_boundary;
using plait::present;

plait_kernel* plait_compile(const plait_context* context, const plait_module* module, const plait_config* config,
                            plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    const auto no_fork = plait::hold_off_fork();
    plait::PassTimes times;
    std::unique_ptr<plait_kernel> kernel(
        new plait_kernel{.request = config == nullptr ? plait_config().request : config->request,
                         .targets = present(context, "context")->targets,
                         .threads = context->threads});
    const plait::BuildRequest& request = kernel->request;
    // One machine's winner is no answer for a library of several levels.
    const std::string schedule = request.schedule.empty() && kernel->targets.size() > 1 ? "auto" : request.schedule;
    const plait::Chosen chosen = plait::choose_schedule(
        {present(module, "module")->module, request.kernel, schedule, request.sizes, request.bindings,
         kernel->targets.back()},
        times,
        [&](const plait::Module& holder, const std::string& name) { plait::compile(*kernel, holder, name, times); });
    std::string& notes = kernel->emitted["notes"];
    for (const std::string& note : chosen.notes) notes += note + "\n";
    const plait::Algorithm& algorithm = kernel->algorithm;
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
    plait::call(*kernel, pointers);
  });
}

int plait_kernel_shape(const plait_kernel* kernel, const void* const* arguments, size_t count, size_t index,
                       int64_t* shape, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    const plait::Pointers pointers = plait::checked(*present(kernel, "kernel"), arguments, count);
    if (index >= count || kernel->parameters[index].role != PLAIT_OUTPUT)
      throw plait::Error(plait::ErrorKind::Input, fmt::format("parameter {} is not an output", index));
    const plait::Exprs& extents = kernel->algorithm.buffers.at(kernel->parameters[index].name).extents;
    for (size_t d = 0; d < extents.size(); ++d) {
      present(shape, "shape")[d] = plait::extent_in(*kernel, pointers, extents[d]);
      if (shape[d] < 0) plait::explain_inputs(*kernel, pointers);
    }
  });
}

const char* plait_kernel_emit(const plait_kernel* kernel, const char* form, size_t* size,
                              plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    const auto no_fork = plait::hold_off_fork();
    const std::scoped_lock lock(present(kernel, "kernel")->emitting);
    plait::PassTimes times;
    if (!kernel->emitted.contains(present(form, "form"))) {
      if (!kernel->build) kernel->build.emplace(kernel->module, kernel->request, kernel->targets, times);
      kernel->emitted.emplace(form, kernel->build->emit(form, times));
    }
    const std::string& bytes = kernel->emitted.at(form);
    if (size != nullptr) *size = bytes.size();
    return bytes.c_str();
  });
}

void plait_kernel_free(plait_kernel* kernel) {
  const auto no_fork = plait::hold_off_fork();
  delete kernel;
}
