// A thread has no vector arithmetic, but it can move up to 16 aligned bytes in one instruction.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

using Kind = DeviceStep::Kind;

constexpr int64_t kWidestBytes = 16;
constexpr int64_t kNarrowestAsyncBytes = 4;

class Widener {
 public:
  // `multiples` is as for is_multiple(). Arguments are taken to be aligned only if `trusts_arguments`.
  Widener(GpuLowering& lowering, const std::set<std::string>& allocated, const ExprMap<Expr>& multiples,
          bool trusts_arguments)
      : lowering_(lowering), allocated_(allocated), multiples_(multiples), trusts_arguments_(trusts_arguments) {}

  void run(Body& body) {
    rewrite(body, [this](Stmt stmt) {
      auto* loop = stmt.as<For>();
      if (loop == nullptr || loop->kind != LoopKind::Vector) return only(std::move(stmt));
      lane_ = loop->var;
      width_ = loop->width;
      return widened(std::move(loop->body));
    });
    walk(body, [this](Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      if (store != nullptr && is_async(*store, 1))
        stmt = DeviceStep{Kind::CopyAsync, {target_of(*store)}, {store->value}, 1};
    });
  }

  std::set<std::string> trusted;

 private:
  static Expr target_of(const Store& store) { return load(store.buffer, store.value.scalar(), store.indices); }
  [[nodiscard]] Body unrolled(Body body) const {
    return only(counted_loop(lane_, width_, LoopKind::Unrolled, std::move(body)));
  }

  [[nodiscard]] bool is_async(const Store& store, int64_t cells) const {
    return lowering_.async_buffers.contains(store.buffer) && store.value.is(Op::Load) && is_true(store.value[1]) &&
           !lowering_.private_buffers.contains(store.value->name) &&
           cells * bytes_of(store.value.scalar()) >= kNarrowestAsyncBytes;
  }

  // Lanes do not meet, so each statement may run for all of them before the next.
  Body widened(Body body) {
    const auto is_plain = [](const Stmt& stmt) {
      return stmt.as<Store>() != nullptr || stmt.as<For>() != nullptr || stmt.as<If>() != nullptr;
    };
    if (!std::ranges::all_of(body, is_plain)) return unrolled(std::move(body));
    Body result;
    for (Stmt& stmt : body) {
      // Each lane leaves such a loop at its own time.
      bool varies = any_statement({&stmt, 1}, [](const Stmt& inner) { return inner.as<Break>() != nullptr; });
      for_each_expr(stmt, [&](const Expr& e) { varies = varies || mentions(e, lane_); });
      if (auto* store = stmt.as<Store>()) {
        append(result, widened(std::move(*store)));
      } else if (varies) {
        append(result, where_whole(std::move(stmt)));
      } else {
        for_each_body(stmt, [this](Body& inner) { inner = widened(std::move(inner)); });
        result.push_back(std::move(stmt));
      }
    }
    return result;
  }

  // A test that cuts the lanes at one end is passed by all of them if the first and the last pass it.
  Body where_whole(Stmt stmt) {
    const auto* branch = stmt.as<If>();
    const auto is_linear = [&](const Expr& test) {
      return !mentions(test, lane_) || (test.is(Op::NonNeg) && factor_of(test[0], lane_));
    };
    const bool is_tail =
        branch != nullptr && branch->otherwise.empty() && std::ranges::all_of(conjuncts(branch->condition), is_linear);
    Body wide = is_tail ? widened(branch->body) : Body();
    const auto is_worth_a_branch = [&](const Stmt& inner) {
      const auto* step = inner.as<DeviceStep>();
      return step != nullptr && (step->kind != Kind::LoadWide || !allocated_.contains(step->operands[0]->name));
    };
    if (!any_statement(wide, is_worth_a_branch)) return unrolled(only(std::move(stmt)));
    const Expr is_whole = both(at(branch->condition, 0), at(branch->condition, width_ - 1));
    return only(If{is_whole, std::move(wide), unrolled(only(std::move(stmt)))});
  }

  // How many of its lanes an access can move at once.
  int64_t cells_at_once(const Expr& access) {
    const Buffer& buffer = lowering_.nest.buffers.at(access->name);
    const bool is_aligned = buffer.is_argument() ? trusts_arguments_ : allocated_.contains(buffer.name);
    if (!is_aligned || buffer.scalar == Scalar::Bool || !is_true(access[1]) || factor_of(access[0], lane_) != 1)
      return 1;
    int64_t cells = std::min(kWidestBytes / bytes_of(buffer.scalar), width_ & -width_);
    if (lowering_.swizzled_rows.contains(buffer.name))
      cells = std::min(cells, lowering_.nest.storage.at(buffer.name).swizzle);
    while (!is_multiple(access[0] - lane_, cells, multiples_)) cells /= 2;
    if (cells > 1 && buffer.is_argument()) trusted.insert(buffer.name);
    return cells;
  }

  [[nodiscard]] Expr at(const Expr& e, int64_t lane) const { return substitute(e, lane_, lane); }
  [[nodiscard]] Exprs lanes_of(const Expr& e, int64_t first, int64_t count) const {
    Exprs lanes;
    for (int64_t lane = first; lane < first + count; ++lane) lanes.push_back(at(e, lane));
    return lanes;
  }

  Body widened(Store store) {
    const Expr target = target_of(store);
    const int64_t stored = store.atomic ? 1 : cells_at_once(target);
    Body body;
    if (const int64_t cells = store.value.is(Op::Load) ? std::min(stored, cells_at_once(store.value)) : 1;
        cells > 1 && is_async(store, cells)) {
      for (int64_t lane = 0; lane < width_; lane += cells)
        body.emplace_back(DeviceStep{Kind::CopyAsync, {at(target, lane)}, {at(store.value, lane)}, cells});
      return body;
    }
    // A wide load would have the thread wait for what the pipeline reads ahead.
    if (is_async(store, 1)) return unrolled(only(std::move(store)));
    std::vector<Allocate> temporaries;
    // An atomic update's read of its cell is known by its form, so the loads in that cell's index stay as they are.
    const Expr earlier = store.atomic ? variable("#earlier", target.scalar()) : target;
    store.value = rewrite(substitute(store.value, target, earlier), [&](const Expr& e) {
      const int64_t cells = e.is(Op::Load) ? cells_at_once(e) : 1;
      if (cells == 1) return e;
      const std::string name = lowering_.add_temporary(e->name + "_lanes", e.scalar(), {width_});
      temporaries.push_back({.name = name, .scalar = e.scalar(), .memory = Memory::Register, .elements = width_});
      const Expr kept = load(name, e.scalar(), {lane_});
      for (int64_t lane = 0; lane < width_; lane += cells)
        body.emplace_back(DeviceStep{Kind::LoadWide, lanes_of(kept, lane, cells), {at(e, lane)}});
      return kept;
    });
    store.value = substitute(store.value, earlier, target);
    for (int64_t lane = 0; stored > 1 && lane < width_; lane += stored)
      body.emplace_back(DeviceStep{Kind::StoreWide, {at(target, lane)}, lanes_of(store.value, lane, stored)});
    if (stored == 1) append(body, unrolled(only(std::move(store))));
    for (Allocate& temporary : temporaries) {
      temporary.body = std::move(body);
      body = only(std::move(temporary));
    }
    return body;
  }

  GpuLowering& lowering_;
  const std::set<std::string>& allocated_;
  const ExprMap<Expr>& multiples_;
  bool trusts_arguments_;
  Expr lane_;
  int64_t width_ = 1;
};

// That an argument and each of its rows start on a multiple of the widest access.
Expr is_aligned(const Buffer& array) {
  const Expr address = seal(
      {.op = Op::Field, .scalar = Scalar::I64, .value = static_cast<int64_t>(ArrayField::Address), .name = array.name});
  Exprs tests = {eq(address % constant(Scalar::I64, kWidestBytes), constant(Scalar::I64, 0))};
  for (size_t d = 0; d + 1 < array.rank(); ++d)
    tests.push_back(eq(stride_of(array.name, d) % (kWidestBytes / bytes_of(array.scalar)), 0));
  return all_of(tests);
}

}  // namespace

// A launch that gains from aligned arguments gets a second version, for calls whose arrays are not.
void widen_accesses(GpuLowering& lowering) {
  std::set<std::string> allocated;
  ExprMap<Expr> multiples;
  walk(lowering.nest.body, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) multiples[let->var] = let->value;
    const auto* allocate = stmt.as<Allocate>();
    if (allocate != nullptr && allocate->memory != Memory::Register) allocated.insert(allocate->name);
  });
  ExprMap<Expr> with_strides = multiples;
  for (const auto& [name, buffer] : lowering.nest.buffers) {
    for (size_t d = 0; buffer.is_argument() && d + 1 < buffer.rank(); ++d)
      with_strides[stride_of(name, d)] = kWidestBytes / bytes_of(buffer.scalar);
  }
  rewrite(lowering.nest.body, [&](Stmt stmt) {
    if (!is_launch(stmt)) return only(std::move(stmt));
    Body aligned = only(stmt);
    Widener widener(lowering, allocated, with_strides, true);
    widener.run(aligned);
    if (widener.trusted.empty()) return aligned;
    Body general = only(std::move(stmt));
    Widener(lowering, allocated, multiples, false).run(general);
    Exprs tests;
    for (const std::string& name : widener.trusted) tests.push_back(is_aligned(lowering.nest.buffers.at(name)));
    return only(If{all_of(tests), std::move(aligned), std::move(general)});
  });
}

// Only the bits that choose a group within a row change, so the rest of an index stays a plain sum.
void apply_swizzles(GpuLowering& lowering) {
  for (const auto& [name, row] : lowering.swizzled_rows) {
    const int64_t group = lowering.nest.storage.at(name).swizzle;
    const LinearMap map = swizzle_map(int64_t{1} << 24, row, group, bytes_of(lowering.nest.buffers.at(name).scalar));
    LinearMap added;
    uint64_t changed = 0;
    for (size_t bit = 0; bit < map.bits(); ++bit) changed |= added.columns.emplace_back(map.columns[bit] ^ (1U << bit));
    std::vector<std::string> moves;
    for (size_t bit = 0; bit < added.bits(); ++bit) {
      if (added.columns[bit] != 0) moves.push_back(fmt::format("{} to {}", bit, std::countr_zero(added.columns[bit])));
    }
    lowering.layouts.push_back(
        {name, fmt::format("in shared memory in rows of {}, with these bits of a place added: {}", row,
                           moves.empty() ? "none" : fmt::format("{}", fmt::join(moves, ", ")))});
    if (changed == 0) continue;
    const int64_t low = int64_t{1} << std::countr_zero(changed);
    const int64_t high = int64_t{1} << std::bit_width(changed);
    reindex(lowering.nest.body, name, [&](const Exprs& cell) {
      const Expr& place = cell[0];
      const Expr middle = exclusive_or(place / low % (high / low), mapped(added, place) / low, high / low);
      return Exprs{place / high * high + middle * low + place % low};
    });
  }
}

}  // namespace plait
