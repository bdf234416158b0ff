// Directives that let a reduction run in parallel.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "poly/order.h"
#include "poly/witness.h"
#include "schedule/directives.h"

namespace plait {
namespace {

// Refuses to regroup a statement whose order matters, with two steps that would go to different partial results.
[[noreturn]] void refuse_regrouping(const Call& call, const Part& body, const Expr& loop) {
  const Statement& statement = body.statement;
  Error error(ErrorKind::Illegal, call_text(call.directive) + " would change the result", call.where,
              statement.combine ? kOrderedSumHint : "only sum, prod, min, max, +=, -= and *= can be regrouped");
  ExprMap<Expr> later;
  for (const Axis& axis : body.axes) later[axis.var] = variable(axis.var->name + "'");
  const Exprs cell = substitute(statement.indices, body.bindings());
  const Exprs next = substitute(body.iterators, later);
  const Expr pair =
      all_of({all_of(body.constraints), substitute(all_of(body.constraints), later), negate(eq(loop, later[loop])),
              all_equal(cell, substitute(cell, later)), precedes(statement, body.iterators, statement, next, false)});
  const Signature& signature = call.plan.algorithm.signature;
  if (const auto point = Solver(signature).example({pair})) {
    Witness& witness =
        error.witness.emplace(witness_at(*point, signature, call.plan.buffers.at(statement.buffer), cell));
    witness.iterations = {iteration_at(*point, statement, body.iterators), iteration_at(*point, statement, next)};
    witness.dependence = "flow";
    error.notes = {fmt::format("{} updates {}, and {} goes on from that value{}.", describe(witness.iterations[0]),
                               describe_cell(witness), describe(witness.iterations[1]), describe_sizes(witness)),
                   "They would go to different partial results."};
  }
  throw std::move(error);
}

// How many of a statement's loops hold other statements too, in the algorithm.
size_t shared_loops(const Plan& plan, const Statement& statement) {
  size_t most = 0;
  for (const Statement& other : plan.algorithm.statements) {
    const auto apart = std::ranges::mismatch(statement.loops, other.loops, {}, &Range::var, &Range::var).in1;
    if (other.stage != statement.stage) most = std::max<size_t>(most, apart - statement.loops.begin());
  }
  return std::min(most, statement.outer);
}

// The statement's loops that stay outside the partial results: those that choose its cell or hold other statements.
std::vector<size_t> kept_loops(const Plan& plan, const Stage& stage) {
  const Statement& statement = stage.body.statement;
  std::vector<size_t> kept;
  for (size_t i = 0; i < statement.loops.size(); ++i) {
    const Expr& var = statement.loops[i].var;
    const auto is_kept = [&](size_t earlier) { return std::ranges::count(kept, earlier) > 0; };
    bool is_bounded_by_kept = true;
    for (size_t j = 0; j < i && statement.loops[i].lo; ++j) {
      const Expr& other = statement.loops[j].var;
      is_bounded_by_kept =
          is_bounded_by_kept &&
          (is_kept(j) || !(mentions(statement.loops[i].lo, other) || mentions(statement.loops[i].hi, other)));
    }
    if (i < shared_loops(plan, statement) || (is_bounded_by_kept && std::ranges::count(statement.indices, var) > 0))
      kept.push_back(i);
  }
  return kept;
}

// All that `e` can be while `loops` run, within `extent` if that is given.
Range covering_range(const Call& call, const std::string& name, const Expr& e, const std::vector<Range>& loops,
                     const Expr& extent = {}) {
  Expr lo = e;
  Expr hi = e;
  for (size_t round = 0;
       lo && hi && (round == 0 || mentions_any(lo, variables_of(loops)) || mentions_any(hi, variables_of(loops)));
       ++round) {
    lo = round <= loops.size() ? extreme_over(lo, loops, Side::Lowest) : Expr();
    hi = extreme_over(hi, loops, Side::Highest);
  }
  if (extent) {
    lo = lo ? max(lo, 0) : 0;
    hi = hi ? min(hi, extent - 1) : extent - 1;
  }
  // The type of the data is a bound too, but a partial result for each value of an i32 would fill the memory.
  const auto has_data = [](const Range& loop) { return !is_affine(loop.lo) || !is_affine(loop.hi); };
  if (!lo || !hi || (constant_difference(hi + 1, lo) >= INT32_MAX && std::ranges::any_of(loops, has_data)))
    call.fail(
        fmt::format("the range of {} depends on data, so there is no telling how many partial results it needs", name),
        "split it, and factor the inner part");
  return {{}, lo, hi + 1};
}

// Adds a loop over `covered`, and returns its variable.
Expr add_covering_loop(const Call& call, Part& part, const std::string& name, const Expr& counter,
                       const Range& covered) {
  const Facts facts = call.plan.algorithm.signature.facts();
  const Range range{variable(counter->name + ".each"), facts.simplify(covered.lo), facts.simplify(covered.hi)};
  const Axis axis{counter, name, substitute(range.lo, part.bindings()), substitute(range.hi, part.bindings())};
  part.statement.loops.push_back(range);
  part.iterators.push_back(counter);
  part.axes.push_back(axis);
  part.constraints.insert(part.constraints.end(), {le(axis.lo, counter), lt(counter, axis.hi)});
  return range.var;
}

// The ranges of all counters, fused ones too. The total has no fusion to give an extent's symbol its value later.
std::vector<Range> counter_ranges(const Call& call, Part body, const Axis& factored) {
  const std::vector<Fusion> fusions = body.fusions;
  for (const Fusion& fusion : std::views::reverse(fusions)) {
    if (const auto width = constant_difference(fusion.inner.hi, fusion.inner.lo)) {
      body.substitute({{fusion.extent, max(fusion.outer.hi - fusion.outer.lo, 0) * std::max<int64_t>(*width, 1)}});
    } else if (body.depends_on(fusion.inner.var, factored.var) || body.depends_on(fusion.outer.var, factored.var)) {
      call.fail(fmt::format("{} comes from a fuse whose inner loop, {}, has no constant extent", factored.name,
                            fusion.inner.name),
                "factor a loop that is not fused, or give the sizes");
    }
  }
  std::vector<Range> ranges;
  for (const Fusion& fusion : body.fusions) {
    for (const Axis& member : {fusion.outer, fusion.inner}) ranges.push_back({member.var, member.lo, member.hi});
  }
  for (const Axis& axis : body.axes) ranges.push_back({axis.var, axis.lo, axis.hi});
  return ranges;
}

// The values of the factored counter. The partial results and their total each get a region of their own, and must
// still agree on these, so they are bounded at each point and not over the region.
Range factored_range(const Call& call, const Stage& stage, const Axis& factored) {
  const std::vector<Range> counters = counter_ranges(call, stage.body, factored);
  const Range whole = covering_range(call, factored.name, factored.var, counters);
  ExprMap<Expr> one_point;
  for (const Range& symbols : stage.region) {
    if (symbols.lo) one_point.insert({{symbols.lo, symbols.var}, {symbols.hi, symbols.var + 1}});
  }
  Range range{{}, substitute(whole.lo, one_point), substitute(whole.hi, one_point)};
  const Expr is_covered = substitute(within(factored.var, range.lo, range.hi), stage.body.bindings());
  if ((range.lo != whole.lo || range.hi != whole.hi) &&
      Solver(call.plan.algorithm.signature)
          .possible({all_of({all_of(stage.body.constraints), inside(counters), negate(is_covered)})})) {
    call.fail(fmt::format("what {} counts depends on the region of {} that is computed", factored.name, stage.name),
              "factor it before it is skewed");
  }
  return range;
}

// A test or an empty inner loop may be all that keeps the statement inside its array, and the total has neither.
Expr cell_exists(const Plan& plan, const Statement& cells, const Exprs& target) {
  const Buffer& buffer = plan.buffers.at(cells.buffer);
  Facts facts = plan.algorithm.signature.facts();
  for (const Range& loop : cells.loops) facts.bind(loop.var, loop.lo, loop.hi);
  Exprs tests;
  for (size_t d = 0; d < buffer.extents.size(); ++d) {
    const Expr& index = target[buffer.leading.size() + d];
    tests.insert(tests.end(), {non_negative(index), lt(index, buffer.extents[d])});
  }
  std::erase_if(tests, [&](const Expr& test) { return facts.proves(test); });
  return all_of(tests);
}

// The loops over the cells of the partial results, and in `target` the cell that each belongs to.
Part cells_of_partials(const Call& call, const Stage& stage, const Axis& factored, Exprs& target,
                       Exprs& opaque_indices) {
  const Part& body = stage.body;
  const Statement& statement = body.statement;
  Part cells = stage.start ? *stage.start : projection(body, kept_loops(call.plan, stage));
  if (stage.start) target = cells.statement.indices;
  // A start has not followed the body's reorders, and loops that others share can have only one order.
  const auto is_shared = [&](const Axis& axis) { return call.plan.stages_in(axis.var).size() > 1; };
  std::ranges::stable_sort(cells.axes, {}, [&](const Axis& axis) {
    return is_shared(axis) ? body.position_of(axis.var).value_or(SIZE_MAX) : SIZE_MAX;
  });
  if (cells.position_of(factored.var)) {
    call.fail(factored.name + " is not a loop that the reduction runs over",
              "factor a loop along which the cell stays the same, and that the kernel's text gives no other statement");
  }
  const Exprs kept = variables_of(cells.statement.loops);
  add_covering_loop(call, cells, factored.name, factored.var, factored_range(call, stage, factored));
  for (size_t d = target.size(); d < statement.indices.size(); ++d) {
    const Expr& index = statement.indices[d];
    const Buffer& buffer = call.plan.buffers.at(statement.buffer);
    if (std::ranges::count(kept, index) > 0) {
      target.push_back(index);
      continue;
    }
    const std::string name = fmt::format("d{}", d - buffer.leading.size());
    std::vector<Range> dropped;
    std::ranges::copy_if(statement.loops, std::back_inserter(dropped),
                         [&](const Range& loop) { return std::ranges::count(kept, loop.var) == 0; });
    const Expr extent = buffer.extents[d - buffer.leading.size()];
    target.push_back(add_covering_loop(call, cells, name, call.plan.new_loop(name),
                                       covering_range(call, name, index, dropped, extent)));
    opaque_indices.push_back(index);
  }
  return cells;
}

}  // namespace

namespace directives {

// This rewrites the algorithm: a new stage accumulates into one partial result for each k, and the old one adds those
// up.
void rfactor(const Call& call) {
  Plan& plan = call.plan;
  Stage& stage = call.looping_stage();
  const Axis factored = call.axis(0);
  const Statement old = stage.body.statement;
  if (stage.role != Role::Compute) call.fail("a copy is not a reduction");
  if (!old.reorderable || !old.combine) refuse_regrouping(call, stage.body, factored.var);
  if (stage.ahead || !stage.copies.empty()) call.fail("rfactor must come before the stage's caches and pipeline");
  if (!stage.start && plan.will_move(stage.name))
    call.fail(stage.name + " cannot be both factored and placed", "place its partial results instead");
  const Op combine = *old.combine;
  const Scalar scalar = old.value.scalar();

  Exprs target;
  Exprs opaque_indices;
  Part cells = cells_of_partials(call, stage, factored, target, opaque_indices);
  const Exprs cell = variables_of(cells.statement.loops);
  const size_t kept = cell.size() - opaque_indices.size() - 1;
  cells.statement.condition = stage.start ? cells.statement.condition : cell_exists(plan, cells.statement, target);
  cells.statement.pure = cell.size();

  Stage partial = plan.new_stage(call.name(1), stage, false, call.where);
  const bool is_let = plan.buffers.at(old.buffer).kind == BufferKind::Let;
  Buffer buffer{
      .name = partial.name, .scalar = scalar, .kind = is_let ? BufferKind::Let : BufferKind::Var, .where = call.where};
  const size_t leading = stage.owner.empty() ? shared_loops(plan, old) : plan.buffers.at(old.buffer).leading.size();
  for (size_t d = 0; d < cell.size(); ++d) {
    d < leading ? buffer.leading.push_back(cell[d]) : buffer.dimensions.push_back(plain_name(cell[d]->name));
  }
  plan.add_buffer(std::move(buffer));

  partial.owner = stage.name;
  partial.exists_where = stage.exists_where;
  partial.region = stage.region;
  partial.body = stage.body;
  Statement& update = partial.body.statement;
  update.stage = update.buffer = partial.name;
  update.order = partial.rank;
  update.helper.clear();
  update.derived.push_back(cell[kept]);
  partial.body.iterators.push_back(factored.var);
  if (stage.owner.empty()) update.indices.assign(cell.begin(), cell.begin() + static_cast<ptrdiff_t>(kept));
  update.indices.push_back(cell[kept]);
  update.indices.insert(update.indices.end(), opaque_indices.begin(), opaque_indices.end());
  // A let that is evaluated on the spot may read the same cell, and that is not the accumulator.
  ExprMap<Expr> accumulator = {{old.target(), update.target()}};
  for (const Read& read : reads_in(old.value)) {
    if (read.inlined) accumulator[read.inlined] = read.inlined;
  }
  update.value = substitute(old.value, accumulator);

  Statement& start = partial.start.emplace(cells).statement;
  start.stage = start.buffer = partial.name;
  start.order = partial.rank - (partial.gap / 2);
  start.is_start = true;
  start.combine.reset();
  start.reorderable = false;
  start.indices = cell;
  start.value = neutral_of(combine, scalar);

  stage.body = std::move(cells);
  Statement& total = stage.body.statement;
  total.stage = old.stage;
  total.buffer = old.buffer;
  total.order = old.order;
  total.is_start = false;
  total.combine = combine;
  total.reorderable = true;
  total.helper = old.helper;
  total.pure = stage.start ? kept : cell.size();
  total.indices = target;
  total.value = old.value;
  total.value = apply(combine, {total.target(), load(partial.name, scalar, cell)});

  // The new stage shares only the loops that hold other statements too.
  size_t shared = 0;
  const auto& axes = partial.body.axes;
  while (!plan.will_move(partial.name) && shared < std::min(stage.body.axes.size(), axes.size()) &&
         stage.body.axes[shared].var == axes[shared].var && plan.stages_in(axes[shared].var).size() > 1)
    ++shared;
  plan.give_own_loops({&partial}, shared);
  // A skew or an earlier rfactor leaves the start with loops that the body lacks, and the total has those too.
  for (const Expr& var : partial.start->variables()) {
    if (!partial.body.position_of(var)) partial.start->rename(var, plan.new_loop(plain_name(var->name), var));
  }
  for (size_t i = kept; i < cell.size(); ++i) {
    const Expr var = stage.body.iterators[i];
    stage.body.rename(var, plan.new_loop(plain_name(var->name)));
  }
  plan.stages.insert(plan.position_of(stage), std::move(partial));
}

void atomic(const Call& call) { call.looping_stage().atomic = true; }

}  // namespace directives
}  // namespace plait
