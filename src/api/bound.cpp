#include "api/bound.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "api/fork.h"
#include "backend/llvm/identity.h"
#include "compile/calls.h"
#include "lower/halves.h"
#include "support/memory.h"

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

// `to` has room for an array like `copy`.
void fill(std::byte* to, const Array& copy, const plait_array* given) {
  const int64_t bytes = bytes_of(copy.scalar());
  const bool is_dense = given->rank == 0 || given->strides == nullptr;
  const int64_t run = is_dense ? copy.count() : given->strides[given->rank - 1] == 1 ? copy.shape().back() : 1;
  for (int64_t first = 0; first < copy.count(); first += run) {
    const std::byte* from = static_cast<const std::byte*>(given->data) + given->byte_offset;
    for (int32_t d = 0; const int64_t index : is_dense ? Shape() : copy.cell_at(first))
      from += index * given->strides[d++] * bytes;
    std::memcpy(to + (first * bytes), from, run * bytes);
  }
}

void read_into(std::span<std::byte> room, FilePlace place, const std::string& name) {
  while (!room.empty()) {
    const ssize_t count = pread(place.descriptor, room.data(), room.size(), place.offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      throw Error(ErrorKind::Io,
                  fmt::format("cannot read {}: {}", name, count < 0 ? std::strerror(errno) : "its file ends too soon"));
    }
    room = room.subspan(count);
    place.offset += count;
  }
}

}  // namespace

// The calls of Half::Prepare. Arguments go by their places among the const ones.
class Bound::Preparation {
 public:
  // With no `code`, calls read every argument.
  Preparation(const Executable* code, std::vector<const void*> arguments, Prepared& made)
      : code_(code), arguments_(std::move(arguments)), made_(made) {
    std::erase(arguments_, nullptr);
    answers_.emplace(Scalar::I64, Shape{2 + (2 * std::ssize(arguments_))});
    if (code_ == nullptr) return;
    run(-1);
    made.block.emplace(Scalar::U8, Shape{answers_->get(0)});
    made.address = static_cast<int64_t>(reinterpret_cast<uintptr_t>(made.block->data()));
  }

  [[nodiscard]] int64_t steps() const { return answers_->get(1); }
  [[nodiscard]] int64_t first_step(int64_t argument) const {
    return steps() > 0 ? answers_->get(2 + (2 * argument)) : 0;
  }
  [[nodiscard]] int64_t last_step(int64_t argument) const {
    const int64_t last = code_ != nullptr ? answers_->get(3 + (2 * argument)) : kReadByCalls;
    return steps() > 0 || last == kReadByCalls ? last : 0;
  }
  void pass(int64_t argument, const void* pointer) { arguments_[argument] = pointer; }

  void run(int64_t step) {
    if (code_ == nullptr) return;
    const plait_array view = answers_->view();
    std::vector<const void*> all = arguments_;
    all.insert(all.end(), {&made_.address, &step, &view});
    plait_error error{};
    if (const int status = code_->call(const_cast<void* const*>(all.data()), &error)) throw kernel_error(status, error);
  }

 private:
  const Executable* code_;
  std::vector<const void*> arguments_;
  Prepared& made_;
  std::optional<Array> answers_;
};

Bound::Bound(Versions& plain, std::span<const void* const> arguments, const FilePlaces& files)
    : pointers_(arguments.size()) {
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
  struct Source {
    int64_t number;
    const std::string& name;
    const plait_array* given;
    const plait_array* own;
    plait_array view = {};
    std::unique_ptr<std::byte[]> room = {};  // NOLINT(*-avoid-c-arrays): it is not zeroed
  };
  std::deque<Source> sources;
  for (int64_t i = 0, number = 0; i < std::ssize(arguments); number += pointers_[i++] != nullptr ? 1 : 0) {
    const std::string& name = algorithm.signature.parameters[i].name;
    if (copies_.arrays.contains(name))
      sources.push_back(
          {number, name, static_cast<const plait_array*>(arguments[i]), static_cast<const plait_array*>(pointers_[i])});
  }
  const auto fetch = [&](const Source& source, void* data) {
    const Array& copy = copies_.arrays.at(source.name);
    const std::span room(static_cast<std::byte*>(data), copy.bytes());
    files.contains(source.name) ? read_into(room, files.at(source.name), source.name)
                                : fill(room.data(), copy, source.given);
  };
  if (!versions_->varying().empty()) {
    for (const Source& source : sources) fetch(source, source.own->data);
    return;
  }
  // No other code will ever be prepared, so only what calls read needs a copy that lasts.
  prepare(versions_->code_for({}), [&](Preparation& preparation) {
    // The compiler is done, and its memory would otherwise add to the peak.
    if (!files.empty()) give_back_memory(llvm_code());
    for (int64_t step = 0; step < std::max<int64_t>(preparation.steps(), 1); ++step) {
      for (Source& source : sources) {
        if (preparation.first_step(source.number) != step) continue;
        source.view = *source.own;
        if (preparation.last_step(source.number) == kReadByCalls) {
          fetch(source, source.view.data);
        } else if (!files.contains(source.name) && is_readable_by_kernels(*source.given)) {
          source.view = *source.given;
        } else {
          source.room = std::make_unique_for_overwrite<std::byte[]>(copies_.arrays.at(source.name).bytes());  // NOLINT
          fetch(source, source.view.data = source.room.get());
        }
        preparation.pass(source.number, &source.view);
      }
      preparation.run(preparation.steps() > 0 ? step : -1);
      for (Source& source : sources) {
        if (preparation.last_step(source.number) != step) continue;
        source.room.reset();
        preparation.pass(source.number, source.own);
      }
    }
  });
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
  if (find(code) == nullptr) prepare(code, [](Preparation& preparation) { preparation.run(-1); });
  return block_for(code);
}

void Bound::prepare(const Executable& code, const std::function<void(Preparation&)>& work) {
  Prepared made{&code};
  Preparation preparation(versions_->preparation_of(code), pointers_, made);
  work(preparation);
  prepared_[count_] = std::move(made);
  ++count_;
}

}  // namespace plait
