#include "schedule/resolver.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/index.h"
#include "poly/order.h"
#include "poly/solver.h"
#include "schedule/directives.h"
#include "schedule/gpu.h"

namespace plait {
namespace {

Exprs variables_to(const Placed& placed, size_t depth) { return variables_of(std::span(placed.path).first(depth)); }

// A start's loops follow the order of the body's. One that the body no longer has goes just inside those they share.
void order_like_body(Part& start, const Part& body) {
  size_t shared = 0;
  while (shared < body.axes.size() && start.position_of(body.axes[shared].var)) ++shared;
  std::vector<std::pair<size_t, size_t>> keys;
  for (size_t i = 0; i < start.axes.size(); ++i)
    keys.emplace_back(body.position_of(start.axes[i].var).value_or(shared), i);
  std::ranges::sort(keys);
  const std::vector<Axis> before = start.axes;
  for (size_t i = 0; i < keys.size(); ++i) start.axes[i] = before[keys[i].second];
}

// Gives `placed` its unsplit form, if `part` runs every point of `box` and no other.
void add_unsplit(Placed& placed, const Part& part, const Box& box) {
  const Statement& statement = part.statement;
  const Exprs vars = variables_of(statement.loops);
  const auto is_fixed = [&](const Expr& bound) { return !bound || (is_affine(bound) && !mentions_any(bound, vars)); };
  if (part.overruns || !is_true(statement.condition) || !statement.derived.empty() ||
      !std::ranges::all_of(statement.loops, [&](const Range& loop) { return is_fixed(loop.lo) && is_fixed(loop.hi); }))
    return;
  Placed plain{.store = {statement.buffer, statement.indices, statement.value}, .path = placed.path};
  plain.path.resize(placed.attached);
  for (size_t d = 0; d < vars.size(); ++d)
    plain.path.push_back(d < statement.pure ? Range{vars[d], box[d].lo, box[d].hi} : statement.loops[d]);
  placed.unsplit = std::make_shared<const Placed>(std::move(plain));
}

// `box` bounds the loops that the text leaves open.
Placed as_written(Stage& stage, const Statement& statement, const Box& box) {
  Placed placed{.stage = &stage,
                .store = {statement.buffer, statement.indices, statement.value, statement.condition},
                .path = statement.loops};
  placed.guards = conjuncts(affine_part(statement.condition));
  for (size_t d = 0; d < std::min(statement.pure, box.size()); ++d) {
    if (!placed.path[d].lo) placed.path[d] = {placed.path[d].var, box[d].lo, box[d].hi};
  }
  return placed;
}

}  // namespace

size_t private_depth(const Buffer& buffer, const PlacedList& users, const Exprs& written_cell) {
  const size_t shared = shared_depth(users);
  // A copy has a loop of one iteration for each loop around its source.
  ExprMap<Expr> fixed;
  for (const Placed* user : users) {
    for (const Range& loop : std::span(user->path).subspan(shared)) {
      if (user->stage->is_copy() && constant_difference(loop.hi, loop.lo) == 1) fixed[loop.var] = loop.lo;
    }
  }
  const Exprs leading_cell = substitute(written_cell, fixed);
  Exprs disputed;
  const auto compare = [&](const Exprs& accessed, auto&&...) {
    const Exprs cell = substitute(accessed, fixed);
    for (size_t d = 0; d < leading_cell.size(); ++d) {
      if (cell[d] != leading_cell[d]) disputed.insert(disputed.end(), {cell[d], leading_cell[d]});
    }
  };
  for (const Placed* user : users) {
    user->for_each_read(buffer.name, compare);
    if (user->store.buffer == buffer.name && user->store.value) compare(user->store.indices);
  }
  for (size_t depth = 0; depth < shared; ++depth) {
    const auto is_mentioned = [&](const Expr& e) { return mentions(e, users[0]->path[depth].var); };
    if (std::ranges::none_of(leading_cell, is_mentioned) || std::ranges::any_of(disputed, is_mentioned)) return depth;
  }
  return shared;
}

PlacedList Resolver::Resolved::running() const {
  PlacedList all;
  if (start) all.push_back(&*start);
  if (body) all.push_back(&*body);
  for (const Placed& placed : early) all.push_back(&placed);
  return all;
}

Resolver::Resolver(Plan& plan, bool may_slide) : plan_(plan), may_slide_(may_slide) {
  const auto note = [&](const std::optional<Level>& level) {
    if (level && !level->stage.empty()) levels_.insert(axis_named(host_of(*level), level->loop, level->where).var);
  };
  for (Stage& stage : plan.stages) {
    // A partial result goes where its total does.
    for (const Stage* total = &stage; !stage.compute && total->is_partial();) {
      total = &plan.stage(total->owner, {});
      stage.compute = total->compute;
    }
    note(stage.compute);
    note(plan.storage[stage.result].level);
    note(plan.storage[stage.result].hoist);
    for (const PrefetchRequest& request : stage.prefetches) note(request.level);
    std::set<std::string> sources;
    for (const Part* part : stage.parts()) {
      for (const StatementRead& read : reads_in(part->statement)) sources.insert(read.load->name);
    }
    for (const std::string& source : sources) readers_[source].push_back(&stage);
  }
}

Stage& Resolver::host_of(const Level& level) {
  const auto exists = [&](const Statement& statement) { return statement.stage == level.stage; };
  if (std::ranges::count(plan_.stages, level.stage, &Stage::name) == 0 &&
      std::ranges::any_of(plan_.algorithm.statements, exists)) {
    schedule_error(level.stage + " is inlined or never read, so it has no loops", level.where);
  }
  return plan_.stage(level.stage, level.where);
}

bool Resolver::is_placed_in(const Stage& stage, const Stage& host) {
  const Stage* outer = &stage;
  for (size_t steps = 0; steps < plan_.stages.size() && outer->compute && !outer->compute->stage.empty(); ++steps) {
    outer = &host_of(*outer->compute);
    if (outer == &host) return true;
  }
  return false;
}

std::vector<Stage*> Resolver::readers_of(const Stage& producer) const {
  std::vector<Stage*> readers =
      readers_.contains(producer.result) ? readers_.at(producer.result) : std::vector<Stage*>();
  std::erase_if(readers, [&](const Stage* reader) {
    return reader == &producer || (reader->is_copy() && reader->owner == producer.name);
  });
  return readers;
}

bool Resolver::is_epilogue(Stage& stage) {
  if (!stage.compute || stage.compute->stage.empty() || stage.is_copy()) return false;
  const Stage& host = host_of(*stage.compute);
  const bool is_fed = host.rank < stage.rank && std::ranges::count(readers_of(host), &stage) > 0;
  if (plan_.buffers.at(stage.result).kind == BufferKind::Let || stage.is_partial()) {
    return is_fed &&
           !std::ranges::all_of(readers_of(stage), [&](const Stage* reader) { return is_placed_in(*reader, host); });
  }
  if (!is_fed) {
    schedule_error(
        fmt::format("{} is an assignment, and {} does not feed it", stage.name, host.name), stage.compute->where,
        "an assignment can be computed only at an earlier stage that it reads, directly or through inlined lets");
  }
  return true;
}

// A stage with its loops as the text has them, for a producer that will hold it and so must be sized first. The body
// comes first, and then the start, which may read too.
PlacedList Resolver::unscheduled(Stage& stage) {
  const auto [place, is_new] = unscheduled_.try_emplace(&stage);
  std::vector<Placed>& parts = place->second;
  if (is_new) {
    Box box;
    if (std::ranges::any_of(stage.body.statement.loops, [](const Range& loop) { return !loop.lo; })) {
      PlacedList readers;
      for (Stage* reader : readers_of(stage)) std::ranges::copy(unscheduled(*reader), std::back_inserter(readers));
      box = simplified(box_of(stage.result, readers, 0, Touch::Reads), plan_.algorithm.signature.facts());
      box.resize(plan_.buffers.at(stage.result).rank(), {{}, 0, 0});
    }
    parts.push_back(as_written(stage, stage.body.statement, box));
    if (stage.start) parts.push_back(as_written(stage, stage.start->statement, box));
  }
  PlacedList list;
  for (const Placed& part : parts) list.push_back(&part);
  return list;
}

PlacedList Resolver::placed_readers(const Stage& producer) {
  PlacedList readers;
  for (Stage* reader : readers_of(producer)) {
    const PlacedList all = is_placed_in(*reader, producer) ? unscheduled(*reader) : resolve(*reader).running();
    std::ranges::copy_if(all, std::back_inserter(readers), [&](const Placed* placed) {
      return placed->store.value && placed->buffers().contains(producer.result);
    });
  }
  return readers;
}

Exprs Resolver::loops_of(const Level& level, const Placed* inner) {
  if (level.stage.empty()) {
    // An instance's root is inside the loops of the kernels that use it.
    size_t depth = 0;
    const auto is_outside = [&](const Range& loop) {
      return !(plan_.marks[loop.var].instance + ".").starts_with(level.instance + ".");
    };
    while (!level.instance.empty() && depth < inner->path.size() && is_outside(inner->path[depth])) ++depth;
    return variables_to(*inner, depth);
  }
  Stage& host = host_of(level);
  const std::optional<Placed>& body = resolve(host).body;
  if (!body) schedule_error(host.name + " has nothing to do, so it has no loops", level.where);
  return variables_to(*body, depth_inside(host, *body, level));
}

size_t Resolver::depth_inside(const Stage& host, const Placed& body, const Level& level) const {
  // A fused loop that runs as its members ends at the innermost of them.
  for (Expr var = axis_named(host, level.loop, level.where).var;; var = plan_.stand_ins.at(var)) {
    const auto loop = std::ranges::find(body.path, var, &Range::var);
    if (loop != body.path.end()) return loop - body.path.begin() + 1;
    if (!plan_.stand_ins.contains(var)) internal_error("a placed stage has lost a loop");
  }
}

Resolver::Region Resolver::in_place(Stage& stage) {
  if (std::ranges::none_of(stage.region, [](const Range& symbols) { return bool(symbols.lo); })) return {};
  const PlacedList readers = placed_readers(stage);
  const Part& body = stage.body;
  const Buffer& buffer = plan_.buffers.at(stage.result);
  const size_t depth =
      private_depth(buffer, readers,
                    {body.iterators.begin(), body.iterators.begin() + static_cast<ptrdiff_t>(buffer.leading.size())});
  Facts facts = plan_.algorithm.signature.facts();
  Exprs symbols;
  for (const Range& range : stage.region) {
    if (range.lo) symbols.insert(symbols.end(), {range.lo, range.hi});
  }
  for (const Range& loop : std::span(readers[0]->path).first(depth)) facts.bind(loop.var, {}, {});
  // A reduction's own constraints do not hold for its start.
  for (const Expr& constraint : (stage.start ? *stage.start : body).constraints) {
    if (!mentions_any(constraint, symbols)) facts.assume(constraint);
  }
  Region region{.box = box_of(stage.result, readers, depth, Touch::Reads)};
  clip(stage, region, facts);
  return region;
}

Resolver::Region Resolver::at_level(Stage& stage, Resolved& resolved) {
  PlacedList readers = placed_readers(stage);
  Stage* owner = stage.is_copy() ? &plan_.stage(stage.owner, {}) : nullptr;
  const bool is_ahead = owner != nullptr && is_cached_ahead(stage, *owner);
  const Placed ahead = is_ahead ? reading_from(stage, *resolve(*owner).ahead) : Placed();
  if (is_ahead) readers.insert(readers.begin(), &ahead);
  const Level& level = *stage.compute;
  resolved.level = loops_of(level, readers[0]);
  for (const Placed* reader : readers) {
    if (is_inside(*reader, resolved.level)) continue;
    schedule_error(fmt::format("{} reads {} outside the loop {} of {}", plain_name(reader->stage->name), stage.name,
                               level.loop, level.stage),
                   level.where, "compute it further out, or give that reader its own copy with clone_in");
  }
  if (is_ahead) readers.resize(1);
  Region region{.demand_facts = plan_.algorithm.signature.facts()};
  region.context = common_loops(readers, resolved.level.size(), region.demand_facts);
  region.box = region.demand =
      simplified(box_of(stage.result, readers, resolved.level.size(), Touch::Reads), region.demand_facts);
  const std::optional<Level>& stored = plan_.storage[stage.result].level;
  const bool is_bounded = std::ranges::all_of(region.box, [](const Range& range) { return range.lo && range.hi; });
  if (stored && may_slide_ && is_bounded && !is_ahead && !stage.is_partial()) {
    resolved.slide = slide(region.box, region.context, loops_of(*stored, readers[0]).size(), plan_);
  }
  Facts facts = plan_.algorithm.signature.facts();
  for (const Range& loop : region.context) facts.bind(loop.var, loop.lo, loop.hi);
  // Panels count from the corner, which must therefore move with the tiles that read them.
  const Buffer& buffer = plan_.buffers.at(stage.result);
  const bool may_grow = stage.is_copy() && is_bounded && !stored && plan_.buffers.at(buffer.source).is_timeless();
  for (const StoredDimension& dimension : plan_.storage[stage.result].layout) {
    Range& range = region.box[buffer.leading.size() + dimension.dimension];
    if (may_grow && dimension.size > 0) range.lo = steady_corner(range, facts);
  }
  clip(stage, region, facts);
  if (is_ahead) buffer_ahead(stage, region, resolved);
  return region;
}

Resolver::Region Resolver::for_write_copy(Stage& stage, Resolved& resolved) {
  const std::string copy = stage.role == Role::CopyIn ? stage.result : stage.body.statement.value->name;
  Stage& owner = plan_.stage(stage.owner, {});
  resolved.level = loops_of(*stage.compute, nullptr);
  resolved.follows_host = stage.role == Role::CopyOut;
  PlacedList users = resolve(owner).running();
  for (Stage& other : plan_.stages) {
    const bool is_inner_copy = other.is_copy() && other.owner == owner.name &&
                               std::abs(other.rank - owner.rank) < std::abs(stage.rank - owner.rank) &&
                               other.name != copy + "_in" && other.name != copy + "_out";
    for (const Placed* placed : is_inner_copy ? resolve(other).running() : PlacedList()) users.push_back(placed);
  }
  std::erase_if(users, [&](const Placed* user) { return !user->store.value || !user->buffers().contains(copy); });
  if (users.empty() ||
      !std::ranges::all_of(users, [&](const Placed* user) { return is_inside(*user, resolved.level); })) {
    schedule_error(fmt::format("{} is outside an earlier write copy of {}", copy, owner.name), stage.compute->where,
                   "make the outer copy first");
  }
  const size_t depth = resolved.level.size();
  Facts facts = plan_.algorithm.signature.facts();
  Region region{.context = common_loops(users, depth, facts)};
  region.box = box_of(copy, users, depth, stage.role == Role::CopyIn ? Touch::Both : Touch::Writes);
  clip(stage, region, facts);
  if (stage.role == Role::CopyIn) {
    // The earlier values are needed if they are read, or if the box holds cells that nothing writes.
    const Placed& writer = **std::ranges::find(users, copy, [](const Placed* user) { return user->store.buffer; });
    const Expr skipped = is_false(stage.skipped_where)
                             ? boolean(!reads(writer.store.value, copy) && is_true(writer.store.predicate))
                             : stage.skipped_where;
    std::vector<Range> cells = region.box;
    for (size_t d = 0; d < cells.size(); ++d) cells[d].var = stage.body.statement.indices[d];
    const auto inner = std::span(writer.path).subspan(depth);
    const Exists writes{variables_of(inner), all_of({all_equal(writer.store.indices, variables_of(cells)),
                                                     inside(writer.path), all_of(writer.guards)})};
    const bool fills =
        is_true(writer.store.predicate) &&
        !Solver(plan_.algorithm.signature)
             .possible(
                 {all_of({skipped, inside(region.context), inside(cells), all_of(stage.exists_where)}), {writes}});
    if (fills) region.conditions.push_back(negate(skipped));
  }
  if (stage.first_loop_directive) return region;
  for (size_t d = 0; d < region.box.size(); ++d) {
    const Expr first = std::exchange(region.box[d].lo, steady_corner(region.box[d], facts));
    if (first != region.box[d].lo) region.conditions.push_back(le(first, stage.body.statement.indices[d]));
  }
  if (!inherit_bindings(plan_, stage, *resolve(owner).body, depth))
    inherit_marks(stage, *resolve(owner).body, depth, region.box, facts);
  return region;
}

void Resolver::inherit_marks(Stage& copy, const Placed& owner, size_t depth, const Box& box, const Facts& outside) {
  const std::vector<Axis> axes = copy.body.axes;
  Facts facts = plan_.algorithm.signature.facts();
  std::vector<std::map<LoopKind, int64_t>> widths(axes.size());
  for (size_t i = 0; i < owner.path.size(); ++i) {
    const Range& loop = owner.path[i];
    const LoopKind kind = plan_.marks[loop.var].kind;
    const auto width = i >= depth && kind >= LoopKind::Vector ? facts.highest(loop.hi - loop.lo) : std::nullopt;
    for (size_t d = 0; width.value_or(0) > 0 && d < axes.size(); ++d) {
      if (mentions(owner.store.indices[d], loop.var)) widths[d][kind] = std::max<int64_t>(widths[d][kind], 1) * *width;
    }
    facts.bind(loop.var, loop.lo, loop.hi);
  }
  for (size_t d = 0; d < axes.size(); ++d) {
    int64_t left = outside.highest(box[d].hi - box[d].lo).value_or(kUnbounded);
    for (const auto& [kind, width] : widths[d]) {
      const Axis axis = axis_named(copy, axes[d].name, {});
      if (plan_.marks[axis.var].kind == LoopKind::Serial)
        mark_loop(plan_, axis, kind, left <= width ? 0 : width, plan_.marks[axis.var].where);
      left = (left + width - 1) / width;
    }
  }
}

Resolver::Region Resolver::as_epilogue(Stage& stage, Resolved& resolved) {
  Stage& host = host_of(*stage.compute);
  resolved.level = loops_of(*stage.compute, nullptr);
  resolved.follows_host = true;
  const Placed& producer = *resolve(host).body;
  const size_t depth = resolved.level.size();
  const Statement& statement = stage.body.statement;
  const Statement& source = host.body.statement;
  const auto inner = std::span(producer.path).subspan(depth);

  // What the host has reached in this iteration: its cells, and the loops that the two share in the program.
  Exprs reached = producer.store.indices;
  const PlacedList parts = unscheduled(stage);
  const Placed& plain = *parts[0];
  Box needed = box_of(host.result, parts, statement.pure, Touch::Reads);
  for (size_t i = 0; i < std::min(statement.outer, source.outer) && statement.loops[i].var == source.loops[i].var;
       ++i) {
    reached.push_back(producer.store.origin->iterators[i]);
    needed.push_back({{}, statement.loops[i].var, statement.loops[i].var + 1});
  }
  Region region{.context = {producer.path.begin(), producer.path.begin() + static_cast<ptrdiff_t>(depth)}};
  Facts facts = plan_.algorithm.signature.facts();
  size_t finished_within = depth;
  for (Range& loop : region.context) {
    const bool accumulates = std::ranges::none_of(reached, [&](const Expr& e) { return mentions(e, loop.var); });
    if (accumulates) finished_within = std::min<size_t>(finished_within, &loop - region.context.data());
    if (accumulates)
      loop = {loop.var, facts.simplify(max(loop.hi - 1, loop.lo)), facts.simplify(max(loop.hi, loop.lo + 1))};
    facts.bind(loop.var, loop.lo, loop.hi);
  }
  const Exprs point = variables_of(std::span(statement.loops).first(statement.pure));
  for (const Range& loop : std::span(plain.path).first(statement.pure)) {
    const auto outer = std::span(plain.path).first(region.box.size());
    const Expr last = extreme_over(loop.hi - 1, outer, Side::Highest);
    region.box.push_back({{}, extreme_over(loop.lo, outer, Side::Lowest), last ? last + 1 : last});
  }
  bool is_pointwise = true;
  for (size_t d = 0; d < reached.size(); ++d) {
    const Expr lo = extreme_over(reached[d], inner, Side::Lowest);
    const Expr last = extreme_over(reached[d], inner, Side::Highest);
    if (!mentions_any(reached[d], resolved.level)) continue;
    if (!lo || !last || !needed[d].lo || !needed[d].hi)
      schedule_error(fmt::format("which cells of {} are read or written depends on data", host.name),
                     stage.compute->where);
    const bool falls = std::ranges::any_of(resolved.level,
                                           [&](const Expr& var) { return factor_of(reached[d], var).value_or(0) < 0; });
    const Expr awaited = falls ? needed[d].lo : needed[d].hi - 1;
    is_pointwise = is_pointwise && constant_difference(needed[d].hi, needed[d].lo) == 1;
    region.conditions.push_back(within(awaited, lo, last + 1));
    for (size_t i = 0; i < point.size(); ++i) {
      const auto offset = constant_difference(awaited, point[i]);
      Range& range = region.box[i];
      if (offset && range.lo && range.hi)
        range = {{}, lift_extremes(max(range.lo, lo - *offset)), lift_extremes(min(range.hi, last + 1 - *offset))};
    }
  }
  const std::vector<Stage*> readers = readers_of(host);
  if (is_pointwise && readers.size() == 1) used_in_place_[host.result] = finished_within;
  clip(stage, region, facts);
  return region;
}

// Leaves out the points whose reads would fall outside an array: by a smaller box where it can, else by a test.
void Resolver::clip(const Stage& stage, Region& region, Facts facts) const {
  const Statement& statement = stage.body.statement;
  ExprMap<Expr> fixed;
  Exprs point;
  for (size_t d = 0; d < stage.region.size(); ++d) {
    stage.region[d].lo ? point.push_back(stage.region[d].var)
                       : void(fixed[statement.loops[d].var] = stage.body.iterators[d]);
  }
  Exprs tests;
  for (const Expr& clause : stage.exists_where) {
    const auto alone = [&](const Range& symbols) {
      if (!symbols.lo || !clause.is(Op::NonNeg)) return false;
      const int64_t factor = factor_of(clause[0], symbols.var).value_or(0);
      const Expr rest = clause[0] - symbols.var * factor;
      return factor != 0 && !mentions_any(rest, variables_of(statement.loops));
    };
    const auto dimension = std::ranges::find_if(stage.region, alone);
    if (dimension == stage.region.end()) {
      tests.push_back(clause);
      continue;
    }
    const int64_t factor = factor_of(clause[0], dimension->var).value_or(0);
    const Expr rest = clause[0] - dimension->var * factor;
    Range& range = region.box[dimension - stage.region.begin()];
    if (factor > 0) range.lo = range.lo ? max(range.lo, -(rest / factor)) : -(rest / factor);
    if (factor < 0) range.hi = range.hi ? min(range.hi, rest / -factor + 1) : rest / -factor + 1;
  }
  region.box = simplified(region.box, facts);
  for (size_t d = 0; d < stage.region.size(); ++d) {
    if (!stage.region[d].lo) continue;
    if (!region.box[d].lo || !region.box[d].hi) {
      schedule_error(
          fmt::format("the region of {} that is read has no bound that can be found", plain_name(stage.name)),
          stage.compute ? stage.compute->where : statement.where, "clamp the index that reads it, or inline it");
    }
    facts.bind(stage.region[d].var, region.box[d].lo, region.box[d].hi);
  }
  std::ranges::copy_if(tests, std::back_inserter(region.conditions),
                       [&](const Expr& test) { return !facts.proves(substitute(test, fixed)); });
}

void Resolver::apply_region(Stage& stage, const Region& region) {
  ExprMap<Expr> bounds;
  for (size_t d = 0; d < stage.region.size(); ++d) {
    if (!stage.region[d].lo) continue;
    bounds[stage.region[d].lo] = region.box[d].lo;
    bounds[stage.region[d].hi] = region.box[d].hi;
  }
  for (Part* part : stage.parts()) {
    part->substitute(bounds);
    part->statement.transform([&](const Expr& e) { return substitute(e, bounds); });
    const ExprMap<Expr> values = part->bindings();
    // The start of an update's partial results lacks some of the update's loops.
    Exprs missing = variables_of(stage.body.statement.loops);
    std::erase_if(missing, [&](const Expr& var) { return values.contains(var); });
    for (const Expr& condition : region.conditions) {
      if (!mentions_any(condition, missing)) part->constraints.push_back(substitute(condition, values));
    }
    // A partial result has dimensions that no region symbol covers.
    for (size_t d = 0; stage.is_partial() && d < region.demand.size(); ++d) {
      const Expr index = substitute(part->statement.indices[d], values);
      if (is_affine(index)) part->constraints.push_back(within(index, region.box[d].lo, region.box[d].hi));
    }
  }
}

// A window needs only as many slots as lie between the oldest cell read and the newest written.
void Resolver::fold_window(const Stage& stage, const Region& region, Resolved& resolved) const {
  const size_t d = *resolved.slide->dimension;
  const Placed& body = *resolved.body;
  const Range written = box_of(body.store.buffer, {&body}, resolved.level.size(), Touch::Writes)[d];
  if (!written.lo || !written.hi) return;
  const auto span = region.demand_facts.highest(resolved.slide->rising ? written.hi - region.demand[d].lo
                                                                       : region.demand[d].hi - written.lo);
  // A ring along the lanes would turn plain loads into gathers.
  const auto has_lanes = [&](const Range& loop) {
    return plan_.marks[loop.var].kind == LoopKind::Vector &&
           (mentions(body.store.indices[d], loop.var) || d + 1 == region.box.size());
  };
  bool crosses_lanes = std::ranges::any_of(body.path, has_lanes);
  for (const Stage* reader : readers_of(stage)) {
    const auto found = resolved_.find(reader);
    crosses_lanes = crosses_lanes || (found != resolved_.end() && found->second.body &&
                                      std::ranges::any_of(found->second.body->path, has_lanes));
  }
  if (span && *span > 0 && !crosses_lanes)
    resolved.rings[d] = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*span)));
}

const Resolver::Resolved& Resolver::resolve(Stage& stage) {
  if (const auto found = resolved_.find(&stage); found != resolved_.end()) return found->second;
  if (!open_.insert(&stage).second) {
    schedule_error(fmt::format("where {} is computed depends on itself", stage.name),
                   stage.compute ? stage.compute->where : stage.body.statement.where,
                   "a let is computed at a loop of one of its readers");
  }
  Resolved resolved;
  const bool is_write_copy =
      stage.role == Role::CopyOut || (stage.is_copy() && plan_.buffers.at(stage.result).kind == BufferKind::WriteCopy);
  Region region;
  if (is_write_copy) {
    region = for_write_copy(stage, resolved);
  } else if (is_epilogue(stage)) {
    region = as_epilogue(stage, resolved);
  } else {
    region = stage.compute ? at_level(stage, resolved) : in_place(stage);
  }
  if (!is_false(all_of(region.conditions)) || !is_write_copy) {
    apply_region(stage, region);
    if (stage.start) {
      order_like_body(*stage.start, stage.body);
      resolved.start = place(plan_, stage, *stage.start, region.context, levels_);
    }
    resolved.body = place(plan_, stage, stage.body, region.context, levels_);
    const auto is_inferred = [](const Range& symbols) { return bool(symbols.lo); };
    if (region.conditions.empty() && !stage.ahead && !stage.is_partial() &&
        std::ranges::all_of(stage.region, is_inferred) && region.box.size() == stage.body.statement.pure) {
      if (stage.start) add_unsplit(*resolved.start, *stage.start, region.box);
      add_unsplit(*resolved.body, stage.body, region.box);
    }
    if (stage.is_copy()) choose_slot(stage, *resolved.body);
    if (stage.ahead) read_ahead(stage, resolved, place(plan_, stage, *stage.ahead, region.context, levels_));
    if (resolved.slide && resolved.slide->dimension) fold_window(stage, region, resolved);
    add_prefetches(stage, resolved);
  }
  open_.erase(&stage);
  return resolved_[&stage] = std::move(resolved);
}

}  // namespace plait
