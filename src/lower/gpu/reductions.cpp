// A reduction whose steps are on different threads.
#include <algorithm>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

// One thread gathers this many partial results. More are first brought down to this many.
constexpr int64_t kMostGathered = 32;

// The statements around a store, outermost first, and then the store.
using Path = std::vector<Stmt*>;

Expr bits_of_value(const Expr& e) {
  if (!is_float(e.scalar())) return e;
  return bitcast(is_half(e.scalar()) ? Scalar::U16 : e.scalar() == Scalar::F32 ? Scalar::U32 : Scalar::U64, e);
}

// Brings the partial results of the threads along `reduced` to the first of them.
class Combiner {
 public:
  Combiner(GpuLowering& lowering, const Launch& launch, Expr partial, Op combine, Axes open)
      : lowering_(lowering), launch_(launch), partial_(std::move(partial)), combine_(combine), open_(open) {}

  Body run(Axes reduced) {
    Body body;
    const int64_t extent = launch_.extents[kThreadX].integer().value_or(1);
    const int64_t width =
        reduced[kThreadX] && lowering_.target.gpu.has_shuffles ? std::min(extent & -extent, kWarpLanes) : 1;
    const Expr lane = launch_.number_along(kThreadAxes) % kWarpLanes;
    for (int64_t distance = width / 2; distance > 0; distance /= 2)
      body.push_back(exchange(exclusive_or(lane, distance, kWarpLanes)));
    body = body.empty() ? Body() : launch_.over(open_, std::move(body));
    Expr count = launch_.count_along(reduced) / width;
    if (count.integer().value_or(kUnbounded) > 2 * kMostGathered) {
      body.push_back(gather(reduced, width, count, kMostGathered));
      return with(std::move(body), gather(reduced, 1, min(count, kMostGathered), 1));
    }
    return count == 1 ? std::move(body) : with(std::move(body), gather(reduced, width, count, 1));
  }

 private:
  static Body with(Body body, Stmt last) {
    body.push_back(std::move(last));
    return body;
  }
  [[nodiscard]] Stmt assign(const Expr& value) const { return Store{partial_->name, {}, value}; }

  Stmt exchange(const Expr& lane) {
    return lowering_.temporary("other", partial_.scalar(), Memory::Register, {}, [&](const std::string& name) {
      const Expr other = load(name, partial_.scalar(), {});
      return Body{DeviceStep{DeviceStep::Kind::Exchange, {other}, {partial_, lane}},
                  assign(apply(combine_, {partial_, other}))};
    });
  }

  // Every `spacing`th thread has one of `count` results. The first `gatherers` threads share them out.
  Stmt gather(Axes reduced, int64_t spacing, const Expr& count, int64_t gatherers) {
    const Axes others = open_ & ~reduced;
    const Expr group = launch_.number_along(others);
    const Expr own = launch_.number_along(reduced);
    const Exprs extents = {launch_.count_along(others), count};
    return lowering_.temporary("partials", partial_.scalar(), Memory::Shared, extents, [&](const std::string& name) {
      const Expr has_one = both(eq(own % spacing, 0), lt(own / spacing, count));
      Body body = launch_.over(open_, guarded(has_one, only(Store{name, {group, own / spacing}, partial_})));
      const Expr next = variable(lowering_.fresh_name("partial"));
      const auto cell = [&](const Expr& index) { return load(name, partial_.scalar(), {group, index}); };
      Body sum = {assign(cell(own)), For{next, 1, divide_up(count - own, gatherers), LoopKind::Serial,
                                         only(assign(apply(combine_, {partial_, cell(own + next * gatherers)})))}};
      append(body, launch_.over(open_, guarded(lt(own, min(count, gatherers)), std::move(sum))));
      return body;
    });
  }

  GpuLowering& lowering_;
  const Launch& launch_;
  Expr partial_;
  Op combine_;
  Axes open_;  // the axes whose loops are not around it
};

class Reducer {
 public:
  Reducer(GpuLowering& lowering, const Launch& launch) : lowering_(lowering), launch_(launch) {}

  // Returns whether it changed the nest, which ends the life of every path.
  bool run(Body& body, Path& path) {
    for (Stmt& stmt : body) {
      if (const auto* let = stmt.as<Let>()) lets_[let->var] = substitute(let->value, lets_);
      path.push_back(&stmt);
      const auto* store = stmt.as<Store>();
      bool changed = store != nullptr && store->origin && store->origin->statement.reorderable && reduce(path);
      for_each_body(stmt, [&](Body& inner) { changed = changed || run(inner, path); });
      path.pop_back();
      if (changed) return true;
    }
    return false;
  }

 private:
  // Whether the store may go to a partial result all through `top`, and its cell be found outside it.
  static bool can_gather_outside(const Stmt& top, const Store& store) {
    const Expr target = load(store.buffer, store.value.scalar(), store.indices);
    return !holds(top, [&](const Stmt& stmt) {
      const auto* loop = stmt.as<For>();
      const auto* let = stmt.as<Let>();
      const auto* other = stmt.as<Store>();
      const auto* allocate = stmt.as<Allocate>();
      if (other == &store) return false;
      bool is_in_the_way =
          (other != nullptr && reads(target, other->buffer)) ||
          (allocate != nullptr && reads(target, allocate->name)) || (let != nullptr && mentions(target, let->var)) ||
          (loop != nullptr && !is_thread(loop->binding) && (is_block(loop->binding) || mentions(target, loop->var)));
      for_each_expr(stmt, [&](const Expr& e) { is_in_the_way = is_in_the_way || reads(e, store.buffer); });
      return is_in_the_way;
    });
  }

  bool reduce(const Path& path) {
    Store& store = *path.back()->as<Store>();
    const Expr cell = substitute(load(store.buffer, store.value.scalar(), store.indices), lets_);
    std::optional<size_t> outermost;
    Axes reduced;
    for (size_t depth = path.size(); depth-- > 0;) {
      const auto* allocate = path[depth]->as<Allocate>();
      if (allocate != nullptr && allocate->name == store.buffer) break;
      const size_t axis = axis_of(*path[depth]).value_or(0);
      if (!(kThreadAxes & launch_.used())[axis] || mentions(cell, axis_variable(axis))) continue;
      reduced.set(axis);
      outermost = depth;
    }
    if (!outermost) return false;
    if (!can_gather_outside(*path[*outermost], store)) {
      store.atomic = true;
      return false;
    }
    size_t top = *outermost;
    while (top > 0 && !axis_of(*path[top - 1]) && can_gather_outside(*path[top - 1], store)) --top;
    Axes entered;
    Axes inside;
    for (size_t depth = 0; depth < path.size(); ++depth) {
      if (const auto axis = axis_of(*path[depth])) (depth < top ? entered : inside).set(*axis);
    }
    gather_outside(*path[top], store, kThreadAxes & ~entered, inside & ~reduced, reduced);
    return true;
  }

  void gather_outside(Stmt& top, Store& store, Axes open, Axes choosing, Axes reduced) {
    const Scalar scalar = store.value.scalar();
    const Op combine = store.origin->statement.combine.value_or(Op::Add);
    const Expr target = load(store.buffer, scalar, store.indices);
    const Expr neutral = neutral_of(combine, scalar);
    top = lowering_.temporary(store.buffer + "_partial", scalar, Memory::Register, {}, [&](const std::string& name) {
      const Expr partial = load(name, scalar, {});
      Store finish = store;
      finish.value = apply(combine, {target, partial});
      store = {name, {}, substitute(store.value, target, partial)};
      Body body = launch_.over(open, only(Store{name, {}, neutral}));
      body.push_back(std::move(top));
      append(body, Combiner(lowering_, launch_, partial, combine, open).run(reduced));
      // A neutral result changes nothing. Any other shows that some step ran, and so that the cell exists.
      const Expr counts = negate(eq(bits_of_value(partial), bits_of_value(neutral)));
      append(body, launch_.over(choosing, guarded(counts, only(std::move(finish)))));
      return body;
    });
  }

  GpuLowering& lowering_;
  const Launch& launch_;
  ExprMap<Expr> lets_;
};

// `loops` are those around `body`, and `depths` has the number of them around each allocation.
void guard_moving_reductions(Body& body, std::vector<const For*>& loops, std::map<std::string, size_t>& depths) {
  for (Stmt& stmt : body) {
    if (auto* store = stmt.as<Store>(); store != nullptr && store->origin->statement.reorderable) {
      const Expr cell = load(store->buffer, store->value.scalar(), store->indices);
      // The cell, and all that decides where the loops in it stand.
      Exprs movers = {cell};
      const auto moves = [&](const For* loop) {
        return std::ranges::any_of(movers, [&](const Expr& e) { return mentions(e, loop->var); });
      };
      for (size_t depth = loops.size(); depth-- > depths[store->buffer];) {
        const For& loop = *loops[depth];
        if (is_thread(loop.binding) && !mentions(cell, loop.var) && moves(&loop)) store->atomic = true;
        if (moves(&loop)) movers.push_back(loop.lo);
        const auto members = std::span(loops).subspan(depth, std::min(loop.members, loops.size() - depth));
        if (members.size() < 2 || std::ranges::none_of(members, moves)) continue;
        for (const For* member : members) movers.insert(movers.end(), {member->lo, member->hi});
      }
    }
    if (const auto* allocate = stmt.as<Allocate>()) depths[allocate->name] = loops.size();
    if (const auto* loop = stmt.as<For>()) loops.push_back(loop);
    for_each_body(stmt, [&](Body& inner) { guard_moving_reductions(inner, loops, depths); });
    if (stmt.as<For>() != nullptr) loops.pop_back();
  }
}

}  // namespace

void guard_moving_reductions(GpuLowering& lowering) {
  std::vector<const For*> loops;
  std::map<std::string, size_t> depths;
  guard_moving_reductions(lowering.nest.body, loops, depths);
}

void reduce_across_threads(GpuLowering& lowering) {
  lowering.for_each_launch([&](Body& body, const Launch& launch) {
    for (Path path; Reducer(lowering, launch).run(body, path);) {
    }
  });
}

}  // namespace plait
