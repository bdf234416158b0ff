#include "schedule/slide.h"

#include <algorithm>

#include "ir/index.h"

namespace plait {
namespace {

constexpr int64_t kLongestWarmUp = 4096;

// Whether `e` never falls as `var` rises.
bool never_falls(const Expr& e, const Expr& var) {
  if (e == var || !mentions(e, var)) return true;
  if (e.is(Op::Div)) return e[1].is(Op::Const) && never_falls(e[0], var);
  if (e.is(Op::Min) || e.is(Op::Max))
    return std::ranges::all_of(e->args, [&](const Expr& arg) { return never_falls(arg, var); });
  if (!e.is(Op::Sum)) return false;
  return std::ranges::all_of(Linear(e).terms, [&](const Linear::Term& term) {
    if (term.factor > 0 || !mentions(term.atom, var)) return never_falls(term.atom, var);
    return term.atom.is(Op::Div) && term.atom[1].is(Op::Const) && never_falls(-term.atom[0], var);
  });
}

// The part of an upper bound that moves with `var`, if it goes on falling as `var` does.
Expr leading_edge(const Expr& hi, const Expr& var) {
  Exprs moving;
  for (const Expr& term : hi.is(Op::Min) ? hi->args : Exprs{hi}) {
    if (!mentions(term, var)) continue;
    if (!never_falls(term, var) || contains(term, Op::Max)) return {};
    moving.push_back(term);
  }
  return moving.empty() ? Expr() : apply(Op::Min, moving);
}

// The first iteration of a loop that is extended until nothing is left before it.
Expr warm_up_start(const Expr& edge, const Expr& first_cell, const Range& loop, const Facts& facts) {
  if (const int64_t step = factor_of(edge, loop.var).value_or(0); step > 0) {
    return min(loop.lo, (first_cell - (edge - loop.var * step)) / step + 1);
  }
  for (int64_t early = 0; early < kLongestWarmUp; early += 1 + (early / 8)) {
    if (facts.proves(le(substitute(edge, loop.var, loop.lo - early - 1), first_cell))) return loop.lo - early;
  }
  return {};
}

bool slide_upwards(Range& range, Range& loop, const Facts& outside) {
  const Expr edge = leading_edge(lift_extremes(range.hi), loop.var);
  if (!edge || !never_falls(range.lo, loop.var)) return false;
  const Expr left_behind = lift_extremes(substitute(edge, loop.var, loop.var - 1));
  Facts inside = outside;
  inside.bind(loop.var, loop.lo, loop.hi);
  if (inside.proves(le(left_behind, range.lo))) return false;
  const Expr first_cell = outside.simplify(lift_extremes(substitute(range.lo, loop.var, loop.lo)));
  const Expr start = warm_up_start(edge, first_cell, loop, outside);
  if (!start) return false;
  loop.lo = outside.simplify(start);
  range.lo = max(left_behind, first_cell);
  return true;
}

Range mirrored(const Range& range) { return {{}, lift_extremes(1 - range.hi), lift_extremes(1 - range.lo)}; }

}  // namespace

std::optional<Slide> slide(Box& box, std::vector<Range>& context, size_t storage_depth, Plan& plan) {
  std::optional<Slide> result;
  for (size_t depth = context.size(); depth-- > storage_depth;) {
    Range& loop = context[depth];
    const LoopKind kind = plan.marks[loop.var].kind;
    if (kind == LoopKind::Parallel || kind == LoopKind::Vector) break;
    const auto moves = [&](const Range& range) { return mentions(range.lo, loop.var) || mentions(range.hi, loop.var); };
    const auto moving = std::ranges::count_if(box, moves);
    if (std::ranges::any_of(std::span(context).subspan(depth + 1), moves) || moving > 1) break;
    if (moving == 0) {
      loop.hi = min(loop.hi, loop.lo + 1);
      result = Slide{depth};
      continue;
    }
    Facts outside = plan.algorithm.signature.facts();
    for (const Range& outer : std::span(context).first(depth)) outside.bind(outer.var, outer.lo, outer.hi);
    const auto range = std::ranges::find_if(box, moves);
    if (slide_upwards(*range, loop, outside)) return Slide{depth, range - box.begin(), true};
    if (Range flipped = mirrored(*range); slide_upwards(flipped, loop, outside)) {
      *range = mirrored(flipped);
      return Slide{depth, range - box.begin(), false};
    }
    break;
  }
  return result;
}

}  // namespace plait
