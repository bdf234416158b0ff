// With the same steps for every element, elements can share lanes. Away from the borders, the tests then all pass.
#include <algorithm>
#include <tuple>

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

// Whether `length` holds a size that the elements of `host` grow with, or those of the kernel's results.
bool is_as_long_as_elements(const Form& form, const Statement& host, const Expr& length) {
  Exprs extents;
  for (const Range& loop : host.loops) extents.push_back(loop.lo ? loop.hi - loop.lo : 0);
  for (const auto& [name, array] : form.algorithm.buffers) {
    if (form.is_let(host) && array.is_argument() && array.is_mutable())
      extents.insert(extents.end(), array.extents.begin(), array.extents.end());
  }
  const std::vector<Size>& sizes = form.algorithm.signature.sizes;
  return std::ranges::any_of(sizes, [&](const Size& size) {
    const auto grows = [&](const Expr& extent) {
      ExprMap<Expr> few;
      for (const Size& each : sizes) few[variable(each.name)] = 2;
      const Expr longer = substitute(substitute(extent, size.value, kLongestFixedWindow), few);
      return constant_difference(longer, substitute(extent, few)).value_or(1) > 0;
    };
    return size.value.is(Op::Var) && mentions(length, size.value) && std::ranges::any_of(extents, grows);
  });
}

// One range for all elements, if their own differ only a little at the ends, as those of the lags of a correlation do.
std::optional<Range> nearly_common_range(const Form& form, const Statement& host, const Range& loop) {
  const Range hull{loop.var, extreme_over(loop.lo, host.loops, Side::Lowest),
                   extreme_over(loop.hi, host.loops, Side::Highest), loop.reversed};
  const Expr least = extreme_over(loop.hi - loop.lo, host.loops, Side::Lowest);
  if (!hull.lo || !hull.hi || !least || !is_steady(least) || !is_steady(hull.lo) || !is_steady(hull.hi) ||
      mentions_any(inside({&loop, 1}), variables_of(std::span(host.loops).first(host.outer))))
    return std::nullopt;
  const Expr length = hull.hi - hull.lo;
  const bool is_close = length.is(Op::Const) ? least.is(Op::Const) && 2 * least->value > length->value
                                             : !is_as_long_as_elements(form, host, length) &&
                                                   form.implies(boolean(true), non_negative(least));
  return is_close ? std::optional(hull) : std::nullopt;
}

// The shortest range of one length that holds `loop`.
std::optional<Range> window_of(const Form& form, const Statement& host, const Range& loop) {
  std::optional<Range> best;
  // One that is as long as the elements are many may be mostly idle. If it stands still, it is that of a triangle.
  const auto rank = [&](const Range& range) {
    const auto length = constant_difference(range.hi, range.lo);
    return std::tuple(length.value_or(kUnbounded), !length && is_as_long_as_elements(form, host, range.hi - range.lo),
                      is_steady(range.lo));
  };
  for (const Expr& lo : limits_of(loop.lo, Op::Max)) {
    for (const Expr& hi : limits_of(loop.hi, Op::Min)) {
      const Range window{loop.var, lo, hi, loop.reversed};
      if (!is_steady(hi - lo)) continue;
      const auto [length, is_long, stands_still] = rank(window);
      const bool is_short = length != kUnbounded ? length <= kLongestFixedWindow : !is_long || !stands_still;
      if ((is_short || (lo == loop.lo && hi == loop.hi)) && (!best || rank(window) < rank(*best))) best = window;
    }
  }
  return best ? best : nearly_common_range(form, host, loop);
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
  Reduction reduction(fold);
  Exprs tests;
  for (size_t i = 0; i < reduction.loops.size(); ++i) {
    const Range loop = reduction.loops[i];
    const Expr range = inside({&loop, 1});
    const auto window =
        is_exact(range) && !(is_steady(loop.lo) && is_steady(loop.hi)) ? window_of(form, host, loop) : std::nullopt;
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
