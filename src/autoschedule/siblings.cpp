// A sum and a sum of squares, or a call and a put price, then read their inputs once and share what they compute.
#include <algorithm>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/rules.h"
#include "ir/index.h"
#include "poly/order.h"

namespace plait {
namespace {

// Each keeps its accumulators in registers.
constexpr size_t kMostSiblings = 6;

bool may_have_siblings(const Draft& draft, const Sketch& sketch) {
  const Statement& statement = *sketch.statement;
  return sketch.is_open() && sketch.loops.size() > statement.outer && is_true(statement.condition) &&
         (!sketch.is_let || sketch.is_reduction()) && std::ranges::all_of(statement.indices, is_affine) &&
         contraction_shapes(sketch, 0, draft.target).empty();
}

// From the loops of `later` to those of `first`, if they run alike.
std::optional<ExprMap<Expr>> matched_loops(const Sketch& first, const Sketch& later) {
  if (first.loops.size() != later.loops.size() || first.statement->outer != later.statement->outer ||
      loops_in_common(*first.statement, *later.statement) != first.statement->outer ||
      (first.is_let && !later.is_let) || first.statement->pure != later.statement->pure ||
      first.statement->reorderable != later.statement->reorderable)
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

// Whether `later` can run as early as `first` does.
bool can_move_up(const Draft& draft, const Sketch& first, const Sketch& later) {
  const std::string& result = later.statement->buffer;
  return std::ranges::none_of(
             std::span(&first, &later),
             [&](const Sketch& other) {
               const bool is_channel = &other == &first && !first.sources.contains(result);
               return !other.is_inlined &&
                      (other.sources.contains(result) || (other.writes(result) && !is_channel) ||
                       std::ranges::any_of(later.sources, [&](const std::string& name) { return other.writes(name); }));
             }) &&
         !(later.is_let && is_rewritten_later(draft, later));
}

// One expression that holds both, for the rules to judge. It is never computed.
Expr with_sibling(const Expr& value, const Expr& other) {
  return seal({.op = Op::Add, .scalar = value.scalar(), .args = {value, cast(value.scalar(), other)}});
}

}  // namespace

void join_siblings(Draft& draft, bool are_in_loops) {
  for (Sketch& first : draft.sketches) {
    if ((first.statement->outer > 0) != are_in_loops || !may_have_siblings(draft, first) ||
        will_share_rows(draft, first))
      continue;
    for (Sketch& later : std::span(&first + 1, draft.sketches.data() + draft.sketches.size())) {
      if (first.siblings.size() + 1 == kMostSiblings) break;
      const auto names = later.is_open() ? matched_loops(first, later) : std::nullopt;
      if (!names) continue;
      const auto is_shared = [&](const Expr& read) {
        const Expr own = substitute(read, *names);
        const auto moves = [&](const LoopSketch& loop) { return is_short(loop) || mentions(own, loop.var); };
        return std::ranges::count(first.loads, own) > 0 &&
               std::ranges::count_if(first.loops, moves) + 1 >= std::ssize(first.loops) &&
               mentions(own, first.loops.back().var);
      };
      const bool fills_gaps = first.writes(later.statement->buffer);
      if ((!fills_gaps && std::ranges::none_of(later.loads, is_shared)) || !may_have_siblings(draft, later) ||
          !can_move_up(draft, first, later) || will_share_rows(draft, later) ||
          draft.choose(later.name + ".sibling", {1, 0}) == 0)
        continue;
      const auto join = [&] { draft.add(later.name, "compute_with", {first.name, first.loops.back().name}); };
      if (fills_gaps || are_in_loops ? !draft.attempt(join) : (join(), false)) continue;
      later.is_inlined = true;
      first.siblings.push_back(later.statement);
      const Expr own_cell = later.statement->target();
      const Expr step = substitute(later.value, own_cell, constant(own_cell.scalar(), 0));
      if (later.start_value) {
        const Expr start = substitute(later.start_value, *names);
        first.start_value = first.start_value ? with_sibling(first.start_value, start) : start;
      }
      first.set_value(with_sibling(first.value, substitute(step, *names)));
    }
  }
}

}  // namespace plait
