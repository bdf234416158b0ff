#include "api/bound.h"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "api/fork.h"
#include "compile/calls.h"
#include "lower/halves.h"

namespace plait {
namespace {

// Pages that are never written cost no memory.
Array room_for_argument(const plait_array* given, const Buffer& declared) {
  const auto require = [&](bool holds, const std::string& fault, const std::string& hint = "") {
    if (!holds) throw Error(ErrorKind::Input, fmt::format("{} {}", declared.name, fault), {}, hint);
  };
  require(given != nullptr, "is a null pointer");
  require(given->device_type == PLAIT_CPU, "is not in host memory", "bind a copy on the host, or pass it in each call");
  require(given->type_code == type_code_of(declared.scalar) && given->type_bits == bits_of(declared.scalar) &&
              given->type_lanes == 1,
          fmt::format("must hold {}", to_string(declared.scalar)), "convert it first, as binding converts nothing");
  require(std::cmp_equal(given->rank, declared.rank()), "has the wrong number of dimensions");
  require(given->rank == 0 || given->shape != nullptr, "has no shape");
  const Array copy(declared.scalar, Shape(given->shape, given->shape + given->rank));
  require(copy.count() == 0 || given->data != nullptr, "has no data");
  return copy;
}

bool is_readable_by_kernels(const plait_array& given) {
  return (given.rank == 0 || given.strides == nullptr || given.strides[given.rank - 1] == 1) &&
         (reinterpret_cast<uintptr_t>(given.data) + given.byte_offset) % (given.type_bits / 8) == 0;
}

void fill(const Array& copy, const plait_array* given) {
  const int64_t bytes = bytes_of(copy.scalar());
  const bool is_dense = given->rank == 0 || given->strides == nullptr;
  const int64_t run = is_dense ? copy.count() : given->strides[given->rank - 1] == 1 ? copy.shape().back() : 1;
  for (int64_t first = 0; first < copy.count(); first += run) {
    const std::byte* from = static_cast<const std::byte*>(given->data) + given->byte_offset;
    for (int32_t d = 0; const int64_t index : is_dense ? Shape() : copy.cell_at(first))
      from += index * given->strides[d++] * bytes;
    std::memcpy(copy.data() + (first * bytes), from, run * bytes);
  }
}

}  // namespace

Bound::Bound(Versions& plain, std::span<const void* const> arguments) : pointers_(arguments.size()) {
  const Algorithm& algorithm = plain.algorithm();
  SizeValues sizes;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = algorithm.signature.parameters[i];
    if (!parameter.is_const) continue;
    if (parameter.kind == Parameter::Kind::Array) {
      const Array copy = room_for_argument(static_cast<const plait_array*>(arguments[i]),
                                          algorithm.buffers.at(parameter.name).as_passed());
      pointers_[i] = &views_.emplace_back(copies_.arrays.emplace(parameter.name, copy).first->second.view());
      continue;
    }
    int64_t& value = copies_.scalars[parameter.name];
    std::memcpy(&value, arguments[i], bytes_of(parameter.scalar));
    pointers_[i] = &value;
    if (parameter.kind == Parameter::Kind::Size) sizes[parameter.name] = value;
  }
  for (const Size& size : const_sizes(algorithm.signature, algorithm.buffers)) {
    if (size.dimension < 0) continue;
    const int64_t value = size.from_extent(copies_.arrays.at(size.parameter).shape()[size.dimension]);
    sizes.emplace(size.name, size.value.integer().value_or(std::max<int64_t>(value, 0)));
  }
  infer_sizes(algorithm, copies_, sizes);
  versions_ = plain.bound(sizes);
  prepared_.resize(versions_->most_codes());
  // If no other code will ever be prepared, only what calls read needs a copy.
  const bool is_last = versions_->varying().empty();
  std::vector<const void*> sources = pointers_;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto copy = copies_.arrays.find(algorithm.signature.parameters[i].name);
    const auto* given = static_cast<const plait_array*>(arguments[i]);
    if (copy != copies_.arrays.end()) is_last && is_readable_by_kernels(*given) ? void(sources[i] = given) : fill(copy->second, given);
  }
  if (!is_last) return;
  const std::vector<bool> is_read = prepare(versions_->code_for({}), sources);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (sources[i] != pointers_[i] && is_read[i])
      fill(copies_.arrays.at(algorithm.signature.parameters[i].name), static_cast<const plait_array*>(arguments[i]));
  }
}

const Bound::Prepared* Bound::find(const Executable& code) const {
  for (size_t i = 0, count = count_; i < count; ++i) {
    if (prepared_[i].code == &code) return &prepared_[i];
  }
  return nullptr;
}

const int64_t* Bound::block_for(const Executable& code) {
  if (const Prepared* known = find(code)) return known->block ? &known->address : nullptr;
  const auto no_fork = hold_off_fork();
  const std::scoped_lock lock(preparing_);
  if (find(code) == nullptr) prepare(code, pointers_);
  return block_for(code);
}

std::vector<bool> Bound::prepare(const Executable& code, const std::vector<const void*>& sources) {
  Prepared made{&code};
  std::vector<bool> is_read(sources.size(), true);
  if (const Executable* preparation = versions_->preparation_of(code)) {
    std::vector<const void*> arguments = sources;
    std::erase(arguments, nullptr);
    const Array answers(Scalar::I64, {1 + std::ssize(arguments)});
    const plait_array view = answers.view();
    arguments.insert(arguments.end(), {&made.address, &view});
    const auto run = [&] {
      plait_error error{};
      if (const int status = preparation->call(const_cast<void* const*>(arguments.data()), &error))
        throw kernel_error(status, error);
    };
    run();
    made.address =
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(made.block.emplace(Scalar::U8, Shape{answers.get(0)}).data()));
    run();
    for (int64_t next = 1, i = 0; i < std::ssize(sources); ++i) is_read[i] = sources[i] != nullptr && answers.get(next++) != 0;
  }
  prepared_[count_] = std::move(made);
  ++count_;
  return is_read;
}

}  // namespace plait
