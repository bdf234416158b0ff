// With the same steps for every element, elements can share lanes. Away from the borders, the tests then all pass.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

constexpr int64_t kLongestFixedWindow = 256;
constexpr int64_t kTypicalWindow = 7;
// A smaller window costs less than storing its rows.
constexpr int64_t kSmallestSeparated = 16;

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

// The steps of `window` that some element needs. A radius may be far larger than the array.
Range needed_steps(const Form& form, const Statement& host, const Range& window, const Expr& tests) {
  if (constant_difference(window.hi, window.lo)) return window;
  const Expr needed = form.projected(both(exact_part(form.domain(host)), tests), variables_of(host.loops));
  Range steps = window;
  for (const Expr& test : needed ? conjuncts(needed) : Exprs()) {
    const int64_t factor = test.is(Op::NonNeg) ? factor_of(test[0], window.var).value_or(0) : 0;
    const Expr rest = test.is(Op::NonNeg) ? test[0] - window.var * factor : test;
    if (std::abs(factor) == 1 && is_steady(rest))
      factor > 0 ? steps.lo = max(steps.lo, -rest) : steps.hi = min(steps.hi, rest + 1);
  }
  return steps;
}

Expr with_fixed_windows(const Form& form, const Statement& host, const Expr& fold) {
  const Expr whole = inside(host.loops);
  Reduction reduction(fold);
  Exprs tests;
  for (size_t i = 0; i < reduction.loops.size(); ++i) {
    const Range loop = reduction.loops[i];
    const Expr range = inside({&loop, 1});
    const auto window =
        is_exact(range) && !(is_steady(loop.lo) && is_steady(loop.hi)) ? window_of(loop, whole) : std::nullopt;
    // Only the innermost step is guarded, and so the added steps would run the bounds of the loops inside them.
    const Expr inner_ranges = inside(std::span(reduction.loops).subspan(i + 1));
    if (!window || ((window->lo != loop.lo || window->hi != loop.hi) &&
                    (contains(inner_ranges, Op::Load) || contains(inner_ranges, Op::Checked))))
      continue;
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
    reduction.loops[i] = needed_steps(form, host, reduction.loops[i], all_of(tests));
    reduction.step = substitute(reduction.step, moved);
  }
  reduction.step = select(all_of(tests), reduction.step, reduction.total);
  return reduction.expr();
}

// The let for the rows of `host`'s window, which `host` is changed to read.
std::optional<Statement> rows_of_window(Form& form, Statement& host) {
  Reduction window(host.value);
  const auto length = [](const Range& loop) {
    return is_steady(loop.lo) && is_steady(loop.hi) ? constant_difference(loop.hi, loop.lo).value_or(kTypicalWindow)
                                                    : 0;
  };
  const Range down = window.loops[0];
  if (window.loops.size() < 2 || !window.is_reorderable() ||
      length(down) * length(window.loops[1]) < kSmallestSeparated || length(down) < 3 || length(window.loops[1]) < 3 ||
      form.is_risky(host) || !is_exact(host.condition) || reads(window.step, host.buffer))
    return std::nullopt;
  const Op combine = window.combine().value_or(Op::Add);
  const Reduction along({window.loops.begin() + 1, window.loops.end()}, window.total,
                        identity_of(combine, window.total.scalar()), window.step, window.is_relaxed);
  const Expr whole = along.expr();
  Exprs own = variables_of(std::span(host.loops).subspan(host.outer));
  for (const Expr& row : own) {
    const Expr moved = substitute(whole, row, row - down.var);
    if (!mentions(whole, row) || mentions(moved, down.var)) continue;
    Exprs dimensions = own;
    Exprs others = {down.var};
    std::erase_if(dimensions, [&](const Expr& var) { return !mentions(moved, var) && (others.push_back(var), true); });
    const Expr defined = form.projected(
        both(substitute(exact_part(form.domain(host)), row, row - down.var), inside({&down, 1})), others);
    if (!defined) continue;
    Statement rows =
        form.new_let(form.unique(plain_name(host.stage) + "_rows"), host, host.outer, dimensions, moved, defined);
    Exprs cell = variables_of(std::span(host.loops).first(host.outer));
    for (const Expr& var : dimensions) cell.push_back(var == row ? row + down.var : var);
    window.loops.resize(1);
    window.step = apply(combine, {window.total, load(rows.buffer, window.total.scalar(), cell)});
    host.value = window.expr();
    return rows;
  }
  return std::nullopt;
}

}  // namespace

void separate_windows(Form& form) {
  Statements& all = form.statements();
  for (size_t position = all.size(); position-- > 0;) {
    if (auto rows = all[position].value.is(Op::Reduce) ? rows_of_window(form, all[position]) : std::nullopt)
      all.insert(all.begin() + static_cast<ptrdiff_t>(position++), *std::move(rows));
  }
  form.tidy();
}

void fix_windows(Form& form) {
  for (Statement& statement : form.statements()) {
    const PlacedRule rule = [&](const Expr& e, const Surroundings& around) -> Expr {
      if (!contains(e, Op::Reduce)) return e;
      return e.is(Op::Reduce) ? with_fixed_windows(form, statement, rewrite_operands(e, around, rule)) : Expr();
    };
    statement.value = rewrite_in_place(statement.value, {{}, boolean(true)}, rule);
  }
}

}  // namespace plait::normal
