// Directives that say where a stage is computed and how its values are stored. They take effect after the last one.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/index.h"
#include "schedule/directives.h"

namespace plait {
namespace {

constexpr double kLargestLayout = 0x1p32;

Stage& let_stage(const Call& call) {
  Stage& stage = call.stage();
  const BufferKind kind = call.plan.buffers.at(stage.buffer()).kind;
  const bool is_let = stage.role == Role::Compute ? kind == BufferKind::Let : kind == BufferKind::ReadCopy;
  if (!is_let) call.fail(fmt::format("{} applies to a let, and {} is not one", call.directive.name, stage.name));
  return stage;
}

// Storage goes by its own name, or by that of a stage that writes it.
const Buffer& stored_buffer(const Call& call) {
  const auto named = call.plan.buffers.find(qualified(call.directive.instance, call.directive.stage));
  const Buffer& buffer = named != call.plan.buffers.end() ? named->second : call.plan.buffers.at(call.stage().buffer());
  if (!buffer.is_internal()) {
    call.fail(fmt::format("{} is the caller's array, and its storage cannot change", buffer.name),
              "cache_read or cache_write makes a copy whose storage can");
  }
  return buffer;
}

StoragePlan& storage_of(const Call& call) {
  StoragePlan& storage = call.plan.storage[stored_buffer(call).name];
  storage.where = call.where;
  return storage;
}

StoragePlan& movable_storage(const Call& call) {
  if (stored_buffer(call).kind == BufferKind::WriteCopy)
    call.fail("a write copy lasts for one iteration", "hoist_storage moves its allocation");
  return storage_of(call);
}

std::vector<StoredDimension>::iterator dimension(const Call& call, size_t argument) {
  std::vector<StoredDimension>& layout = storage_of(call).layout;
  const auto found = std::ranges::find(layout, call.word(argument), &StoredDimension::name);
  if (found != layout.end()) return found;
  std::vector<std::string> names;
  for (const StoredDimension& other : layout) names.push_back(other.name);
  call.fail(fmt::format("{} has no dimension called {}", call.directive.stage, call.word(argument)),
            names.empty() ? "it has no dimensions" : fmt::format("its dimensions are {}", fmt::join(names, ", ")));
}

// Padding, tiles and rings take their room however few cells there are.
void check_room(const Call& call) {
  const StoragePlan& storage = storage_of(call);
  double padded = 1;
  for (const StoredDimension& each : storage.layout) padded *= static_cast<double>(std::max(each.size, each.multiple));
  double folded = 1;
  for (const auto& [d, length] : storage.folds) folded *= static_cast<double>(length);
  if (std::max(padded, folded) > kLargestLayout) {
    throw Error(ErrorKind::Limit,
                fmt::format("{} would take room for more than 2^32 cells, however few it holds", call.directive.stage),
                call.where, "use a smaller number");
  }
}

Level root_of(const Call& call) { return {.where = call.where, .instance = call.directive.instance}; }

}  // namespace

namespace directives {

void inline_let(const Call& call) {
  Stage& stage = let_stage(call);
  if (!stage.owner.empty())
    call.fail("inlining would undo the directive that made " + stage.name, "remove that directive");
  stage.inlined = call.where;
}

void compute_root(const Call& call) {
  Stage& stage = let_stage(call);
  stage.inlined.reset();
  stage.compute = call.plan.will_move(stage.name) || stage.is_copy() ? std::optional(root_of(call)) : std::nullopt;
}

void compute_at(const Call& call) {
  Stage& stage = call.stage().role == Role::Compute ? call.stage() : let_stage(call);
  stage.inlined.reset();
  stage.compute = call.level(0, 1);
}

void store_root(const Call& call) { movable_storage(call).level = root_of(call); }
void store_at(const Call& call) { movable_storage(call).level = call.level(0, 1); }
void hoist_storage(const Call& call) { storage_of(call).hoist = call.level(0, 1); }

void fold_storage(const Call& call) {
  const std::vector<std::string>& names = stored_buffer(call).dimensions;
  const auto whole = std::ranges::find(names, call.word(0));
  if (whole == names.end()) {
    call.fail(dimension(call, 0)->name + " is a part of a split dimension, and cannot be folded",
              "fold the whole dimension");
  }
  storage_of(call).folds[whole - names.begin()] = call.positive(1, "the ring's length");
  check_room(call);
}

void store_in(const Call& call) {
  for (const Memory memory : {Memory::Register, Memory::Stack, Memory::Heap, Memory::Shared}) {
    if (call.word(0) != to_string(memory)) continue;
    storage_of(call).memory = memory;
    return;
  }
  call.fail("there is no memory called " + call.word(0), "choose register, stack or heap, or on a GPU shared");
}

void split_storage(const Call& call) {
  std::vector<StoredDimension>& layout = storage_of(call).layout;
  const auto place = dimension(call, 0);
  const StoredDimension whole = *place;  // NOLINT(performance-unnecessary-copy-initialization): overwritten below
  const int64_t n = call.positive(3, "the factor");
  if (whole.size % n != 0) call.fail(fmt::format("{} does not divide {}, the extent of {}", n, whole.size, whole.name));
  if (whole.divisor > kLargestSize / n)
    throw Error(ErrorKind::Limit, "these tiles would be larger than any size", call.where, "use smaller factors");
  for (const size_t i : {1, 2}) {
    const bool is_taken =
        call.word(i) != whole.name && std::ranges::count(layout, call.word(i), &StoredDimension::name) > 0;
    if (is_taken || call.word(1) == call.word(2)) call.fail("two dimensions would be called " + call.word(i));
  }
  *place = {call.word(2), whole.dimension, whole.divisor, n};
  layout.insert(place, {call.word(1), whole.dimension, whole.divisor * n, whole.size / n});
  check_room(call);
}

void reorder_storage(const Call& call) {
  std::vector<StoredDimension>& layout = storage_of(call).layout;
  std::vector<StoredDimension> order;
  std::set<ptrdiff_t> places;
  for (size_t i = 0; i < call.size(); ++i) {
    order.push_back(*dimension(call, i));
    if (!places.insert(dimension(call, i) - layout.begin()).second) call.fail(call.word(i) + " is named twice");
  }
  auto next = order.begin();
  for (const ptrdiff_t place : places) layout[place] = *next++;
}

void align_storage(const Call& call) {
  dimension(call, 0)->multiple = call.positive(1, "the multiple");
  check_room(call);
}

void swizzle_storage(const Call& call) {
  const int64_t n = call.positive(0, "the group");
  if ((n & (n - 1)) != 0) call.fail(fmt::format("the group must be a power of two, not {}", n));
  storage_of(call).swizzle = n;
}

}  // namespace directives
}  // namespace plait
