// `for j, i, k { o[i, j] += v }` becomes `o[i, j] = a Reduce over k that starts from o[i, j]`.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// The loops from `depth` become dimensions, which its readers bound.
bool widen_let(Form& form, Statement& let, size_t depth) {
  Buffer& buffer = form.buffer(let.buffer);
  const auto moved = std::span(let.loops).first(let.outer).subspan(depth);
  if (!is_exact(inside(moved))) return false;
  const Exprs dimensions = variables_of(std::span(let.loops).subspan(depth));
  Exprs clauses = conjuncts(inside(moved));
  Exprs tests;
  for (const Expr& test : conjuncts(let.condition)) {
    if (!mentions_any(test, dimensions)) {
      tests.push_back(test);
    } else if (is_exact(test)) {
      clauses.push_back(test);
    } else if (form.is_risky(let.value) || contains(let.value, Op::Opaque) || !is_true(affine_part(test))) {
      let.value = select(test, let.value, constant(let.value.scalar(), 0));
    }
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
    if (std::ranges::any_of(reads_in(s_), is_other_cell) || !has_distinct_cells() || !bring_pure_loops_out() ||
        (!steps_.empty() && !fold_steps()))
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
    if ((depth_ > 0 && !takes_turns) || !steps_.empty() || !is_exact(all_equal(s_.indices, indices_of(read.load))))
      return false;
    ExprMap<Expr> names;
    for (const Range& loop : std::span(s_.loops).subspan(depth_)) names[loop.var] = variable(loop.var->name + "'");
    return form_.is_impossible(
        {all_of({exact_part(form_.domain(s_, read)), substitute(exact_part(form_.domain(s_)), names),
                 all_equal(substitute(s_.indices, names), indices_of(read.load))})});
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
      const Expr last = extreme_over(loop.hi - 1, steps_, Side::Highest);
      const Range wide{loop.var, extreme_over(loop.lo, steps_, Side::Lowest), last ? last + 1 : last};
      if (!is_exact(inside({&loop, 1})) || !wide.lo || !wide.hi ||
          mentions_any(wide.lo + wide.hi * 2, variables_of({&loop, pure_.data() + pure_.size()})))
        return false;
      s_.condition = both(s_.condition, inside({&loop, 1}));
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
    for (const Expr& test : conjuncts(s_.condition)) {
      if (!mentions_any(test, variables_of(steps_))) {
        outside.push_back(test);
      } else if (!bounds_step(test)) {
        guards.push_back(test);
      }
    }
    s_.condition = all_of(outside);
    // An element with no steps is now read and written, so it must exist.
    const Buffer& array = form_.buffer(s_.buffer);
    const Expr runs = all_of({inside(std::span(s_.loops).first(depth_)), inside(pure_), s_.condition});
    for (size_t d = 0; d < array.extents.size(); ++d) {
      const Expr exists =
          form_.unless_implied(runs, within(s_.indices[array.leading.size() + d], 0, extents_at(array, s_.indices)[d]));
      if (!is_exact(exists)) return false;
      s_.condition = both(s_.condition, exists);
    }
    if (form_.is_risky(target) || form_.is_risky(both(inside(pure_), s_.condition))) return false;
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
