// A sum and a sum of squares, or the moments and weights of an optimiser, then read their inputs once and share what
// they compute.
#include <algorithm>
#include <utility>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/rules.h"
#include "ir/index.h"
#include "poly/order.h"

namespace plait {
namespace {

// Each keeps its accumulators in registers.
constexpr size_t kMostSiblings = 6;
constexpr size_t kMostPointwiseSiblings = 32;

bool may_have_siblings(const Draft& draft, const Sketch& sketch) {
  const Statement& statement = *sketch.statement;
  return sketch.is_open() && sketch.loops.size() > statement.outer && is_true(statement.condition) &&
         (!sketch.is_let || sketch.is_reduction() || contains(sketch.value, Op::Tuple)) &&
         std::ranges::all_of(statement.indices, is_affine) && contraction_shapes(sketch, 0, draft.target).empty();
}

// From the loops of `later` to those of `first`, if they run alike.
std::optional<ExprMap<Expr>> matched_loops(const Sketch& first, const Sketch& later) {
  if (first.loops.size() != later.loops.size() || first.statement->outer != later.statement->outer ||
      loops_in_common(*first.statement, *later.statement) != first.statement->outer ||
      (first.is_let && !later.is_let) || first.statement->pure != later.statement->pure ||
      first.statement->reorderable != later.statement->reorderable || first.is_known_ahead() ||
      later.is_known_ahead() || first.statement->value.is(Op::Tree) != later.statement->value.is(Op::Tree))
    return std::nullopt;
  ExprMap<Expr> names;
  for (size_t i = 0; i < first.loops.size(); ++i) {
    const Range& own = first.statement->loops[i];
    const Range& other = later.statement->loops[i];
    const Range& a = own.lo ? own : first.loops[i].range;
    const Range& b = other.lo ? other : later.loops[i].range;
    if (!a.lo || !b.lo || a.lo != substitute(b.lo, names) || a.hi != substitute(b.hi, names) ||
        own.reversed != other.reversed || first.loops[i].is_pure != later.loops[i].is_pure)
      return std::nullopt;
    names[other.var] = own.var;
  }
  return names;
}

bool is_pointwise(const Sketch& sketch) {
  return !sketch.is_let && std::ranges::all_of(sketch.loops, &LoopSketch::is_pure);
}

// The elements that one iteration of `first` and its siblings writes.
Exprs targets_of(const Sketch& first) {
  Exprs targets = {first.statement->target()};
  for (const Statement* sibling : first.siblings)
    targets.push_back(substitute(sibling->target(), sibling->bindings(first.variables(first.loops.size()))));
  return targets;
}

// Whether the two pass values on only within one iteration, so that their iterations stay independent.
bool meet_only_in_place(const Sketch& first, const Sketch& later, const ExprMap<Expr>& names) {
  const auto keeps_to = [](const Exprs& reads, const Exprs& targets) {
    return std::ranges::all_of(reads, [&](const Expr& read) {
      return std::ranges::all_of(targets,
                                 [&](const Expr& target) { return target->name != read->name || target == read; });
    });
  };
  const Exprs accesses = substitute(later.accesses(), names);
  return is_pointwise(first) && is_pointwise(later) && keeps_to(accesses, targets_of(first)) &&
         keeps_to(first.loads, {accesses.back()});
}

// Whether `later` can run as early as `first` does.
bool can_move_up(const Draft& draft, const Sketch& first, const Sketch& later, bool may_meet_first) {
  const std::string& result = later.statement->buffer;
  return std::ranges::none_of(
             std::span(&first + (may_meet_first ? 1 : 0), &later),
             [&](const Sketch& other) {
               const bool is_channel = &other == &first && !first.sources.contains(result);
               return !other.is_inlined &&
                      (other.sources.contains(result) || (other.writes(result) && !is_channel) ||
                       std::ranges::any_of(later.sources, [&](const std::string& name) { return other.writes(name); }));
             }) &&
         !(later.is_let && later.statement->outer == 0 && is_rewritten_later(draft, later));
}

// One expression that holds both, for the rules to judge. It is never computed.
Expr with_sibling(const Expr& value, const Expr& other) {
  return seal({.op = Op::Add, .scalar = value.scalar(), .args = {value, cast(value.scalar(), other)}});
}

bool join_sibling(Draft& draft, Sketch& first, Sketch& later) {
  const auto names = later.is_open() ? matched_loops(first, later) : std::nullopt;
  if (!names || first.siblings.size() + 1 >= (is_pointwise(first) ? kMostPointwiseSiblings : kMostSiblings))
    return false;
  const Exprs targets = targets_of(first);
  const auto is_shared = [&](const Expr& read) {
    const Expr own = substitute(read, *names);
    const auto moves = [&](const LoopSketch& loop) { return is_short(loop) || mentions(own, loop.var); };
    return std::ranges::count(first.loads, own) + std::ranges::count(targets, own) > 0 &&
           std::ranges::count_if(first.loops, moves) + 1 >= std::ssize(first.loops) &&
           mentions(own, first.loops.back().var);
  };
  const bool fills_gaps = first.writes(later.statement->buffer);
  if ((!fills_gaps && std::ranges::none_of(later.loads, is_shared)) || !may_have_siblings(draft, later) ||
      !can_move_up(draft, first, later, meet_only_in_place(first, later, *names)) || will_share_rows(draft, later))
    return false;
  const auto join = [&] { draft.add(later.name, "compute_with", {first.name, first.loops.back().name}); };
  if (!offer(draft, {{later.name + ".sibling"}, {}, join, fills_gaps || first.statement->outer > 0})) return false;
  later.is_inlined = true;
  first.siblings.push_back(later.statement);
  if (later.start_value) {
    const Expr start = substitute(later.start_value, *names);
    first.start_value = first.start_value ? with_sibling(first.start_value, start) : start;
  }
  // What the iteration has written is still in registers.
  ExprMap<Expr> written;
  for (const Expr& target : targets_of(first)) written[target] = variable("#written", target.scalar());
  first.set_value(with_sibling(first.value, substitute(substitute(later.value, *names), written)));
  return true;
}

}  // namespace

void join_siblings(Draft& draft, bool are_in_loops) {
  for (Sketch& first : draft.sketches) {
    if ((first.statement->outer > 0) != are_in_loops || !may_have_siblings(draft, first) ||
        will_share_rows(draft, first))
      continue;
    // One that joins may bring the loads that an earlier one shares.
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (Sketch& later : std::span(&first + 1, draft.sketches.data() + draft.sketches.size()))
        has_grown = join_sibling(draft, first, later) || has_grown;
    }
  }
}

}  // namespace plait
