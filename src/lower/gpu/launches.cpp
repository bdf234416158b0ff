// Which statements make a launch, how large its grid and blocks are, and whether the target allows that.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

// The size of a block that only loops bound to all its threads decide.
constexpr int64_t kUsualThreads = 256;
constexpr int64_t kMostUnrolledTurns = 16;

bool is_bound(const Stmt& stmt) { return stmt.as<For>() != nullptr && stmt.as<For>()->binding != Binding::None; }

[[noreturn]] void refuse(const std::string& message, const Span& where, const std::string& hint) {
  throw Error(ErrorKind::Schedule, message, where, hint);
}

class LaunchBuilder {
 public:
  LaunchBuilder(GpuLowering& lowering, const Facts& facts) : lowering_(lowering), launch_{.facts = facts} {}

  Body run(Body body) {
    measure(body, {.facts = launch_.facts});
    if (widest_turn_ > 0 && (bound_ & kThreadAxes).none())
      launch_.extents[kThreadX] = (std::min(widest_turn_, kUsualThreads) + kWarpLanes - 1) / kWarpLanes * kWarpLanes;
    Body result = limits();
    const auto multiplies = [](const Stmt& stmt) { return is_step(stmt, DeviceStep::Kind::MatrixMultiply); };
    if (any_statement(body, multiplies) && launch_.extents[kThreadX] != kWarpLanes) {
      refuse(fmt::format("{} makes thread_x wider than the warp that a matrix tile needs", loops_[kThreadX]),
             places_[kThreadX], "bind no more than 32 to thread_x, or bind the loop to threads");
    }
    count_from_zero(body, {}, launch_.facts);
    // The host's loops stay as they are, since the launch's sizes may mention them.
    simplify(body, launch_.facts);
    const Expr name = variable(lowering_.fresh_name("launch"));
    lowering_.launches[name->name] = launch_;
    result.push_back(bound_loop(name, 1, Binding::Launch, std::move(body)));
    return result;
  }

 private:
  struct Scope {
    Facts facts;
    std::vector<Range> loops;
    std::array<std::string, kAxes + 1> bound;  // the last is for all threads
    bool is_root = true;
  };

  void measure(const Body& body, Scope scope) {
    for (const Stmt& stmt : body) {
      if (const auto* hint = stmt.as<Prefetch>())
        refuse("a GPU cannot prefetch " + plain_name(hint->buffer), {}, "pipeline reads ahead");
      if (const auto* let = stmt.as<Let>()) {
        learn(scope.facts, stmt);
        scope.loops.push_back(range_of(*let));
      }
      Scope inner = scope;
      inner.is_root = scope.is_root && stmt.as<Allocate>() != nullptr;
      learn(inner.facts, stmt);
      if (const auto* loop = stmt.as<For>()) {
        inner.loops.push_back({loop->var, loop->lo, loop->hi});
        if (is_bound(stmt)) add_loop(*loop, axis_of(stmt).value_or(kAxes), scope, inner);
      }
      for_each_body(stmt, [&](const Body& each) { measure(each, inner); });
    }
  }

  void add_loop(const For& loop, size_t axis, const Scope& scope, Scope& inner) {
    const std::string name = plain_name(loop.var->name);
    const Span where = lowering_.place_of(loop.var->name);
    for (const size_t taken : {axis, is_thread(loop.binding) ? kAxes : axis}) {
      if (!scope.bound.at(taken).empty())
        refuse(
            fmt::format("{} is inside {}, which has {} already", name, scope.bound.at(taken), to_string(loop.binding)),
            where, "bind it to another axis, or fuse the two");
    }
    inner.bound.at(axis) = name;
    if (!launch_.where.file) launch_.where = where;
    const Expr extent = scope.facts.simplify(lift_extremes(loop.hi - loop.lo));
    const int64_t most = scope.facts.highest(extent).value_or(kUnbounded);
    if (axis == kAxes) {
      widest_turn_ = std::max({widest_turn_, most, int64_t{1}});
      return;
    }
    const bool varies = mentions_any(extent, variables_of(scope.loops)) || contains(extent, Op::Load);
    Expr size = !varies || scope.is_root ? extent : extreme_over(extent, scope.loops, Side::Highest);
    // A tile's last block is as large as the others, even when it is the only one.
    const bool is_tile = varies ? most < INT32_MAX : most <= lowering_.target.gpu.most_threads;
    if (axis >= kThreadX && is_tile) size = most;
    if (!size || (!scope.is_root && contains(extent, Op::Load) && most >= INT32_MAX))
      refuse(fmt::format("the extent of {} depends on data", name), where, "bind it to threads, or leave it serial");
    const Expr larger = launch_.facts.simplify(max(launch_.extents.at(axis), size));
    if (!bound_[axis] || larger != launch_.extents.at(axis)) {
      loops_.at(axis) = name;
      places_.at(axis) = where;
    }
    launch_.extents.at(axis) = larger;
    bound_[axis] = true;
  }

  Body limits() {
    Body checks;
    const auto limit = [&](const Expr& count, int64_t most, const std::string& what, const Span& where) {
      if (count.integer() > most)
        refuse(fmt::format("{}: {} are needed, and {} allows {}", what, count->value, lowering_.target.name, most),
               where, "split the loop, and bind a smaller part");
      checks.emplace_back(
          Assert{le(count, most), what + " is out of range", cast(Scalar::I64, count), constant(Scalar::I64, most)});
    };
    std::vector<std::string> names;
    Span last;
    for (size_t axis = 0; axis < kAxes; ++axis) {
      if (!bound_[axis]) continue;
      limit(launch_.extents.at(axis), lowering_.target.gpu.most_along.at(axis),
            fmt::format("the extent of {} on {}", loops_.at(axis), to_string(binding_of(axis))), places_.at(axis));
      if (axis < kThreadX) continue;
      names.push_back(loops_.at(axis));
      last = places_.at(axis);
    }
    if (names.size() > 1)
      limit(launch_.count_along(kThreadAxes), lowering_.target.gpu.most_threads,
            fmt::format("the number of threads in a block, from {}", fmt::join(names, " and ")), last);
    return checks;
  }

  // Where the block is wide enough, a start that a border moves becomes a test, so that cells keep their threads.
  static void steady_start(For& loop, const Expr& threads, const Facts& facts) {
    const auto lo = facts.lowest(loop.lo);
    const auto hi = facts.highest(loop.hi);
    if (loop.lo.is(Op::Const) || !lo || !hi || threads.integer() < *hi - *lo) return;
    loop.body = guarded(expand_extremes(le(loop.lo, loop.var)), std::move(loop.body));
    loop.lo = *lo;
  }

  void count_from_zero(Body& body, Axes entered, Facts facts) {
    Body result;
    for (Stmt& stmt : body) {
      for_each_expr(stmt, [&](Expr& e) { e = facts.simplify(e); });
      auto* loop = stmt.as<For>();
      const auto axis = axis_of(stmt);
      if (axis) {
        if (*axis >= kThreadX) steady_start(*loop, launch_.extents.at(*axis), facts);
        const bool is_single = facts.proves(le(loop->hi, loop->lo + 1));
        substitute(loop->body, {{loop->var, is_single ? loop->lo : loop->lo + axis_variable(*axis)}});
        loop->var = axis_variable(*axis);
        loop->hi = lift_extremes(loop->hi - std::exchange(loop->lo, 0));
      }
      if (loop != nullptr && loop->binding == Binding::Threads) {
        append(result, in_turns(std::move(*loop), kThreadAxes & ~entered, facts));
        continue;
      }
      Facts inside = facts;
      learn(stmt.as<Let>() != nullptr ? facts : inside, stmt);
      // Knowing that no loop here is empty removes the clamps that would hide a tile's constant places.
      if (loop != nullptr) inside.assume(lt(loop->lo, loop->hi));
      if (const auto* let = stmt.as<Let>()) facts.assume(lt(range_of(*let).lo, range_of(*let).hi));
      for_each_body(stmt,
                    [&](Body& inner) { count_from_zero(inner, axis ? Axes(entered).set(*axis) : entered, inside); });
      result.push_back(std::move(stmt));
    }
    body = std::move(result);
  }

  // Neighbouring threads take neighbouring iterations, as many times as it takes.
  Body in_turns(For loop, Axes axes, const Facts& facts) {
    Facts inside = facts;
    inside.bind(loop.var, loop.lo, loop.hi);
    count_from_zero(loop.body, kThreadAxes, inside);
    const Expr threads = launch_.count_along(axes);
    const Expr own = launch_.number_along(axes);
    const Expr extent = lift_extremes(loop.hi - loop.lo);
    const Expr turn = variable(lowering_.fresh_name(plain_name(loop.var->name) + "_turn"));
    substitute(loop.body, {{loop.var, loop.lo + turn * threads + own}});
    const auto most = facts.highest(extent);
    if (most && threads.is(Op::Const) && *most <= kMostUnrolledTurns * threads->value) {
      Body each = guarded(expand_extremes(lt(turn * threads + own, extent)), std::move(loop.body));
      const int64_t turns = divide_up(std::max<int64_t>(*most, 0), threads->value)->value;
      return launch_.over(axes, only(counted_loop(turn, turns, LoopKind::Unrolled, std::move(each))));
    }
    return launch_.over(
        axes, only(For{turn, 0, (extent - own + threads - 1) / threads, LoopKind::Serial, std::move(loop.body)}));
  }

  GpuLowering& lowering_;
  Launch launch_;
  Axes bound_;
  std::array<std::string, kAxes> loops_;  // the widest on each axis
  std::array<Span, kAxes> places_;
  int64_t widest_turn_ = 0;
};

bool is_one_nest(const Allocate& allocate) {
  const auto* inner = allocate.body[0].as<Allocate>();
  return allocate.body.size() == 1 && (inner == nullptr || is_one_nest(*inner));
}

// The host runs the loops around blocks, and allocates what passes from one launch to the next.
bool belongs_to_host(const Stmt& stmt) {
  if (stmt.as<Let>() != nullptr || stmt.as<Break>() != nullptr) return true;
  if (is_bound(stmt) || !holds(stmt, is_bound)) return false;
  const auto* allocate = stmt.as<Allocate>();
  if (allocate == nullptr) return spans(stmt, kBlockAxes);
  const bool is_chosen = allocate->memory != Memory::Auto && allocate->memory != Memory::Heap &&
                         allocate->name == plain_name(allocate->name);
  return !is_chosen && (spans(stmt, kBlockAxes) || !is_one_nest(*allocate));
}

void form_launches_in(GpuLowering& lowering, Body& body, Facts facts) {
  Body result;
  Body serial;
  const auto launch = [&](Body statements) {
    if (!statements.empty()) append(result, LaunchBuilder(lowering, facts).run(std::move(statements)));
  };
  for (Stmt& stmt : body) {
    const bool on_host = belongs_to_host(stmt);
    if (!on_host && !holds(stmt, is_bound)) {
      serial.push_back(std::move(stmt));
      continue;
    }
    launch(std::exchange(serial, {}));
    if (!on_host) {
      launch(only(std::move(stmt)));
      continue;
    }
    if (auto* allocate = stmt.as<Allocate>()) {
      allocate->memory = Memory::Heap;
      // A clamped index may touch the first cell of an array that has none.
      for (Expr& extent : allocate->extents) extent = max(extent, 1);
    }
    Facts inside = facts;
    learn(stmt.as<Let>() != nullptr ? facts : inside, stmt);
    for_each_body(stmt, [&](Body& inner) { form_launches_in(lowering, inner, inside); });
    result.push_back(std::move(stmt));
  }
  launch(std::move(serial));
  body = std::move(result);
}

}  // namespace

void form_launches(GpuLowering& lowering) {
  walk(lowering.nest.body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (loop != nullptr && loop->kind == LoopKind::Parallel && loop->binding == Binding::None) {
      const std::string name = plain_name(loop->var->name);
      refuse(name + " is parallel, and a GPU needs to know on which axis", lowering.place_of(loop->var->name),
             fmt::format("write bind({0}, block_x) or bind({0}, thread_x)", name));
    }
  });
  form_launches_in(lowering, lowering.nest.body, lowering.nest.signature.facts());
}

}  // namespace plait
