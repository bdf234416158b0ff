#include "schedule/allocate.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/index.h"

namespace plait {
namespace {

// An extent that is bounded by no more than this is allocated at its bound, which makes strides constants.
constexpr int64_t kLargestRoundedExtent = 1 << 16;
constexpr int64_t kLongestLooseExtent = 64;

// An extent that holds `range` in every iteration of `loops`; absent if there is none.
Expr room_for(const Range& range, std::span<const Range> loops, const Facts& facts) {
  const Expr extent = facts.simplify(range.hi) - facts.simplify(range.lo);
  const Expr by_cases = facts.simplify(lift_extremes(extent));
  if (const auto most = facts.highest(by_cases); most && *most <= kLargestRoundedExtent) return *most;
  // As a plain difference, it shows the proof that the storage ends where the range does.
  return loops.empty() && is_affine(extent) ? extent : extreme_over(by_cases, loops, Side::Highest);
}

class Allocator {
 public:
  Allocator(Plan& plan, Resolver& resolver, const Buffer& buffer, PlacedList users)
      : plan_(plan),
        resolver_(resolver),
        buffer_(buffer),
        wishes_(plan.storage[buffer.name]),
        users_(std::move(users)) {
    const auto writes = [&](const Placed* user) { return user->store.buffer == buffer.name && user->store.value; };
    const auto writer = std::ranges::find_if(users_, writes);
    writer_ = writer == users_.end() ? nullptr : *writer;
    const auto stage = std::ranges::find_if(
        plan.stages, [&](const Stage& each) { return each.result == buffer.name && each.role != Role::CopyOut; });
    const bool has_one_producer = buffer.kind != BufferKind::Var || (stage != plan.stages.end() && stage->is_partial());
    if (stage != plan.stages.end() && has_one_producer) {
      producer_ = &*stage;
      resolved_ = &resolver.resolve(*stage);
    }
  }

  Allocation run() {
    Allocation allocation{.name = buffer_.name, .depth = lifetime()};
    Storage& storage = allocation.storage;
    storage.lifetime = allocation.depth;
    storage.window =
        std::max(storage.lifetime, resolved_ == nullptr ? 0
                                   : resolved_->slide   ? resolved_->slide->depth
                                                        : resolved_->ring_depth.value_or(resolved_->level.size()));
    storage.window = std::min(storage.window, shared_depth(users_));
    storage.slides =
        buffer_.kind == BufferKind::Queue || (resolved_ != nullptr && (resolved_->slide || resolved_->ring_depth));
    if (wishes_.hoist) {
      allocation.depth = depth_of(*wishes_.hoist);
      if (allocation.depth > storage.lifetime)
        schedule_error(buffer_.name + " is already allocated outside that loop", wishes_.hoist->where);
    }
    add_folds(storage);
    add_shape(storage, allocation.depth);
    const size_t leading = buffer_.leading.size();
    for (size_t d = 0; d < leading; ++d) storage.layout.push_back({plain_name(buffer_.leading[d]->name), d});
    for (StoredDimension dimension : wishes_.layout) {
      dimension.dimension += leading;
      storage.layout.push_back(dimension);
    }
    return allocation;
  }

 private:
  size_t depth_of(const Level& level) {
    const Exprs loops = resolver_.loops_of(level, users_[0]);
    for (const Placed* user : users_) {
      if (is_inside(*user, loops)) continue;
      const bool is_producer = user->stage == producer_;
      schedule_error(is_producer ? fmt::format("{} would be stored inside the loop that computes it", buffer_.name)
                                 : fmt::format("{} uses {} outside the loop {} of {}", plain_name(user->stage->name),
                                               buffer_.name, level.loop, level.stage),
                     level.where, "store it at its compute level or further out");
    }
    return loops.size();
  }

  size_t lifetime() {
    if (const auto queue = resolver_.queues().find(buffer_.name); queue != resolver_.queues().end())
      return queue->second.first;
    if (wishes_.level) return depth_of(*wishes_.level);
    if (resolved_ != nullptr && resolved_->ring_depth) return *resolved_->ring_depth;
    if (resolver_.used_in_place().contains(buffer_.name) && buffer_.kind == BufferKind::Let) {
      return std::min(resolver_.used_in_place().at(buffer_.name), shared_depth(users_));
    }
    if (producer_ != nullptr && producer_->compute &&
        (!resolved_->follows_host || buffer_.kind == BufferKind::WriteCopy)) {
      return std::min(resolved_->level.size(), shared_depth(users_));
    }
    if (writer_ == nullptr) return 0;
    return private_depth(buffer_, users_,
                         {writer_->store.indices.begin(),
                          writer_->store.indices.begin() + static_cast<ptrdiff_t>(buffer_.leading.size())});
  }

  void add_folds(Storage& storage) const {
    storage.folds.assign(buffer_.rank(), 0);
    if (const auto queue = resolver_.queues().find(buffer_.name); queue != resolver_.queues().end())
      storage.folds[0] = queue->second.second;
    const auto is_concurrent = [&](const Range& loop) {
      return plan_.marks[loop.var].kind == LoopKind::Parallel || plan_.marks[loop.var].kind == LoopKind::Vector;
    };
    const bool is_shared =
        std::ranges::any_of(std::span(users_[0]->path).first(storage.window).subspan(storage.lifetime), is_concurrent);
    if (resolved_ != nullptr && (resolved_->ring_depth || (wishes_.folds.empty() && !is_shared))) {
      for (const auto& [d, length] : resolved_->rings) storage.folds[d] = length;
    }
    for (const auto& [d, length] : wishes_.folds) storage.folds[buffer_.leading.size() + d] = length;
  }

  // The declared cells of a var's dimension, for every iteration that the allocation serves.
  [[nodiscard]] Range declared(size_t own, const Box& box) const {
    std::vector<Range> iterations;
    for (size_t d = 0; d < buffer_.leading.size(); ++d)
      iterations.push_back({buffer_.leading[d], box[d].lo, box[d].hi});
    return {{}, 0, extreme_over(buffer_.extents[own], iterations, Side::Highest)};
  }

  // A box that follows data spans all that its type can hold. No access leaves the array that the storage stands for.
  [[nodiscard]] Range inside_the_array(const Range& range, size_t dimension, const Facts& facts) const {
    const Buffer* array = &buffer_;
    while (!array->source.empty()) array = &plan_.buffers.at(array->source);
    const bool is_declared = array->leading.empty() && array->extents.size() == buffer_.rank();
    const bool is_vast = is_declared && facts.lowest(range.hi - range.lo).value_or(0) >= INT32_MAX / 2;
    return is_vast ? Range{{}, 0, array->extents[dimension]} : range;
  }

  void add_shape(Storage& storage, size_t depth) const {
    Facts facts = plan_.algorithm.signature.facts();
    const std::vector<Range> loops = common_loops(users_, storage.lifetime, facts);
    Facts outside = plan_.algorithm.signature.facts();
    common_loops(users_, depth, outside);
    Box box =
        box_of(buffer_.name, users_, storage.lifetime, buffer_.kind == BufferKind::Var ? Touch::Both : Touch::Writes);
    box.resize(buffer_.rank(), {{}, 0, 0});
    std::map<size_t, Expr> sizes;  // the long extents that only a requirement bounds
    double elements = 1;
    for (size_t d = 0; d < box.size(); ++d) {
      Range range = box[d];
      if (d >= buffer_.leading.size() && !buffer_.extents.empty() && (!wishes_.level || !range.lo || !range.hi))
        range = declared(d - buffer_.leading.size(), box);
      if (range.lo && range.hi) range = inside_the_array(range, d, facts);
      if (storage.folds[d] != 0) range = {{}, 0, storage.folds[d]};
      if (buffer_.kind == BufferKind::WriteCopy && range.lo && range.hi)
        range.lo = steady_corner({{}, facts.simplify(range.lo), range.hi}, facts);
      const Expr extent = range.lo && range.hi ? room_for(range, std::span(loops).subspan(depth), facts) : Expr();
      if (!extent)
        schedule_error(fmt::format("the size of {} there depends on data", plain_name(buffer_.name)), wishes_.where,
                       "store it inside the loop whose range is data");
      storage.corner.push_back(facts.simplify(range.lo));
      storage.ends.push_back(storage.folds[d] != 0 ? Expr() : facts.simplify(range.hi));
      storage.extents.push_back(outside.simplify(max(extent, 0)));
      elements *= static_cast<double>(extent.integer().value_or(kUnbounded));
      const Expr length = range.hi - range.lo;
      if (extent.integer() > kLongestLooseExtent && is_affine(length) && !contains(length, Op::Min) &&
          !mentions_any(length, variables_of(loops)))
        sizes[d] = outside.simplify(max(length, 0));
    }
    // An array that is large at its bounds may be far smaller in a call.
    if (elements <= kLargestRoundedExtent || wishes_.memory != Memory::Auto) return;
    for (const auto& [d, size] : sizes) storage.extents[d] = size;
  }

  Plan& plan_;
  Resolver& resolver_;
  const Buffer& buffer_;
  const StoragePlan& wishes_;
  PlacedList users_;
  const Placed* writer_ = nullptr;
  const Stage* producer_ = nullptr;
  const Resolver::Resolved* resolved_ = nullptr;
};

}  // namespace

std::vector<Allocation> plan_allocations(Plan& plan, Resolver& resolver, const PlacedList& order) {
  std::map<std::string, std::vector<size_t>> uses;
  for (size_t position = 0; position < order.size(); ++position) {
    for (const std::string& name : order[position]->buffers()) {
      if (plan.buffers.at(name).is_internal()) uses[name].push_back(position);
    }
  }
  std::vector<Allocation> allocations;
  for (const auto& [name, positions] : uses) {
    PlacedList users;
    for (const size_t position : positions) users.push_back(order[position]);
    Allocation& allocation = allocations.emplace_back(Allocator(plan, resolver, plan.buffers.at(name), users).run());
    allocation.first = positions.front();
    allocation.last = positions.back();
  }
  return allocations;
}

}  // namespace plait
