// Which memory each buffer of a launch is in, and how threads and blocks divide it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "ir/index.h"
#include "lower/gpu/touches.h"

namespace plait {
namespace {

// What the compiler takes without being asked.
constexpr double kUsualPrivateBytes = 2 << 10;
constexpr double kUsualSharedBytes = 32 << 10;

double bytes_in(const Exprs& extents, Scalar scalar) {
  double bytes = bytes_of(scalar);
  for (const Expr& extent : extents) bytes *= static_cast<double>(extent.integer().value_or(kUnbounded));
  return bytes;
}

Expr thread_terms(const Expr& index) {
  Linear sum(index);
  sum.offset = 0;
  const Exprs ids = {axis_variable(kThreadX), axis_variable(kThreadX + 1), axis_variable(kThreadX + 2)};
  std::erase_if(sum.terms, [&](const Linear::Term& term) { return !mentions_any(term.atom, ids); });
  return sum.expr();
}

// One thread's part of a tile: where it starts on each dimension, and how far it reaches.
struct OwnPart {
  Exprs corner;
  Exprs extents;
};

OwnPart own_part(const Allocate& allocate, const Touches& touches, const Position& position) {
  OwnPart part{Exprs(allocate.extents.size(), 0), allocate.extents};
  for (size_t d = 0; d < part.corner.size() && !touches.empty(); ++d) {
    const Expr start = thread_terms(touches[0].cell[d]);
    int64_t lo = kUnbounded;
    int64_t hi = -kUnbounded;
    bool is_steady = start != 0 && !contains(start, Op::Load);
    for (const CellTouch& touch : touches) {
      for (const Expr& var : std::span(touch.position.vars).subspan(position.vars.size()))
        is_steady = is_steady && (thread_terms(var) != 0 || !mentions(start, var));
      is_steady = is_steady && thread_terms(touch.cell[d]) == start;
      lo = std::min(lo, touch.position.facts.lowest(touch.cell[d] - start).value_or(-kLargestSize));
      hi = std::max(hi, touch.position.facts.highest(touch.cell[d] - start).value_or(kLargestSize));
    }
    if (!is_steady || hi - lo >= kLargestSize) continue;
    part.corner[d] = start + lo;
    part.extents[d] = std::max<int64_t>(hi - lo + 1, 1);
  }
  return part;
}

class Placer {
 public:
  Placer(GpuLowering& lowering, const Launch& launch) : lowering_(lowering), nest_(lowering.nest), launch_(launch) {}

  Body run(Stmt stmt) {
    Body& body = stmt.as<For>()->body;
    require_independent_blocks(lowering_, body, launch_);
    place_in(body, {.facts = launch_.facts}, {});
    Body result = only(std::move(stmt));
    for (Allocate& allocate : std::views::reverse(hoisted_)) {
      allocate.body = std::move(result);
      result = only(std::move(allocate));
    }
    return result;
  }

 private:
  void place_in(Body& body, Position position, std::vector<Range> loops) {
    Body result;
    for (Stmt& stmt : body) {
      if (const auto* let = stmt.as<Let>()) {
        position = position.within(stmt);
        loops.push_back(range_of(*let));
      }
      auto* allocate = stmt.as<Allocate>();
      const bool stays = allocate == nullptr || place(stmt, position, loops);
      std::vector<Range> inner = loops;
      if (const auto* loop = stmt.as<For>()) inner.push_back({loop->var, loop->lo, loop->hi});
      const size_t before = hoisted_.size();
      for_each_body(stmt, [&](Body& each) { place_in(each, position.within(stmt), inner); });
      // Lanes that use one allocation must take turns.
      if (auto* loop = stmt.as<For>(); loop != nullptr && loop->kind == LoopKind::Vector && hoisted_.size() > before)
        loop->kind = LoopKind::Unrolled;
      append(result, stays ? only(std::move(stmt)) : std::exchange(allocate->body, {}));
      if (!stays) hoisted_.push_back(std::move(*allocate));
    }
    body = std::move(result);
  }

  // Returns whether it is private, and so stays where it is.
  bool place(Stmt& stmt, const Position& position, const std::vector<Range>& loops) {
    Allocate& allocate = *stmt.as<Allocate>();
    for (Expr& extent : allocate.extents) extent = max(extent, 1);
    const bool is_spread = spans(stmt, kThreadAxes & launch_.used());
    const bool is_known = lowering_.private_buffers.contains(allocate.name);
    if (!is_known && allocate.memory == Memory::Register && allocate.name != plain_name(allocate.name))
      allocate.memory = Memory::Auto;
    if (allocate.memory == Memory::Auto || allocate.memory == Memory::Register || allocate.memory == Memory::Stack) {
      const Touches touches = is_spread ? touches_of(nest_, allocate, position) : Touches();
      const OwnPart part = own_part(allocate, touches, position);
      const double bytes = bytes_in(part.extents, allocate.scalar);
      if (allocate.memory != Memory::Auto) {
        if (!is_known && is_spread) require_one_owner(lowering_, launch_, allocate, position);
        // A thread's cells may be far apart in their tile. The gaps count here, and are dropped later.
        if (bytes > kMostPrivateBytes)
          refuse(allocate, fmt::format("would take {} bytes in each thread", bytes), "bind more of its loops");
      } else if (bytes <= kUsualPrivateBytes &&
                 !Meetings(nest_, launch_).find(touches, touches, position, kThreadAxes)) {
        allocate.memory = Memory::Stack;
      }
      if (allocate.memory != Memory::Auto) {
        make_private(allocate, part, touches, position);
        return true;
      }
    }
    make_common(allocate, is_spread, position, loops);
    return false;
  }

  [[noreturn]] void refuse(const Allocate& allocate, const std::string& fault, const std::string& hint) const {
    throw Error(ErrorKind::Schedule, plain_name(allocate.name) + " " + fault, lowering_.place_of(allocate.name), hint);
  }

  void make_private(Allocate& allocate, const OwnPart& part, const Touches& touches, const Position& position) {
    Storage& storage = nest_.storage.at(allocate.name);
    const auto write = std::ranges::find_if(touches, &CellTouch::writes);
    if (!storage.owners && write != touches.end() && allocate.name == plain_name(allocate.name)) {
      if (const auto spread = spread_of(*write, position, launch_))
        storage.owners = std::make_shared<Layout>(spread->layout);
    }
    if (storage.owners) {
      const int64_t copies = storage.owners->copies();
      lowering_.layouts.push_back(
          {allocate.name,
           fmt::format("in registers as {}, {}", to_string(*storage.owners),
                       copies == 1 ? "one owner for each cell" : fmt::format("replicated {} times", copies))});
    }
    reindex(allocate.body, allocate.name, [&](Exprs cell) {
      for (size_t d = 0; d < cell.size(); ++d) {
        if (part.corner[d] != 0)
          cell[d] = (storage.folds[d] != 0 ? cell[d] % storage.folds[d] : cell[d]) - part.corner[d];
      }
      return cell;
    });
    for (size_t d = 0; d < part.corner.size(); ++d) storage.folds[d] = part.corner[d] != 0 ? 0 : storage.folds[d];
    walk(allocate.body, [&](Stmt& stmt) {
      if (auto* store = stmt.as<Store>(); store != nullptr && store->buffer == allocate.name) store->atomic = false;
    });
    allocate.extents = part.extents;
    allocate.memory = Memory::Register;
    lowering_.private_buffers.insert(allocate.name);
  }

  // Every block, and every thread whose loops are around it, gets a slice of one allocation.
  void make_common(Allocate& allocate, bool is_spread, const Position& position, const std::vector<Range>& loops) {
    for (Expr& extent : allocate.extents) {
      extent = extreme_over(extent, loops, Side::Highest);
      if (!extent) refuse(allocate, "has a size that depends on data", "store it outside the bound loops");
      extent = launch_.facts.simplify(extent);
    }
    Axes sliced = position.entered & kThreadAxes;
    const double bytes =
        bytes_in(allocate.extents, allocate.scalar) * bytes_in({launch_.count_along(sliced)}, Scalar::U8);
    if (allocate.memory == Memory::Auto)
      allocate.memory = is_spread && shared_bytes_ + bytes <= kUsualSharedBytes ? Memory::Shared : Memory::Heap;
    if (allocate.memory == Memory::Shared) {
      shared_bytes_ += bytes;
      note_shared(allocate);
    }
    if (allocate.memory == Memory::Heap) sliced |= kBlockAxes;
    Storage& storage = nest_.storage.at(allocate.name);
    for (size_t axis = kAxes; axis-- > 0;) {
      if (!(sliced & launch_.used())[axis]) continue;
      storage.layout.insert(storage.layout.begin(),
                            {std::string(to_string(binding_of(axis))), allocate.extents.size()});
      storage.folds.push_back(0);
      allocate.extents.push_back(launch_.extents.at(axis));
      nest_.buffers.at(allocate.name).dimensions.push_back(storage.layout[0].name);
      reindex(allocate.body, allocate.name, [&](Exprs cell) {
        cell.push_back(axis_variable(axis));
        return cell;
      });
    }
  }

  void note_shared(const Allocate& allocate) {
    Storage& storage = nest_.storage.at(allocate.name);
    if (storage.swizzle == 0) return;
    if (storage.layout.empty()) refuse(allocate, "has no rows to swizzle", "remove swizzle_storage");
    StoredDimension& last = storage.layout.back();
    const auto row = last.size != 0 ? last.size : divide_up(allocate.extents[last.dimension], last.divisor).integer();
    if (!row) refuse(allocate, "has rows of no constant length, so it cannot be swizzled", "store it inside a tile");
    last.multiple =
        static_cast<int64_t>(std::bit_ceil<uint64_t>(divide_up(*row, last.multiple)->value * last.multiple));
    lowering_.swizzled_rows[allocate.name] = last.multiple;
  }

  GpuLowering& lowering_;
  Nest& nest_;
  const Launch& launch_;
  std::vector<Allocate> hoisted_;
  double shared_bytes_ = 0;
};

// `bytes` are what `buffers`, the shared ones around `body`, take.
void limit_in(GpuLowering& lowering, Body& body, const Expr& bytes, const std::vector<std::string>& buffers) {
  Body result;
  for (Stmt& stmt : body) {
    const auto* allocate = stmt.as<Allocate>();
    if (is_launch(stmt) && !buffers.empty()) {
      const int64_t most = lowering.target.gpu.shared_bytes;
      std::vector<std::string> names;
      for (const std::string& name : buffers) names.push_back(plain_name(name));
      const std::string what = fmt::format("the shared memory for {}", fmt::join(names, " and "));
      if (bytes.integer() > most) {
        throw Error(ErrorKind::Schedule,
                    fmt::format("{} takes {} bytes, and {} allows {}", what, bytes->value, lowering.target.name, most),
                    lowering.place_of(buffers.back()), "use smaller tiles, or a shallower pipeline");
      }
      result.emplace_back(
          Assert{le(bytes, most), what + " is out of range", cast(Scalar::I64, bytes), constant(Scalar::I64, most)});
    } else if (allocate != nullptr && allocate->memory == Memory::Shared) {
      std::vector<std::string> more = buffers;
      more.push_back(allocate->name);
      const Expr own = divide_up(allocate->elements * bytes_of(allocate->scalar), kSharedAlignment) * kSharedAlignment;
      limit_in(lowering, stmt.as<Allocate>()->body, bytes + own, more);
    } else if (!is_launch(stmt)) {
      for_each_body(stmt, [&](Body& inner) { limit_in(lowering, inner, bytes, buffers); });
    }
    result.push_back(std::move(stmt));
  }
  body = std::move(result);
}

}  // namespace

void place_buffers(GpuLowering& lowering) {
  rewrite(lowering.nest.body, [&](Stmt stmt) {
    if (!is_launch(stmt)) return only(std::move(stmt));
    const Launch& launch = lowering.launches.at(stmt.as<For>()->var->name);
    return Placer(lowering, launch).run(std::move(stmt));
  });
  walk(lowering.nest.body, [&](const Stmt& stmt) {
    const auto* allocate = stmt.as<Allocate>();
    if (allocate != nullptr && allocate->memory != Memory::Shared &&
        lowering.nest.storage.at(allocate->name).swizzle != 0)
      throw Error(ErrorKind::Schedule, plain_name(allocate->name) + " is swizzled, and only shared memory has banks",
                  lowering.place_of(allocate->name), "add store_in(shared)");
  });
}

void limit_shared_memory(GpuLowering& lowering) { limit_in(lowering, lowering.nest.body, 0, {}); }

}  // namespace plait
