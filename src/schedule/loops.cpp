// Directives that change a loop for every statement in it.
#include <fmt/format.h>

#include <algorithm>

#include "ir/index.h"
#include "schedule/directives.h"

namespace plait {
namespace {

size_t depth_in(const Part& part, const Expr& var) { return part.position_of(var).value_or(part.axes.size()); }

Exprs loop_variables(const Part& part) {
  Exprs vars = part.variables();
  for (const Fusion& fusion : part.fusions) vars.insert(vars.end(), {fusion.outer.var, fusion.inner.var});
  return vars;
}

// Where tiles count from.
Expr origin_of(Plan& plan, const Axis& axis) {
  const std::vector<Stage*> stages = plan.stages_in(axis.var);
  for (const Stage* stage : stages) {
    // Tiles of a triangle stay in columns. Those of a row that data chooses have no others to line up with.
    if (mentions_any(axis.lo, loop_variables(stage->body)) && (!contains(axis.lo, Op::Load) || stages.size() > 1))
      return 0;
    // A region follows from the loops of its readers, so those cannot count from it.
    const auto is_used = [&](const Range& symbols) {
      return symbols.lo && mentions_any(axis.lo, {symbols.lo, symbols.hi});
    };
    if (stages.size() > 1 && std::ranges::any_of(stage->region, is_used)) return 0;
  }
  return axis.lo;
}

// The counter of `old` for one point of a tile, with the constraints changed to suit the tail.
Expr tiled_counter(Part& part, const Axis& old, const Expr& origin, const Axis& outer, const Axis& inner, Tail tail) {
  const Expr tile_start = origin + outer.var * inner.hi;
  part.constraints.insert(part.constraints.end(), {non_negative(inner.var), lt(inner.var, inner.hi)});
  if (tail == Tail::Guard) return tile_start + inner.var;
  std::erase(part.constraints, lt(old.var, old.hi));
  part.constraints.insert(part.constraints.end(), {lt(tile_start, old.hi), le(outer.lo, outer.var)});
  part.overruns = part.overruns || tail == Tail::RoundUp;
  if (tail == Tail::RoundUp) return tile_start + inner.var;
  if (old.lo != origin) return min(tile_start, old.hi - inner.hi) + inner.var;
  std::erase(part.constraints, le(old.lo, old.var));
  part.constraints.push_back(lt(inner.var, old.hi - old.lo));
  return min(tile_start, max(old.hi - inner.hi, old.lo)) + inner.var;
}

Tail tail_of(const Call& call, size_t position) {
  if (call.size() <= position || call.word(position) == "guard") return Tail::Guard;
  if (call.word(position) == "shift_inwards") return Tail::ShiftInwards;
  if (call.word(position) == "round_up") return Tail::RoundUp;
  call.fail("there is no tail called " + call.word(position), "the tails are guard, shift_inwards and round_up");
}

void check_new_names(const Call& call, const std::vector<size_t>& replaced, const std::vector<size_t>& made) {
  std::vector<std::string> names;
  for (const Axis& axis : call.stage().body.axes) names.push_back(axis.name);
  for (const size_t i : replaced) std::erase(names, call.axis(i).name);
  for (const size_t i : made) {
    if (std::ranges::count(names, call.word(i)) > 0)
      call.fail(fmt::format("{} already has a loop called {}", call.stage().name, call.word(i)), "choose another name");
    names.push_back(call.word(i));
  }
}

// Throws if some statement is inside `outer` but not inside `inner`.
void check_perfectly_nested(const Call& call, const Axis& outer, const Axis& inner) {
  for (const Stage* other : call.plan.stages_in(outer.var)) {
    if (other->body.position_of(inner.var)) continue;
    call.fail(fmt::format("{} stands between the loops {} and {}", plain_name(other->name), outer.name, inner.name),
              fmt::format("fission({}) gives {} loops of its own", outer.name, call.stage().name));
  }
}

void reorder_loops(const Call& call, const std::vector<Axis>& order) {
  const Part& body = call.stage().body;
  std::vector<size_t> places;
  for (const Axis& axis : order) {
    if (std::ranges::count(places, depth_in(body, axis.var)) > 0) call.fail(axis.name + " is named twice");
    places.push_back(depth_in(body, axis.var));
  }
  std::ranges::sort(places);
  std::vector<size_t> changed;
  for (size_t i = 0; i < places.size(); ++i) {
    if (body.axes[places[i]].var != order[i].var) changed.push_back(places[i]);
  }
  if (changed.empty()) return;
  check_perfectly_nested(call, body.axes[changed.front()], body.axes[changed.back()]);
  // A start takes its order from the body, at the end.
  for (Part* part : call.plan.parts_in(body.axes[changed.front()].var)) {
    if (part->statement.is_start) continue;
    const std::vector<Axis> before = part->axes;
    for (size_t i = 0; i < places.size(); ++i) {
      const auto moved = std::ranges::find(before, order[i].var, &Axis::var);
      if (moved != before.end() && places[i] <= changed.back()) part->axes[places[i]] = *moved;
    }
  }
}

// The smallest range, free of the stages' own loops from `depth` inwards, that holds `axis` for every statement.
Axis hull_of(const Call& call, const Axis& axis, size_t depth) {
  Axis hull{axis.var, axis.name};
  ExprMap<Expr> small_sizes;
  for (const Size& size : call.plan.algorithm.signature.sizes) {
    if (size.value.is(Op::Var)) small_sizes[size.value] = 2;
  }
  for (const Stage* stage : call.plan.stages_in(axis.var)) {
    const Part& part = stage->body;
    std::vector<Range> inside;
    for (size_t i = depth; i < part.axes.size(); ++i)
      inside.push_back({part.axes[i].var, part.axes[i].lo, part.axes[i].hi});
    const Axis& own = part.axes[depth_in(part, axis.var)];
    Expr lo = own.lo;
    Expr hi = own.hi;
    // After a reorder, a bound can mention loops that are inside it.
    for (size_t round = 0;
         lo && hi && (mentions_any(lo, variables_of(inside)) || mentions_any(hi, variables_of(inside))); ++round) {
      lo = round < inside.size() ? extreme_over(lo, inside, Side::Lowest) : Expr();
      hi = extreme_over(hi, inside, Side::Highest);
    }
    // Every row would run through all that the type of its bounds can hold.
    const bool is_vast = lo && hi && (lo != own.lo || hi != own.hi) && contains(own.hi - own.lo, Op::Load) &&
                         Facts().highest(substitute(hi - lo, small_sizes)) >= INT32_MAX / 2;
    if (!lo || !hi || is_vast)
      call.fail(fmt::format("the range of {} depends on data, so it cannot be fused", axis.name));
    hull.lo = hull.lo ? min(hull.lo, lo) : lo;
    hull.hi = hull.hi ? max(hull.hi, hi) : hi;
  }
  return hull;
}

void mark(const Call& call, LoopKind kind) {
  mark_loop(call.plan, call.axis(0), kind, call.size() > 1 ? call.positive(1, "the factor") : 0, call.where);
}

}  // namespace

Expr split_loop(Plan& plan, const Axis& axis, const std::string& outer_name, const std::string& inner_name, int64_t n,
                Tail tail) {
  const Expr origin = origin_of(plan, axis);
  const Expr outer_var = plan.new_loop(outer_name, axis.var);
  const Expr inner_var = plan.new_loop(inner_name, axis.var);
  if (plan.marks[inner_var].kind == LoopKind::Parallel) plan.marks[inner_var].kind = LoopKind::Serial;
  plan.marks[inner_var].binding = Binding::None;
  if (plan.marks[outer_var].kind == LoopKind::Vector) plan.marks[outer_var].kind = LoopKind::Unrolled;
  for (Part* part : plan.parts_in(axis.var)) {
    const auto place = part->axes.begin() + static_cast<ptrdiff_t>(depth_in(*part, axis.var));
    const Axis old = std::move(*place);
    // Joined stages each keep the name that they know the outer part by.
    const Axis outer{outer_var, outer_name == axis.name ? old.name : outer_name, (old.lo - origin) / n,
                     divide_up(old.hi - origin, n)};
    const Axis inner{inner_var, inner_name, 0, n};
    *place = inner;
    part->axes.insert(place, outer);
    part->substitute({{old.var, tiled_counter(*part, old, origin, outer, inner, tail)}});
  }
  return inner_var;
}

void mark_loop(Plan& plan, const Axis& axis, LoopKind kind, int64_t n, const Span& where, Binding binding) {
  const std::string suffix = kind == LoopKind::Vector ? "_lane" : "_copy";
  LoopMark& mark = plan.marks[n > 0 ? split_loop(plan, axis, axis.name, axis.name + suffix, n, Tail::Guard) : axis.var];
  if (mark.binding != Binding::None && mark.binding != binding) {
    schedule_error(fmt::format("{} is already bound to {}", axis.name, to_string(mark.binding)), where,
                   "split it, and mark each part");
  }
  if (mark.kind != LoopKind::Serial && mark.kind != kind) {
    schedule_error(fmt::format("{} is already {}", axis.name, to_string(mark.kind)), where,
                   "split it, and mark each part");
  }
  mark.kind = kind;
  mark.where = where;
  mark.binding = binding;
}

namespace directives {

void split(const Call& call) {
  check_new_names(call, {0}, {1, 2});
  split_loop(call.plan, call.axis(0), call.word(1), call.word(2), call.positive(3, "the factor"), tail_of(call, 4));
}

void tile(const Call& call) {
  if (call.word(0) == call.word(1)) call.fail("tile needs two different loops");
  check_new_names(call, {0, 1}, {2, 3, 4, 5});
  const Expr second = call.axis(1).var;
  split_loop(call.plan, call.axis(0), call.word(2), call.word(4), call.positive(6, "the factor"), tail_of(call, 8));
  const Part& body = call.stage().body;
  split_loop(call.plan, Axis(body.axes[depth_in(body, second)]), call.word(3), call.word(5),
             call.positive(7, "the factor"), tail_of(call, 8));
  reorder_loops(call, {call.axis(2), call.axis(3), call.axis(4), call.axis(5)});
}

void fuse(const Call& call) {
  const Axis outer = call.axis(0);
  const Axis inner = call.axis(1);
  const size_t depth = depth_in(call.stage().body, outer.var);
  if (outer.var == inner.var) call.fail("a loop cannot be fused with itself");
  if (depth_in(call.stage().body, inner.var) != depth + 1) {
    call.fail(fmt::format("{} is not directly inside {}", inner.name, outer.name),
              fmt::format("reorder({}, {}) and those between them first", outer.name, inner.name));
  }
  for (const Axis& axis : {outer, inner}) {
    const LoopKind kind = call.plan.marks[axis.var].kind;
    if (kind != LoopKind::Serial)
      call.fail(fmt::format("{} is already {}", axis.name, to_string(kind)), "fuse first, then mark the fused loop");
  }
  check_new_names(call, {0, 1}, {2});
  check_perfectly_nested(call, outer, inner);
  const Expr var = call.plan.new_loop(call.word(2), outer.var);
  call.plan.marks[inner.var].where = call.plan.marks[var].where = call.where;
  const Fusion fusion{hull_of(call, outer, depth), hull_of(call, inner, depth), var, variable(var->name + ".extent")};
  // When one of the two is a reduction's, the start keeps the other as a loop of its own.
  for (const auto& [held, missing] : {std::pair(outer, inner), std::pair(inner, outer)}) {
    for (Part* part : call.plan.parts_in(held.var)) {
      if (!part->position_of(missing.var)) part->rename(held.var, call.plan.new_loop(held.name, held.var));
    }
  }
  for (Part* part : call.plan.parts_in(outer.var)) {
    part->axes[depth_in(*part, outer.var)] = {var, call.word(2), 0, fusion.extent};
    std::erase_if(part->axes, [&](const Axis& axis) { return axis.var == inner.var; });
    part->constraints.insert(part->constraints.end(), {non_negative(var), lt(var, fusion.extent)});
    part->fusions.push_back(fusion);
  }
}

void reorder(const Call& call) {
  std::vector<Axis> order;
  for (size_t i = 0; i < call.size(); ++i) order.push_back(call.axis(i));
  reorder_loops(call, order);
}

void skew(const Call& call) {
  const Axis moved = call.axis(0);
  const Axis by = call.axis(1);
  if (moved.var == by.var) call.fail("a loop cannot be skewed by itself");
  check_perfectly_nested(call, moved, by);
  const Expr var = call.plan.new_loop(moved.name, moved.var);
  const Expr offset = by.var * call.number(2);
  for (Part* part : call.plan.parts_in(moved.var)) {
    if (!part->position_of(by.var)) continue;  // a start keeps a loop of its own
    Axis& axis = part->axes[depth_in(*part, moved.var)];
    axis = {var, axis.name, axis.lo + offset, axis.hi + offset};
    part->substitute({{moved.var, var - offset}});
  }
}

void reverse(const Call& call) {
  const Axis old = call.axis(0);
  const Expr var = call.plan.new_loop(old.name, old.var);
  for (Part* part : call.plan.parts_in(old.var)) {
    Axis& axis = part->axes[depth_in(*part, old.var)];
    axis = {var, axis.name, 1 - axis.hi, 1 - axis.lo};
    part->substitute({{old.var, -var}});
  }
}

void isolate(const Call& call) {
  const Axis cut = call.axis(0);
  const Axis at = call.axis(1);
  const Part& body = call.stage().body;
  if (depth_in(body, at.var) >= depth_in(body, cut.var))
    call.fail(fmt::format("{} is not outside {}", at.name, cut.name), "the second loop must enclose the first");
  check_new_names(call, {}, {2});
  const Axis side{call.plan.new_loop(call.word(2)), call.word(2), 0, 3};
  call.plan.marks[side.var].instance = call.plan.marks[cut.var].instance;
  for (Part* part : call.plan.parts_in(cut.var)) {
    if (!part->position_of(at.var)) call.fail(fmt::format("the start of {} is outside {}", call.stage().name, at.name));
    Axis& axis = part->axes[depth_in(*part, cut.var)];
    const Expr lo = select(eq(side.var, 0), axis.lo, at.var + side.var - 1);
    const Expr hi = select(eq(side.var, 2), axis.hi, at.var + side.var);
    part->constraints.insert(part->constraints.end(),
                             {non_negative(side.var), lt(side.var, 3), le(lo, cut.var), lt(cut.var, hi)});
    part->axes.insert(part->axes.begin() + static_cast<ptrdiff_t>(depth_in(*part, cut.var)), side);
  }
}

void vectorize(const Call& call) { mark(call, LoopKind::Vector); }
void unroll(const Call& call) { mark(call, LoopKind::Unrolled); }

void parallel(const Call& call) {
  if (call.size() > 1 && call.word(1) != "if_apart")
    call.fail("parallel has no test called " + call.word(1), "the one test is if_apart");
  mark_loop(call.plan, call.axis(0), LoopKind::Parallel, 0, call.where);
  call.plan.marks[call.axis(0).var].tests_rows = call.size() > 1;
}

}  // namespace directives
}  // namespace plait
