// An index that is one of a few is a gather or a scatter. With the choice made between elements instead, it is neither.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

constexpr int64_t kMostPlaces = 8;
constexpr int kMostChosenReads = 4;
constexpr size_t kMostLoopsWithPlaces = 8;

// The one select in `index`, if a test on counters chooses between the rows of a flat array.
Expr choice_of_rows(const Expr& index) {
  Exprs choices;
  visit(index, [&](const Expr& e) {
    if (e.is(Op::Select)) choices.push_back(e);
    return contains(e, Op::Select);
  });
  return choices.size() == 1 && !contains(index, Op::Load) && is_affine(choices[0][0]) &&
                 choices[0].scalar() == Scalar::I64 && contains(choices[0], Op::Mul)
             ? choices[0]
             : Expr();
}

Expr with_choice_outside(const Form& form, const Expr& e) {
  const bool is_flat = e.is(Op::Load) && e->args.size() == 2 && form.buffer(e->name).kind == BufferKind::Input;
  const Expr choice = is_flat && contains(e, Op::Select) ? choice_of_rows(e[0]) : Expr();
  return choice ? select(choice[0], substitute(e, choice, choice[1]), substitute(e, choice, choice[2])) : e;
}

// The test of the outermost select that integer arithmetic leads to from `e`, if data takes part in it.
Expr deciding_test(const Expr& e) {
  if (!contains(e, Op::Load) || !contains(e, Op::Select) || is_float(e.scalar())) return {};
  if (e.is(Op::Select)) return e[0];
  const bool wraps = e.is(Op::Opaque) || e.is(Op::Checked) || e.is(Op::Cast);
  if (!wraps && !e.is(Op::Sum) && !(e->op >= Op::Add && e->op <= Op::Max)) return {};
  for (const Expr& operand : std::span(e->args).first(wraps ? 1 : e->args.size())) {
    if (Expr test = deciding_test(operand)) return test;
  }
  return {};
}

// A read at which data chooses among at most `most` elements, as selects between those. Nothing if there are more.
Expr as_choice_of_reads(const Expr& read, int& most) {
  const Exprs cell = indices_of(read);
  const auto chosen = std::ranges::find_if(cell, [](const Expr& index) { return contains(index, Op::Load); });
  if (chosen == cell.end()) return --most >= 0 ? read : Expr();
  const Expr test = deciding_test(*chosen);
  if (!test || most < 2) return {};
  const Expr first = as_choice_of_reads(substitute(read, test, boolean(true)), most);
  const Expr second = first ? as_choice_of_reads(substitute(read, test, boolean(false)), most) : first;
  return second ? select(test, first, second) : second;
}

Expr with_few_reads(const Expr& e) {
  int most = kMostChosenReads;
  const Expr choice = e.is(Op::Load) && contains(e, Op::Select) ? as_choice_of_reads(e, most) : Expr();
  return choice ? choice : e;
}

// `a[2 * i + k] = v`, where data gives k as 0 or 1, offers v to both places.
bool spread(Form& form, Statement& scatter) {
  Statement made = scatter;
  Exprs hits;
  int64_t places = 1;
  for (Expr& index : made.indices) {
    for (const auto& [atom, factor] : Linear(index).terms) {
      if (is_affine(atom)) continue;
      const int64_t count = atom.is(Op::Opaque) && atom[1].is(Op::Const) && atom[2].is(Op::Const) &&
                                    stated_bound(atom, false) && stated_bound(atom, true)
                                ? atom[2]->value - atom[1]->value + 1
                                : kUnbounded;
      if (count < 1 || count > kMostPlaces / places || !contains(atom, Op::Load) || reads(atom, scatter.buffer))
        return false;
      places *= count;
      const Range& place = made.loops.emplace_back(variable(form.unique("place")), atom[1], atom[2] + 1);
      hits.push_back(eq(atom[0], cast(atom[0].scalar(), place.var)));
      index = index + (place.var - atom) * factor;
    }
  }
  const Expr value = substitute(scatter.value, scatter.target(), made.target());
  if (hits.empty() || made.loops.size() > kMostLoopsWithPlaces || contains(value, Op::Reduce)) return false;
  made.value = select(all_of(hits), value, made.target());
  made.outer = made.pure = made.loops.size();
  made.combine.reset();
  made.reorderable = false;
  scatter = std::move(made);
  return true;
}

}  // namespace

bool choose_between_reads(Form& form) {
  bool changed = false;
  for (Statement& statement : form.statements()) {
    const Expr target = statement.target();
    const auto rule = [&](const Expr& e) { return with_few_reads(with_choice_outside(form, e)); };
    const auto simplify = [&](Expr& e) {
      const Expr before = e;
      // An update must still read the very element that it writes.
      if (contains(e, Op::Select) && contains(e, Op::Opaque))
        e = substitute(rewrite(e, rule), rewrite(target, rule), target);
      changed = changed || e != before;
    };
    simplify(statement.value);
    if (!reads(statement.value, statement.buffer)) std::ranges::for_each(statement.indices, simplify);
  }
  return changed;
}

bool spread_near_scatters(Form& form) {
  bool changed = false;
  for (size_t position = 0; position < form.statements().size(); ++position) {
    Statement& statement = form.statements()[position];
    if (!form.is_let(statement) && contains(statement.target(), Op::Opaque) &&
        form.shared_depth(position) < statement.loops.size() && !form.is_risky(statement) &&
        is_exact(inside(statement.loops)) && form.is_filled_before(statement))
      changed = spread(form, statement) || changed;
  }
  return changed;
}

}  // namespace plait::normal
