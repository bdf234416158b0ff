// A barrier goes wherever, since the last one, another thread may have touched what a statement touches. Threads that
// differ in a loop that is still open need none: the proof has shown that they do not meet.
#include <algorithm>

#include "ir/index.h"
#include "lower/gpu/touches.h"

namespace plait {
namespace {

void extend(Touches& touches, const Touches& more) { touches.insert(touches.end(), more.begin(), more.end()); }

class Separator {
 public:
  Separator(GpuLowering& lowering, const Launch& launch, Axes axes)
      : lowering_(lowering), launch_(launch), meetings_(lowering.nest, launch), axes_(axes) {}

  // What may run before the first barrier, and after the last.
  struct Ends {
    Touches head;
    Touches tail;
  };

  Ends run(Body& body, Position position) {
    Ends ends;
    bool has_barrier = false;
    Body result;
    for (Stmt& stmt : body) {
      const Ends own = ends_of(stmt, position);
      const bool is_barrier = axes_ == kThreadAxes && is_step(stmt, DeviceStep::Kind::Barrier);
      const bool needs_one = meet(ends.tail, own.head, position, false);
      if (needs_one) result.emplace_back(DeviceStep{});
      if (needs_one || is_barrier) {
        has_barrier = true;
        ends.tail.clear();
      }
      if (!has_barrier) extend(ends.head, own.head);
      extend(ends.tail, own.tail);
      if (stmt.as<Let>() != nullptr) position = position.within(stmt);
      result.push_back(std::move(stmt));
    }
    body = std::move(result);
    return ends;
  }

 private:
  // Blocks cannot wait for each other, so for them a meeting is an error.
  [[nodiscard]] bool meet(const Touches& first, const Touches& second, const Position& scope, bool later) const {
    const auto meeting = meetings_.find(first, second, scope, axes_, later);
    if (!meeting || axes_ == kThreadAxes) return meeting.has_value();
    const std::string& name = meeting->first->buffer;
    if (own_memory_.contains(name)) {
      throw meetings_.error(*meeting, axes_, ErrorKind::Illegal,
                            plain_name(name) + " is private to a block, and another block would need it",
                            lowering_.place_of(name), "compute it inside the block loops, or store it on the heap");
    }
    throw meetings_.error(*meeting, axes_, ErrorKind::Schedule, "the blocks of one launch cannot wait for each other",
                          launch_.where, "make the block loops adjacent and outermost, or part them with fission");
  }

  [[nodiscard]] Touches common(Touches touches) const {
    std::erase_if(touches, [&](const CellTouch& touch) { return lowering_.private_buffers.contains(touch.buffer); });
    return touches;
  }

  Ends ends_of(Stmt& stmt, const Position& position) {
    if (!spans(stmt, axes_ & launch_.used())) {
      const Touches all = common(touches_in(lowering_.nest, stmt, position));
      return {all, all};
    }
    const Touches own = common(own_touches(lowering_.nest, stmt, position));
    const auto* allocate = stmt.as<Allocate>();
    if (allocate != nullptr && allocate->memory != Memory::Auto && allocate->memory != Memory::Heap)
      own_memory_.insert(allocate->name);
    Ends ends{own, own};
    for_each_body(stmt, [&](Body& body) {
      Ends inner = run(body, position.within(stmt));
      const bool repeats = stmt.as<For>() != nullptr && !axis_of(stmt);
      if (repeats && meet(lasting(inner.tail, body), inner.head, position, true)) {
        body.emplace_back(DeviceStep{});
        inner.tail.clear();
      }
      extend(ends.head, inner.head);
      extend(ends.tail, inner.tail);
    });
    return ends;
  }

  // Each block has storage of its own for what a loop allocates, so it passes nothing between blocks.
  [[nodiscard]] Touches lasting(Touches touches, const Body& body) const {
    walk(body, [&](const Stmt& stmt) {
      const auto* allocate = stmt.as<Allocate>();
      if (allocate != nullptr && axes_ == kBlockAxes)
        std::erase_if(touches, [&](const CellTouch& touch) { return touch.buffer == allocate->name; });
    });
    return touches;
  }

  GpuLowering& lowering_;
  const Launch& launch_;
  Meetings meetings_;
  Axes axes_;
  std::set<std::string> own_memory_;
};

bool is_filled_early(const Buffer& buffer) {
  return buffer.kind == BufferKind::ReadCopy && !buffer.leading.empty() && plain_name(buffer.leading[0]->name).empty();
}

// The depth of the pipeline whose copy into shared memory this is, if `loop` alone counts through it.
std::optional<int64_t> depth_of_copy(const Nest& nest, const Store& store, const For& loop) {
  const bool is_ahead = is_filled_early(nest.buffers.at(store.buffer)) && store.value.is(Op::Load);
  if (!is_ahead || !constant_difference(store.indices[0], loop.var)) return std::nullopt;
  return nest.storage.at(store.buffer).folds[0];
}

}  // namespace

void require_independent_blocks(GpuLowering& lowering, Body& body, const Launch& launch) {
  Separator(lowering, launch, kBlockAxes).run(body, {.facts = launch.facts});
}

// The copies of one iteration are a group. All but the newest depth - 2 must have landed before the next iteration.
void overlap_copies(GpuLowering& lowering) {
  if (!lowering.target.gpu.has_async_copies) return;
  std::map<std::string, Memory> memories;
  walk(lowering.nest.body, [&](const Stmt& stmt) {
    if (const auto* allocate = stmt.as<Allocate>()) memories[allocate->name] = allocate->memory;
  });
  lowering.for_each_launch([&](Body& body, const Launch& /*launch*/) {
    std::set<std::string> written;
    // A copy that runs early reads its source in the iteration that fills it, so that fill cannot land later.
    std::set<std::string> needed_at_once;
    walk(body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      if (store == nullptr) return;
      written.insert(store->buffer);
      const Buffer& buffer = lowering.nest.buffers.at(store->buffer);
      if (is_filled_early(buffer)) needed_at_once.insert(buffer.source);
    });
    rewrite(body, [&](Stmt stmt) {
      auto* loop = stmt.as<For>();
      if (loop == nullptr || loop->kind != LoopKind::Serial || !spans(stmt, kThreadAxes)) return only(std::move(stmt));
      std::optional<int64_t> depth;
      walk(loop->body, [&](const Stmt& inner) {
        const auto* store = inner.as<Store>();
        const auto own = store != nullptr ? depth_of_copy(lowering.nest, *store, *loop) : std::nullopt;
        if (!own || memories[store->buffer] != Memory::Shared || written.contains(store->value->name) ||
            needed_at_once.contains(store->buffer) ||
            lowering.nest.buffers.at(store->value->name).kind == BufferKind::Table)
          return;
        lowering.async_buffers.insert(store->buffer);
        depth = std::min(depth.value_or(*own), *own);
      });
      if (!depth) return only(std::move(stmt));
      loop->body.insert(loop->body.end(),
                        {DeviceStep{DeviceStep::Kind::CommitCopies},
                         DeviceStep{.kind = DeviceStep::Kind::AwaitCopies, .count = *depth - 2}, DeviceStep{}});
      return only(std::move(stmt));
    });
  });
}

void insert_barriers(GpuLowering& lowering) {
  lowering.for_each_launch([&](Body& body, const Launch& launch) {
    Separator(lowering, launch, kThreadAxes).run(body, {.facts = launch.facts});
  });
}

}  // namespace plait
