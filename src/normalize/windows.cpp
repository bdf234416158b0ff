// With the same steps for every element, elements can share lanes. Away from the borders, the tests then all pass.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

constexpr int64_t kLongestFixedWindow = 256;

Exprs limits_of(const Expr& bound, Op tighter) {
  const Expr lifted = lift_extremes(bound);
  return lifted.is(tighter) ? lifted->args : Exprs{bound};
}

// The shortest range of one length that holds `loop`. `whole` is the statement's domain.
std::optional<Range> window_of(const Range& loop, const Expr& whole) {
  std::optional<Range> best;
  const auto length = [](const Range& range) { return constant_difference(range.hi, range.lo).value_or(kUnbounded); };
  for (const Expr& lo : limits_of(loop.lo, Op::Max)) {
    for (const Expr& hi : limits_of(loop.hi, Op::Min)) {
      const Range window{loop.var, lo, hi, loop.reversed};
      // A size that also bounds the elements is that of a triangle, half of which would be idle.
      const bool is_short = length(window) != kUnbounded
                                ? length(window) <= kLongestFixedWindow
                                : !is_steady(lo) || ((hi - lo).is(Op::Var) && !mentions(whole, hi - lo));
      const bool is_unclipped = lo == loop.lo && hi == loop.hi;
      if (is_steady(hi - lo) && (is_short || is_unclipped) &&
          (!best || std::pair(length(window), is_steady(lo)) < std::pair(length(*best), is_steady(best->lo))))
        best = window;
    }
  }
  return best;
}

Expr with_fixed_windows(const Expr& fold, const Expr& whole) {
  Reduction reduction(fold);
  Exprs tests;
  for (size_t i = 0; i < reduction.loops.size(); ++i) {
    const Range loop = reduction.loops[i];
    const Expr range = inside({&loop, 1});
    const auto window =
        is_exact(range) && !(is_steady(loop.lo) && is_steady(loop.hi)) ? window_of(loop, whole) : std::nullopt;
    if (!window) continue;
    for (const Expr& lo : limits_of(loop.lo, Op::Max))
      tests.push_back(lo == window->lo ? boolean(true) : le(lo, loop.var));
    for (const Expr& hi : limits_of(loop.hi, Op::Min))
      tests.push_back(hi == window->hi ? boolean(true) : lt(loop.var, hi));
    const Expr shift = is_steady(window->lo) ? Expr(0) : window->lo;
    const ExprMap<Expr> moved = {{loop.var, loop.var + shift}};
    reduction.loops[i] = {loop.var, window->lo - shift, window->hi - shift, loop.reversed};
    for (Range& inner : std::span(reduction.loops).subspan(i + 1))
      inner = {inner.var, substitute(inner.lo, moved), substitute(inner.hi, moved), inner.reversed};
    tests = substitute(tests, moved);
    reduction.step = substitute(reduction.step, moved);
  }
  reduction.step = select(all_of(tests), reduction.step, reduction.total);
  return reduction.expr();
}

}  // namespace

void fix_windows(Form& form) {
  for (Statement& statement : form.statements()) {
    const PlacedRule rule = [&](const Expr& e, const Surroundings& around) -> Expr {
      if (!contains(e, Op::Reduce)) return e;
      return e.is(Op::Reduce) ? with_fixed_windows(rewrite_operands(e, around, rule), inside(statement.loops)) : Expr();
    };
    statement.value = rewrite_in_place(statement.value, {{}, boolean(true)}, rule);
  }
}

}  // namespace plait::normal
