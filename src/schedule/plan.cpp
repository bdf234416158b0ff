#include "schedule/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "support/budget.h"

namespace plait {
namespace {

constexpr int kMostHelpers = 63;

// The innermost instance that a stage belongs to and that a loop at `depth` is inside.
std::string instance_of(const Algorithm& algorithm, const std::string& stage, size_t depth) {
  std::string innermost;
  for (const Instance& instance : algorithm.instances) {
    if (stage.starts_with(instance.name + ".") && instance.depth <= depth) innermost = instance.name;
  }
  return innermost;
}

}  // namespace

void Part::transform(const std::function<Expr(const Expr&)>& change) {
  const auto bounds = [&](Axis& axis) {
    axis.lo = change(axis.lo);
    axis.hi = change(axis.hi);
  };
  std::ranges::for_each(axes, bounds);
  for (Expr& iterator : iterators) iterator = change(iterator);
  for (Expr& constraint : constraints) constraint = change(constraint);
  for (Fusion& fusion : fusions) {
    bounds(fusion.outer);
    bounds(fusion.inner);
    fusion.counter = change(fusion.counter);
  }
  if (pipelined) pipelined = change(pipelined);
}

void Part::substitute(const ExprMap<Expr>& replacements) {
  transform([&](const Expr& e) { return plait::substitute(e, replacements); });
}

void Part::rename(const Expr& from, const Expr& to) {
  substitute({{from, to}});
  const auto rename_axis = [&](Axis& axis) { axis.var = axis.var == from ? to : axis.var; };
  std::ranges::for_each(axes, rename_axis);
  for (Fusion& fusion : fusions) {
    rename_axis(fusion.outer);
    rename_axis(fusion.inner);
  }
}

std::optional<size_t> Part::position_of(const Expr& var) const {
  const auto found = std::ranges::find(axes, var, &Axis::var);
  return found == axes.end() ? std::nullopt : std::optional<size_t>(found - axes.begin());
}

Exprs Part::variables() const {
  Exprs vars;
  for (const Axis& axis : axes) vars.push_back(axis.var);
  return vars;
}

bool Part::depends_on(const Expr& e, const Expr& var) const {
  return mentions(e, var) || std::ranges::any_of(fusions, [&](const Fusion& fusion) {
           return mentions(fusion.counter, var) && (depends_on(e, fusion.outer.var) || depends_on(e, fusion.inner.var));
         });
}

std::vector<Part*> Stage::parts() {
  std::vector<Part*> all = {&body};
  if (start) all.push_back(&*start);
  if (ahead) all.push_back(&*ahead);
  return all;
}

const Axis& axis_named(const Stage& stage, const std::string& name, const Span& where) {
  WorkBudget::spend(std::ssize(stage.body.axes));
  for (const Axis& axis : std::views::reverse(stage.body.axes)) {
    if (axis.name == name) return axis;
  }
  std::vector<std::string> names;
  for (const Axis& axis : stage.body.axes) names.push_back(axis.name);
  schedule_error(
      fmt::format("{} has no loop called {}", stage.name, name), where,
      names.empty() ? "it has no loops" : fmt::format("its loops, outermost first, are {}", fmt::join(names, ", ")));
}

Part projection(const Part& part, const std::vector<size_t>& kept) {
  Part result{.statement = part.statement, .overruns = part.overruns};
  result.statement.loops.clear();
  result.statement.derived.clear();
  for (const size_t i : kept) {
    result.iterators.push_back(part.iterators[i]);
    result.statement.loops.push_back(part.statement.loops[i]);
  }
  const auto moves = [&](const Exprs& iterators, const Expr& var) {
    return std::ranges::any_of(iterators, [&](const Expr& iterator) { return part.depends_on(iterator, var); });
  };
  const auto is_needed = [&](const Expr& var) { return moves(result.iterators, var); };
  // The sides of an isolated loop move no iterator, and go or stay with that loop.
  Exprs sides;
  Exprs dropped;
  for (bool is_outside = false; const Axis& axis : std::views::reverse(part.axes)) {
    is_outside = is_outside || is_needed(axis.var);
    if (!is_needed(axis.var)) (is_outside && !moves(part.iterators, axis.var) ? sides : dropped).push_back(axis.var);
  }
  const auto cuts_dropped = [&](const Expr& side) {
    return std::ranges::any_of(part.constraints,
                               [&](const Expr& e) { return mentions(e, side) && mentions_any(e, dropped); });
  };
  for (auto side = sides.end(); (side = std::ranges::find_if(sides, cuts_dropped)) != sides.end(); sides.erase(side))
    dropped.push_back(*side);
  std::ranges::copy_if(part.axes, std::back_inserter(result.axes),
                       [&](const Axis& axis) { return std::ranges::count(dropped, axis.var) == 0; });
  for (const Fusion& fusion : part.fusions) {
    if (is_needed(fusion.outer.var) || is_needed(fusion.inner.var)) {
      result.fusions.push_back(fusion);
    } else {
      dropped.insert(dropped.end(), {fusion.outer.var, fusion.inner.var});
    }
  }
  std::ranges::copy_if(part.constraints, std::back_inserter(result.constraints),
                       [&](const Expr& e) { return !mentions_any(e, dropped); });
  return result;
}

Plan::Plan(const Algorithm& algorithm, const Directives& directives)
    : algorithm(algorithm), buffers(algorithm.buffers) {
  for (const Directive& directive : directives) {
    const std::string name = qualified(directive.instance, directive.stage);
    if (directive.name == "inline" || directive.name == "compute_at") moved_.insert(name);
    if (directive.name != "compute_root") continue;
    // A let that already stands at the root stays where it is.
    const auto statement = std::ranges::find(algorithm.statements, name, &Statement::stage);
    const auto instance = std::ranges::find(algorithm.instances, directive.instance, &Instance::name);
    if (statement != algorithm.statements.end() && statement->outer == instance->depth) {
      moved_.erase(name);
    } else {
      moved_.insert(name);
    }
  }
  for (const auto& [name, buffer] : algorithm.buffers) {
    if (buffer.is_internal()) add_buffer(buffer);
  }
  for (const Statement& statement : algorithm.statements) {
    if (!statement.is_start) add_stage(statement.has_start ? &statement - 1 : nullptr, statement);
  }
}

Buffer& Plan::add_buffer(Buffer buffer) {
  const std::string name = buffer.name;
  for (size_t d = 0; d < buffer.dimensions.size(); ++d) storage[name].layout.push_back({buffer.dimensions[d], d});
  storage[name].where = buffer.where;
  return buffers[name] = std::move(buffer);
}

void Plan::add_stage(const Statement* start, const Statement& body) {
  Stage& stage = stages.emplace_back(Stage{.name = body.stage, .body = {body}, .rank = body.order});
  if (start != nullptr) stage.start = Part{*start};
  stage.exists_where = buffers.at(body.buffer).defined_where;
  const bool moves = will_move(stage.name);
  const bool is_let = buffers.at(body.buffer).kind == BufferKind::Let;
  add_loops(stage, 0, moves ? 0 : is_let ? body.outer : body.pure, moves);
}

void Plan::add_loops(Stage& stage, size_t first, size_t in_region, bool fresh) {
  const Statement& statement = stage.body.statement;
  stage.region.resize(statement.pure);
  for (size_t i = first; i < statement.loops.size(); ++i) {
    const Range& loop = statement.loops[i];
    const std::string name = plain_name(loop.var->name);
    // A counter is never the statement's own variable, so that the two can be told apart.
    const Expr var = fresh ? new_loop(name) : variable(loop.var->name + "c");
    marks[var].instance = instance_of(algorithm, stage.name, i);
    const ExprMap<Expr> outer = stage.body.bindings();
    const Expr iterator = loop.reversed ? -var : var;
    Exprs constraints;
    Range range{iterator};
    if (loop.lo) range = {iterator, plait::substitute(loop.lo, outer), plait::substitute(loop.hi, outer)};
    if (loop.lo) constraints = {le(range.lo, iterator), lt(iterator, range.hi)};
    if (i >= in_region && i < statement.pure) {
      range = stage.region[i] = {loop.var, variable(var->name + ".lo"), variable(var->name + ".hi")};
      constraints.insert(constraints.end(), {le(range.lo, iterator), lt(iterator, range.hi)});
    }
    for (Part* part : stage.parts()) {
      if (i >= part->statement.loops.size()) continue;
      part->axes.push_back(
          {var, name, loop.reversed ? 1 - range.hi : range.lo, loop.reversed ? 1 - range.lo : range.hi});
      part->iterators.push_back(iterator);
      part->constraints.insert(part->constraints.end(), constraints.begin(), constraints.end());
    }
  }
}

Stage& Plan::stage(const std::string& name, const Span& where) {
  const auto found = std::ranges::find(stages, name, &Stage::name);
  if (found != stages.end()) {
    if (std::ranges::count(stages, name, &Stage::name) > 1)
      schedule_error("more than one stage is called " + name, where, "rename one of them");
    return *found;
  }
  std::vector<std::string> names;
  for (const Stage& other : stages) {
    if (other.name == plain_name(other.name)) names.push_back(other.name);
  }
  const bool is_instance = std::ranges::count(algorithm.instances, name, &Instance::name) > 0;
  schedule_error("there is no stage called " + name, where,
                 is_instance ? fmt::format("{0} is an instance: write {0}.use(schedule) or {0}.stage", name)
                             : suggest(name, names, "the stages are"));
}

std::list<Stage>::iterator Plan::position_of(const Stage& stage) {
  return std::ranges::find_if(stages, [&](const Stage& other) { return &other == &stage; });
}

std::vector<Part*> Plan::parts_in(const Expr& loop) {
  std::vector<Part*> found;
  for (Stage* stage : stages_in(loop)) {
    std::ranges::copy_if(stage->parts(), std::back_inserter(found),
                         [&](const Part* part) { return part->position_of(loop).has_value(); });
  }
  return found;
}

std::vector<Stage*> Plan::stages_in(const Expr& loop) {
  std::vector<Stage*> found;
  for (Stage& stage : stages) {
    if (stage.body.position_of(loop)) found.push_back(&stage);
  }
  return found;
}

Expr Plan::new_loop(const std::string& name, const Expr& like) {
  const Expr var = variable(fmt::format("{}#s{}", name, ++loops_made_));
  const LoopMark mark = like ? marks[like] : LoopMark();
  marks[var] = mark;
  return var;
}

void Plan::give_own_loops(const std::vector<Stage*>& group, size_t depth) {
  ExprMap<Expr> copies;
  for (Stage* stage : group) {
    Exprs vars = stage->body.variables();
    // A fused loop may run as its members, and would join the other stages again if it still shared those.
    for (const Fusion& fusion : std::views::reverse(stage->body.fusions)) {
      if (mentions_any(fusion.counter, {vars.begin() + static_cast<ptrdiff_t>(depth), vars.end()}))
        vars.insert(vars.end(), {fusion.outer.var, fusion.inner.var});
    }
    for (size_t i = depth; i < vars.size(); ++i) {
      if (!copies.contains(vars[i])) copies[vars[i]] = new_loop(plain_name(vars[i]->name), vars[i]);
      for (Part* part : stage->parts()) part->rename(vars[i], copies[vars[i]]);
    }
  }
}

Stage Plan::new_stage(const std::string& name, Stage& beside, bool after, const Span& where) {
  if (std::ranges::count(stages, name, &Stage::name) > 0 || buffers.contains(name) ||
      algorithm.signature.has_name(name))
    schedule_error("the name " + name + " is taken", where, "choose another");
  if (++beside.helpers > kMostHelpers || beside.gap < 1e-9)
    throw Error(ErrorKind::Limit, "too many copies are made for " + beside.name, where);
  // Later ones stand closer, on both sides.
  const double distance = beside.gap * (kMostHelpers + 1 - beside.helpers) / (kMostHelpers + 1);
  return {
      .name = name, .rank = beside.rank + (after ? distance : -distance), .gap = beside.gap / (2 * (kMostHelpers + 1))};
}

}  // namespace plait
