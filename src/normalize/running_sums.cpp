// `o[c] = sum(x[k] for k in 0..c + 1)` makes the additions of o[c - 1], and one more.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// A step loop that gains one iteration as the dimension `var` rises, or as it falls.
struct Growth {
  size_t loop = 0;
  Expr var;
  bool rises = true;
};

std::optional<Growth> growth_of(const Reduction& reduction, const Exprs& dimensions) {
  for (size_t i = 0; i < (reduction.is_reorderable() ? reduction.loops.size() : 1); ++i) {
    const Range& loop = reduction.loops[i];
    std::vector<Range> others = reduction.loops;
    others.erase(others.begin() + static_cast<ptrdiff_t>(i));
    for (const Expr& var : dimensions) {
      const bool rises = factor_of(loop.hi, var) == 1 && !mentions(loop.lo, var);
      const bool falls = factor_of(loop.lo, var) == 1 && !mentions(loop.hi, var);
      if ((rises || falls) && (rises != loop.reversed || reduction.is_reorderable()) && is_exact(inside({&loop, 1})) &&
          !mentions(reduction.step, var) && !mentions(reduction.start, var) && !mentions(inside(others), var) &&
          !mentions_any(inside({&loop, 1}), variables_of(others)) &&
          !mentions(inside(std::span(others).first(i)), loop.var))
        return Growth{i, var, rises};
    }
  }
  return std::nullopt;
}

// A let cannot read itself, so it becomes a var over the box that is read of it.
bool make_var(Form& form, Statement& let) {
  const auto own = std::span(let.loops).subspan(let.outer);
  Buffer& buffer = form.buffer(let.buffer);
  // A range or a test may read only what never changes.
  const auto steers = [&](const Statement& reader) {
    bool found = reads(inside(reader.loops), let.buffer) || reads(reader.condition, let.buffer);
    visit(reader.value, [&](const Expr& e) {
      found = found || (e.is(Op::Reduce) && (reads(e[1], let.buffer) || reads(e[2], let.buffer)));
      return contains(e, Op::Reduce);
    });
    return found;
  };
  if (std::ranges::any_of(form.statements(), steers)) return false;
  auto box = box_of(all_of(buffer.defined_where), variables_of(own));
  if (box) box->test = form.unless_implied(inside(box->loops), box->test);
  const auto is_fixed = [](const Range& loop) { return is_steady(loop.lo) && is_steady(loop.hi); };
  if (!box || !std::ranges::all_of(box->loops, is_fixed) || mentions_any(box->test, variables_of(own))) return false;
  const auto from_corner = [&](Exprs cell) {
    for (size_t d = 0; d < own.size(); ++d) cell[let.outer + d] = cell[let.outer + d] - box->loops[d].lo;
    return cell;
  };
  for (Statement& reader : form.statements()) {
    rewrite(reader, [&](const Expr& e) {
      return e.is(Op::Load) && e->name == let.buffer ? load(e->name, e.scalar(), from_corner(indices_of(e))) : e;
    });
  }
  std::ranges::copy(box->loops, own.begin());
  let.indices = from_corner(let.indices);
  let.condition = both(let.condition, box->test);
  buffer.kind = BufferKind::Var;
  buffer.defined_where.clear();
  for (const Range& loop : own) buffer.extents.push_back(max(loop.hi - loop.lo, 0));
  return true;
}

bool run_sum(Form& form, size_t position, const Growth& growth) {
  if (form.is_let(form.statements()[position])) {
    bound_lets(form);
    if (!make_var(form, form.statements()[position])) return false;
  }
  Statement& s = form.statements()[position];
  Reduction rest(s.value);
  const Range steps = rest.loops[growth.loop];
  Range& along = *std::ranges::find(s.loops, growth.var, &Range::var);
  std::vector<Range> others = s.loops;
  std::erase_if(others, [&](const Range& loop) { return loop.var == growth.var; });
  const Expr first = growth.rises ? along.lo : along.hi - 1;
  if (mentions(both(s.condition, inside(others)), along.var) || reads(s.value, s.buffer) ||
      !std::ranges::all_of(s.indices, is_exact) ||
      !form.implies(form.domain(s), le(substitute(steps.hi - steps.lo, along.var, first), 1)))
    return false;

  const Expr before = substitute(s.target(), along.var, along.var + (growth.rises ? -1 : 1));
  const Expr start = rest.start;
  const Expr so_far = select(growth.rises ? lt(first, along.var) : lt(along.var, first), before, start);
  const auto combine = rest.is_reorderable() && rest.loops.size() > 1 ? rest.combine() : std::nullopt;
  rest.loops.erase(rest.loops.begin() + static_cast<ptrdiff_t>(growth.loop));
  // What the other loops add is a reduction of its own, which may be a running one in turn.
  rest.start = combine ? neutral_of(*combine, start.scalar()) : so_far;
  const Expr added = substitute(rest.expr(), steps.var, growth.rises ? steps.hi - 1 : steps.lo);
  s.value = select(form.unless_implied(form.domain(s), lt(steps.lo, steps.hi)),
                   combine ? apply(*combine, {so_far, added}) : added, start);
  along.reversed = !growth.rises;
  s.outer = s.pure;
  return true;
}

}  // namespace

bool run_sums(Form& form) {
  bool changed = false;
  for (size_t position = 0; position < form.statements().size(); ++position) {
    const Statement& s = form.statements()[position];
    if (!s.value.is(Op::Reduce) || form.is_risky(s)) continue;
    const auto growth = growth_of(Reduction(s.value), variables_of(std::span(s.loops).subspan(s.outer)));
    if (!growth) continue;
    Form tried = form;
    if (!run_sum(tried, position, *growth)) continue;
    form = std::move(tried);
    changed = true;
  }
  return changed;
}

}  // namespace plait::normal
