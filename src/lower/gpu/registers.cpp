// A thread's buffer can be in registers only if every index into it is a constant.
#include <fmt/format.h>

#include <algorithm>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

constexpr int64_t kMostShifted = 512;

std::vector<Exprs> cells_of(Allocate& allocate) {
  std::vector<Exprs> cells;
  reindex(allocate.body, allocate.name, [&](const Exprs& cell) { return cells.emplace_back(cell); });
  return cells;
}

// A queue's first index is a multiple of one serial loop's counter, plus what unrolling will make a constant. With the
// multiple left out, and the cells moved down by it after each iteration, the same cells are met.
void shift_queue(GpuLowering& lowering, Allocate& queue) {
  std::vector<Range> unrolled;
  std::vector<For*> serial;
  walk(queue.body, [&](Stmt& stmt) {
    auto* loop = stmt.as<For>();
    if (loop != nullptr && loop->kind == LoopKind::Serial) serial.push_back(loop);
    if (loop != nullptr && loop->kind != LoopKind::Serial) unrolled.push_back({loop->var, loop->lo, loop->hi});
  });
  const std::vector<Exprs> cells = cells_of(queue);
  std::erase_if(serial, [&](const For* loop) { return cells.empty() || !mentions(cells[0][0], loop->var); });
  if (serial.size() != 1) return;
  const Expr counter = serial[0]->var;
  const int64_t step = factor_of(cells[0][0], counter).value_or(0);
  int64_t lo = kUnbounded;
  int64_t hi = -kUnbounded;
  for (Exprs cell : cells) {
    cell[0] = cell[0] - counter * step;
    const auto bound = [&](const Expr& index, Side side) {
      const Expr found = extreme_over(index, unrolled, side);
      return found ? found.integer() : std::nullopt;
    };
    const auto is_fixed = [&](const Expr& index) { return bound(index, Side::Lowest) && bound(index, Side::Highest); };
    if (step < 1 || !std::ranges::all_of(cell, is_fixed)) return;
    lo = std::min(lo, *bound(cell[0], Side::Lowest));
    hi = std::max(hi, *bound(cell[0], Side::Highest));
  }
  Exprs extents = queue.extents;
  extents[0] = hi - lo + 1;
  Expr total = 1;
  for (const Expr& extent : extents) total = total * extent;
  if (total->value > kMostShifted) return;
  queue.extents = extents;
  lowering.nest.storage.at(queue.name).folds[0] = 0;
  Exprs to;
  for (size_t d = 0; d < extents.size(); ++d) to.push_back(variable(lowering.fresh_name("slot")));
  Exprs from = to;
  from[0] = to[0] + step;
  Body shift = only(Store{queue.name, to, load(queue.name, queue.scalar, from)});
  for (size_t d = extents.size(); d-- > 0;) {
    const int64_t count = std::max<int64_t>(extents[d]->value - (d == 0 ? step : 0), 0);
    shift = only(counted_loop(to[d], count, LoopKind::Unrolled, std::move(shift)));
  }
  reindex(queue.body, queue.name, [&](Exprs cell) {
    cell[0] = cell[0] - counter * step - lo;
    return cell;
  });
  append(serial[0]->body, std::move(shift));
}

// A thread has only so much memory of its own, whatever the number of buffers in it.
void limit_private_memory(const GpuLowering& lowering, const Body& kernel) {
  std::set<std::string> counted;
  int64_t bytes = 0;
  walk(kernel, [&](const Stmt& stmt) {
    const auto* allocate = stmt.as<Allocate>();
    if (allocate == nullptr || !counted.insert(allocate->name).second) return;
    bytes += allocate->elements->value * bytes_of(allocate->scalar);
    if (bytes <= kMostPrivateBytes) return;
    throw Error(ErrorKind::Limit,
                fmt::format("{} brings a thread's private memory to {} bytes, and the most is {}",
                            plain_name(allocate->name), bytes, kMostPrivateBytes),
                lowering.place_of(allocate->name), "use smaller tiles, or store it on the heap");
  });
}

}  // namespace

void shift_queues(GpuLowering& lowering) {
  walk(lowering.nest.body, [&](Stmt& stmt) {
    auto* allocate = stmt.as<Allocate>();
    if (allocate != nullptr && allocate->memory == Memory::Register &&
        lowering.nest.buffers.at(allocate->name).kind == BufferKind::Queue &&
        lowering.nest.storage.at(allocate->name).folds[0] != 0)
      shift_queue(lowering, *allocate);
  });
}

void compact_registers(GpuLowering& lowering) {
  walk(lowering.nest.body, [&](Stmt& stmt) {
    auto* allocate = stmt.as<Allocate>();
    if (allocate == nullptr || allocate->memory != Memory::Register) return;
    std::map<int64_t, int64_t> slots;
    for (const Exprs& cell : cells_of(*allocate)) {
      if (!cell[0].is(Op::Const)) return;
      slots.try_emplace(cell[0]->value, std::ssize(slots));
    }
    if (std::ssize(slots) == allocate->elements->value && slots.rbegin()->first < std::ssize(slots) &&
        slots.begin()->first == 0)
      return;
    reindex(allocate->body, allocate->name, [&](const Exprs& cell) { return Exprs{slots.at(cell[0]->value)}; });
    allocate->elements = std::max<int64_t>(std::ssize(slots), 1);
  });
  lowering.for_each_launch([&](const Body& body, const Launch& /*launch*/) { limit_private_memory(lowering, body); });
}

}  // namespace plait
