// `for j, i, k { o[i, j] += v }` becomes `o[i, j] = a Reduce over k that starts from o[i, j]`.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// Whether every index that comes from the let `name` stays in its stated range if the let is zero. Other rewrites may
// read at that index without the let's test.
bool may_be_zero(const Form& form, const std::string& name) {
  std::set<std::string> followers = {name};
  bool fits = true;
  const auto follows = [&](const Expr& e) {
    return std::ranges::any_of(followers, [&](const std::string& each) { return reads(e, each); });
  };
  const auto check = [&](const Expr& e) {
    if (!e.is(Op::Opaque) || !follows(e[0])) return contains(e, Op::Opaque);
    const Expr value = e[0].is(Op::Cast) ? e[0][0] : e[0];
    const bool is_direct = value.is(Op::Load) && value->name == name;
    const auto holds = [&](Op op) {
      const Expr bound = stated_bound(e, op == Op::Min);
      const Expr most = is_direct ? Expr(0) : opaque(identity_of(op, e[0].scalar()), {}, {});
      return !bound || form.implies(boolean(true), op == Op::Min ? le(most, bound) : le(bound, most));
    };
    // Another array's elements have their range wherever they are read.
    const bool is_elsewhere = value.is(Op::Load) && !followers.contains(value->name);
    return fits = fits && (is_elsewhere || (holds(Op::Min) && holds(Op::Max)));
  };
  for (Statement statement : form.statements()) {
    statement.transform([&](const Expr& e) { return visit(e, check), e; });
    if (form.is_let(statement) && follows(statement.value)) followers.insert(statement.buffer);
  }
  return fits;
}

// The loops from `depth` become dimensions, which its readers bound.
bool widen_let(Form& form, Statement& let, size_t depth) {
  Buffer& buffer = form.buffer(let.buffer);
  const auto moved = std::span(let.loops).first(let.outer).subspan(depth);
  if (!is_exact(inside(moved))) return false;
  const Exprs dimensions = variables_of(std::span(let.loops).subspan(depth));
  Exprs clauses = conjuncts(inside(moved));
  Exprs tests;
  Exprs late;  // tests on data, in their order, since one may guard the next one's index
  for (const Expr& test : conjuncts(let.condition)) {
    const bool moves = mentions_any(test, dimensions);
    if (is_exact(test)) {
      (moves ? clauses : tests).push_back(test);
    } else {
      (moves || !late.empty() || form.is_risky(test) ? late : tests).push_back(test);
    }
  }
  if (!late.empty() &&
      (form.is_risky(let.value) || contains(let.value, Op::Opaque) || !is_true(affine_part(all_of(late))))) {
    if (!may_be_zero(form, let.buffer)) return false;
    let.value = select(all_of(late), let.value, constant(let.value.scalar(), 0));
  }
  if (form.risky.contains(let.buffer)) let.used_where = both(let.used_where, all_of(clauses));
  let.condition = all_of(tests);
  buffer.defined_where.insert(buffer.defined_where.end(), clauses.begin(), clauses.end());
  buffer.leading.resize(depth);
  for (Range& loop : std::views::reverse(moved)) {
    loop = {loop.var};
    buffer.dimensions.insert(buffer.dimensions.begin(), plain_name(loop.var->name));
  }
  let.outer = depth;
  return true;
}

// The dimension whose index is `var` or its negative, plus what none of `others` changes.
std::optional<size_t> dimension_of(const Exprs& cell, const Expr& var, const Exprs& others) {
  for (size_t d = 0; d < cell.size(); ++d) {
    const int64_t factor = factor_of(cell[d], var).value_or(0);
    if (std::abs(factor) == 1 && is_exact(cell[d]) && !mentions_any(cell[d] - var * factor, others)) return d;
  }
  return std::nullopt;
}

class Owner {
 public:
  Owner(Form& form, Statement statement, size_t depth) : form_(form), s_(std::move(statement)), depth_(depth) {
    for (const Range& loop : std::span(s_.loops).subspan(depth))
      (mentions(s_.target(), loop.var) ? pure_ : steps_).push_back(loop);
  }

  std::optional<Statement> run() {
    const auto is_other_cell = [&](const StatementRead& read) {
      return read.load->name == s_.buffer && read.load != s_.target() && !is_left_alone(read);
    };
    if (std::ranges::any_of(reads_in(s_), is_other_cell) || would_move_checks() || !has_distinct_cells() ||
        !bring_pure_loops_out() || (!steps_.empty() && !fold_steps()))
      return std::nullopt;
    follow_dimensions();
    s_.loops.resize(depth_);
    s_.loops.insert(s_.loops.end(), pure_.begin(), pure_.end());
    s_.outer = depth_;
    s_.pure = s_.loops.size();
    return std::move(s_);
  }

 private:
  // Whether the statement never writes what it reads there, as when it fills a border from the inside. In a recurrence
  // it stays as it is written, for the rules that tile eliminations.
  [[nodiscard]] bool is_left_alone(const StatementRead& read) const {
    // Two buffers that take turns are no such recurrence.
    const bool takes_turns =
        !s_.indices.empty() && contains(s_.indices[0], Op::Mod) && !mentions_any(s_.indices[0], variables_of(pure_));
    // Nor are the odd elements of a row, which read the even ones.
    const bool skips = !pure_.empty() && factor_of(s_.indices.back(), pure_.back().var) > 1;
    if ((depth_ > 0 && !takes_turns && !skips) || !steps_.empty() ||
        !is_exact(all_equal(s_.indices, indices_of(read.load))))
      return false;
    ExprMap<Expr> names;
    for (const Range& loop : std::span(s_.loops).subspan(depth_)) names[loop.var] = variable(loop.var->name + "'");
    return form_.is_impossible(
        {all_of({exact_part(form_.domain(s_, read)), substitute(exact_part(form_.domain(s_)), names),
                 all_equal(substitute(s_.indices, names), indices_of(read.load))})});
  }

  // A check in the bounds of a step must not go inside a loop that may be empty.
  [[nodiscard]] bool would_move_checks() const {
    const auto is_pure = [&](const Range& loop) { return std::ranges::count(pure_, loop.var, &Range::var) > 0; };
    return form_.is_risky(inside(steps_)) && !std::ranges::is_partitioned(std::span(s_.loops).subspan(depth_), is_pure);
  }

  [[nodiscard]] bool has_distinct_cells() const {
    const Exprs vars = variables_of(pure_);
    if (std::ranges::all_of(vars, [&](const Expr& var) { return dimension_of(s_.indices, var, vars).has_value(); }))
      return true;
    ExprMap<Expr> names;
    for (const Range& loop : std::span(s_.loops).subspan(depth_)) names[loop.var] = variable(loop.var->name + "'");
    const Expr runs = exact_part(form_.domain(s_));
    Exprs parts = {runs, substitute(runs, names), negate(all_equal(vars, substitute(vars, names)))};
    for (const Expr& index : s_.indices) {
      if (!form_.reads_mutable(index)) parts.push_back(eq(index, substitute(index, names)));
    }
    return form_.is_impossible({all_of(parts)});
  }

  // A pure loop that a step bounds gets its widest range, and that step its bound in return.
  bool bring_pure_loops_out() {
    const Exprs steps = variables_of(steps_);
    for (Range& loop : pure_) {
      if (!mentions_any(loop.lo, steps) && !mentions_any(loop.hi, steps)) continue;
      // A short run for each step, as a bin of a pooling is, would make every element test all of the steps.
      const auto jumps = [&](const Expr& step) {
        return mentions(loop.lo, step) && mentions(loop.hi, step) &&
               std::abs(factor_of(loop.lo, step).value_or(0)) != 1 && !contains(loop.lo, Op::Max);
      };
      if (std::ranges::any_of(steps, jumps)) return false;
      const Expr last = extreme_over(loop.hi - 1, steps_, Side::Highest);
      const Range wide{loop.var, extreme_over(loop.lo, steps_, Side::Lowest), last ? last + 1 : last};
      if (!is_exact(inside({&loop, 1})) || !wide.lo || !wide.hi ||
          mentions_any(wide.lo + wide.hi * 2, variables_of({&loop, pure_.data() + pure_.size()})))
        return false;
      s_.condition = both(inside({&loop, 1}), s_.condition);
      loop = wide;
    }
    return true;
  }

  // Makes `test` a bound of the innermost step that it mentions, if it can be one.
  bool bounds_step(const Expr& test) {
    const auto is_in = [&](const Range& step) { return mentions(test, step.var); };
    Range& step = *std::ranges::find_if(std::views::reverse(steps_), is_in);
    const int64_t factor = test.is(Op::NonNeg) && is_exact(test) ? factor_of(test[0], step.var).value_or(0) : 0;
    if (std::abs(factor) != 1) return false;
    const Expr rest = test[0] - step.var * factor;
    factor > 0 ? step.lo = max(step.lo, -rest) : step.hi = min(step.hi, rest + 1);
    return true;
  }

  bool fold_steps() {
    const Expr target = s_.target();
    if (!reads(s_.value, s_.buffer) && is_exact(s_.condition)) return false;
    const Expr total = variable(form_.unique("total"), target.scalar());
    Exprs outside;
    Exprs guards;
    // The loops over the elements, and the tests that leave the steps, now run where there is no step too.
    Expr runs = inside(std::span(s_.loops).first(depth_));
    for (const Range& loop : pure_) {
      if (!form_.reads_inside(inside({&loop, 1}), exact_part(runs))) return false;
      runs = both(runs, inside({&loop, 1}));
    }
    // No test may get ahead of a check.
    bool is_checked = form_.is_risky(inside(steps_));
    for (const Expr& test : conjuncts(s_.condition)) {
      const bool is_steady = !mentions_any(test, variables_of(steps_));
      if (!is_checked && is_steady && !form_.is_risky(test) && form_.reads_inside(test, known_part(runs))) {
        outside.push_back(test);
        runs = both(runs, test);
      } else if (is_checked || is_steady || !bounds_step(test)) {
        guards.push_back(test);
      }
      is_checked = is_checked || form_.is_risky(test);
    }
    s_.condition = all_of(outside);
    // The guards stand inside all of the steps.
    for (Expr given = runs; const Range& step : steps_) {
      if (!form_.reads_inside(inside({&step, 1}), known_part(given))) return false;
      given = both(given, inside({&step, 1}));
    }
    // An element with no steps is now read and written, so it must exist.
    const Buffer& array = form_.buffer(s_.buffer);
    for (size_t d = 0; d < array.extents.size(); ++d) {
      const Expr exists =
          form_.unless_implied(runs, within(s_.indices[array.leading.size() + d], 0, extents_at(array, s_.indices)[d]));
      if (!is_exact(exists) || (!is_true(exists) && form_.is_risky(inside(steps_)))) return false;
      s_.condition = both(s_.condition, exists);
    }
    const auto is_readable = [&](const Expr& index) {
      return form_.reads_inside(index, known_part(both(runs, s_.condition)));
    };
    if (form_.is_risky(target) || form_.is_risky(inside(pure_)) || !std::ranges::all_of(s_.indices, is_readable))
      return false;
    const Expr step = select(all_of(guards), substitute(s_.value, target, total), total);
    s_.value = Reduction(steps_, total, target, step, s_.is_relaxed).expr();
    s_.combine.reset();
    s_.reorderable = false;
    return true;
  }

  // Each counter that is an index but for a shift becomes that index, and the loops take the dimensions' order.
  void follow_dimensions() {
    const Exprs vars = variables_of(pure_);
    for (Range& loop : pure_) {
      loop.reversed = false;
      const auto d = dimension_of(s_.indices, loop.var, vars);
      if (!d || s_.indices[*d] == loop.var) continue;
      const bool rises = factor_of(s_.indices[*d], loop.var) == 1;
      const Expr shift = s_.indices[*d] - (rises ? loop.var : -loop.var);
      if (!is_steady(shift) || (rises && is_far(shift) && !is_far(loop.lo) && steps_.empty())) continue;
      const Expr old = rises ? loop.var - shift : shift - loop.var;
      s_.transform([&](const Expr& e) { return substitute(e, loop.var, old); });
      for (Range& other : pure_)
        other = {other.var, substitute(other.lo, loop.var, old), substitute(other.hi, loop.var, old)};
      loop = rises ? Range{loop.var, loop.lo + shift, loop.hi + shift}
                   : Range{loop.var, shift - loop.hi + 1, shift - loop.lo + 1};
    }
    const auto is_rectangular = [&](const Range& loop) {
      return is_exact(loop.lo) && is_exact(loop.hi) && !mentions_any(loop.lo, vars) && !mentions_any(loop.hi, vars);
    };
    if (!std::ranges::all_of(pure_, is_rectangular)) return;
    std::ranges::stable_sort(pure_, {}, [&](const Range& loop) {
      const auto index = std::ranges::find_if(s_.indices, [&](const Expr& e) { return mentions(e, loop.var); });
      return std::pair(index, -std::abs(factor_of(*index, loop.var).value_or(0)));
    });
  }

  Form& form_;
  Statement s_;
  size_t depth_;
  std::vector<Range> pure_;
  std::vector<Range> steps_;
};

}  // namespace

bool own_loops_from(Form& form, Statement& assignment, size_t depth) {
  auto owned = Owner(form, assignment, depth).run();
  if (!owned) return false;
  assignment = *std::move(owned);
  return true;
}

bool own_loops(Form& form) {
  bool changed = false;
  for (size_t position = 0; position < form.statements().size(); ++position) {
    Statement& statement = form.statements()[position];
    const size_t shared = form.shared_depth(position);
    if (shared >= statement.outer) continue;
    if (form.is_let(statement)) {
      changed = widen_let(form, statement, shared) || changed;
      continue;
    }
    for (size_t depth = shared; depth < statement.outer; ++depth)
      changed = own_loops_from(form, statement, depth) || changed;
  }
  return changed;
}

}  // namespace plait::normal
