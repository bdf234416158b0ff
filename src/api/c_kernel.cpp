#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "api/bound.h"
#include "api/boundary.h"
#include "api/fork.h"
#include "api/private.h"
#include "api/versions.h"
#include "ir/index.h"
#include "runtime/device.h"
#include "runtime/threads.h"

struct plait_kernel {
  std::shared_ptr<plait::Versions> versions;
  int threads = 0;
  std::shared_ptr<plait::Bound> bound;
  std::vector<plait_parameter> parameters;  // as the code takes them
  // As a caller gives them: without those that are bound, and with a complex scalar as one.
  std::vector<plait_parameter> given;
  std::vector<size_t> places;  // of those among the others
};

namespace plait {
namespace {

using Pointers = std::span<const void* const>;

plait_parameter describe(const Parameter& parameter, const Buffers& buffers) {
  plait_parameter result{parameter.name.c_str(),
                         PLAIT_SCALAR,
                         0,
                         static_cast<uint8_t>(type_code_of(parameter.scalar)),
                         static_cast<uint8_t>(bits_of(parameter.scalar)),
                         static_cast<uint8_t>(parameter.is_const)};
  if (parameter.kind != Parameter::Kind::Array) return result;
  const Buffer& array = buffers.at(parameter.name);
  result.role = array.kind == BufferKind::Input    ? PLAIT_INPUT
                : array.kind == BufferKind::Output ? PLAIT_OUTPUT
                                                   : PLAIT_INOUT;
  result.rank = static_cast<int32_t>(array.as_passed().rank());
  return result;
}

plait_kernel* new_kernel(std::shared_ptr<Versions> versions, int threads, std::shared_ptr<Bound> bound) {
  auto kernel = std::make_unique<plait_kernel>(plait_kernel{std::move(versions), threads, std::move(bound)});
  const Algorithm& algorithm = kernel->versions->algorithm();
  for (const Parameter& parameter : algorithm.signature.parameters) {
    plait_parameter own = kernel->parameters.emplace_back(describe(parameter, algorithm.buffers));
    if (parameter.is_imaginary || (parameter.is_const && kernel->bound)) continue;
    own.type_code = type_code_of(algorithm.signature.type_of(parameter));
    own.type_bits = bits_of(algorithm.signature.type_of(parameter));
    kernel->given.push_back(own);
    kernel->places.push_back(kernel->parameters.size() - 1);
  }
  return kernel.release();
}

// A pointer for each of the code's parameters, which `room` may hold. The kernel itself checks its arrays.
Pointers checked(const plait_kernel& kernel, const void* const* arguments, size_t count, std::vector<const void*>& room,
                 bool is_binding = false) {
  kernel.versions->require_runnable();
  const auto is_taken = [&](const plait_parameter& parameter) { return !is_binding || parameter.is_const != 0; };
  if (std::cmp_not_equal(count, std::ranges::count_if(kernel.given, is_taken))) {
    std::vector<std::string> names;
    for (const plait_parameter& parameter : kernel.given | std::views::filter(is_taken))
      names.emplace_back(parameter.name);
    throw Error(ErrorKind::Input,
                fmt::format("{} takes {} {}arguments, not {}", kernel.versions->algorithm().signature.name,
                            names.size(), is_binding ? "const " : "", count),
                {}, fmt::format("they are {}", fmt::join(names, ", ")));
  }
  const bool is_as_given = count == kernel.parameters.size() && !is_binding;
  for (size_t i = 0; !is_as_given && i < kernel.parameters.size(); ++i)
    room.push_back(kernel.bound ? kernel.bound->argument(i) : nullptr);
  for (size_t i = 0, next = 0; i < kernel.given.size(); ++i) {
    const plait_parameter& parameter = kernel.given[i];
    if (!is_taken(parameter)) continue;
    const void* argument = present(arguments, "arguments")[next++];
    if (parameter.role == PLAIT_SCALAR) present(argument, parameter.name);
    if (!is_as_given) room[kernel.places[i]] = argument;
    if (parameter.role == PLAIT_SCALAR && parameter.type_code == PLAIT_COMPLEX)
      room[kernel.places[i] + 1] = static_cast<const std::byte*>(argument) + (parameter.type_bits / 16);
  }
  return is_as_given ? Pointers(arguments, count) : room;
}

// The kernel's own message is a constant, and cannot name the type that it was given.
std::string hint_on_types(const plait_kernel& kernel, Pointers arguments, std::string_view message) {
  static const std::map<int, std::string> kPrefixes = {
      {PLAIT_INT, "i"}, {PLAIT_UINT, "u"}, {PLAIT_FLOAT, "f"}, {PLAIT_BFLOAT, "bf"}, {PLAIT_COMPLEX, "c"}};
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
  const std::vector<Parameter>& parameters = kernel.versions->algorithm().signature.parameters;
  const auto index = std::ranges::find(parameters, size.parameter, &Parameter::name) - parameters.begin();
  const auto* array = static_cast<const plait_array*>(arguments[index]);
  if (size.dimension >= 0 &&
      (array == nullptr || array->rank != kernel.parameters[index].rank || array->shape == nullptr))
    return -1;
  const int64_t value = size.dimension >= 0 ? size.from_extent(array->shape[size.dimension])
                                            : *static_cast<const int64_t*>(arguments[index]);
  return value > kLargestSize ? -1 : value;
}

// Empty for the code that takes all sizes.
std::vector<int64_t> shape_of(const plait_kernel& kernel, Pointers arguments) {
  std::vector<int64_t> values;
  values.reserve(kernel.versions->varying().size());
  for (const Size* size : kernel.versions->varying()) {
    if (values.emplace_back(value_of(kernel, arguments, *size)) < 0) return {};
  }
  return values;
}

// `timed` stands in for the code for that shape.
void call(const plait_kernel& kernel, Pointers arguments, const std::vector<int64_t>& shape = {},
          const Executable* timed = nullptr) {
  const Executable& plain = kernel.versions->code_for(shape);
  const Executable& code = timed != nullptr ? *timed : plain;
  std::vector<const void*> with_block;
  if (const int64_t* block = kernel.bound ? kernel.bound->block_for(plain) : nullptr) {
    with_block.assign(arguments.begin(), arguments.end());
    with_block.push_back(block);
  }
  const int usual = set_thread_count(kernel.threads);
  plait_error error{};
  const int status =
      code.call(const_cast<void* const*>(with_block.empty() ? arguments.data() : with_block.data()), &error);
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
  const std::vector<Size>& sizes = kernel.versions->algorithm().signature.sizes;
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
    const Exprs& extents = kernel.versions->algorithm().buffers.at(parameter.name).extents;
    for (int32_t d = 0; d < parameter.rank; ++d) {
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
    auto versions = std::make_shared<plait::Versions>(present(module, "module")->module, chosen.request,
                                                      present(context, "context")->targets, chosen.most_shapes);
    return plait::new_kernel(std::move(versions), context->threads, nullptr);
  });
}

plait_kernel* plait_kernel_bind(const plait_kernel* kernel, const void* const* arguments, size_t count,
                                plait_diagnostic** diagnostic) {
  return plait_private_bind(kernel, arguments, count, nullptr, 0, diagnostic);
}

plait_kernel* plait_private_bind(const plait_kernel* kernel, const void* const* arguments, size_t count,
                                 const plait_private_place* places, size_t place_count, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    if (std::ranges::none_of(present(kernel, "kernel")->given, &plait_parameter::is_const)) {
      throw plait::Error(plait::ErrorKind::Input,
                         kernel->versions->algorithm().signature.name + " has no const argument to bind", {},
                         "declare one, as in kernel dense(x: f32[M, K], const W: f32[K, N])");
    }
    plait::FilePlaces files;
    for (const plait_private_place& place : std::span(places, place_count))
      files[place.name] = {place.descriptor, place.offset};
    std::vector<const void*> room;
    const auto bound =
        std::make_shared<plait::Bound>(*kernel->versions, plait::checked(*kernel, arguments, count, room, true), files);
    return plait::new_kernel(bound->versions(), kernel->threads, bound);
  });
}

const plait_parameter* plait_kernel_parameter(const plait_kernel* kernel, size_t index) {
  return kernel != nullptr && index < kernel->given.size() ? &kernel->given[index] : nullptr;
}

void plait_set_stream(void* stream) { plait::set_device_stream(stream); }

int plait_kernel_call(const plait_kernel* kernel, const void* const* arguments, size_t count,
                      plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    std::vector<const void*> room;
    const plait::Pointers pointers = plait::checked(*present(kernel, "kernel"), arguments, count, room);
    plait::call_for_shape(*kernel, pointers);
  });
}

int plait_private_call_timed(const plait_kernel* kernel, const void* const* arguments, size_t count,
                             void (*take)(void*, const char*, double), void* user, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    std::vector<const void*> room;
    const plait::Pointers pointers = plait::checked(*kernel, arguments, count, room);
    plait::Versions::Timed& timed = kernel->versions->timed();
    const std::scoped_lock lock(timed.counting);
    const std::span counters(timed.executable->counters(), timed.stages.size() * plait::kCounterSpacing);
    std::ranges::fill(counters, 0);
    const plait::Stopwatch watch;
    plait::call(*kernel, pointers, {}, timed.executable.get());
    const double tick = watch.seconds() / std::accumulate(counters.begin(), counters.end(), 1.0);
    for (size_t i = 0; i < timed.stages.size(); ++i)
      take(user, timed.stages[i].c_str(), tick * static_cast<double>(counters[i * plait::kCounterSpacing]));
  });
}

int plait_kernel_shape(const plait_kernel* kernel, const void* const* arguments, size_t count, size_t index,
                       int64_t* shape, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    std::vector<const void*> room;
    const plait::Pointers pointers = plait::checked(*present(kernel, "kernel"), arguments, count, room);
    if (index >= count || kernel->given[index].role != PLAIT_OUTPUT)
      throw plait::Error(plait::ErrorKind::Input, fmt::format("parameter {} is not an output", index));
    const plait::Exprs& extents = kernel->versions->algorithm().buffers.at(kernel->given[index].name).extents;
    for (int32_t d = 0; d < kernel->given[index].rank; ++d) {
      present(shape, "shape")[d] = plait::extent_in(*kernel, pointers, extents[d]);
      if (shape[d] < 0) plait::explain_inputs(*kernel, pointers);
    }
  });
}

const char* plait_kernel_emit(const plait_kernel* kernel, const char* form, size_t* size,
                              plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    const std::string& bytes = present(kernel, "kernel")->versions->emit(present(form, "form"));
    if (size != nullptr) *size = bytes.size();
    return bytes.c_str();
  });
}

void plait_kernel_free(plait_kernel* kernel) {
  const auto no_fork = plait::hold_off_fork();
  delete kernel;
}
