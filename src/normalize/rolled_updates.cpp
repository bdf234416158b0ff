// A particle adds to the four nodes around it, and an edge to both of its ends. As one statement in a short loop, such
// updates are one reduction, of which each thread can keep a copy.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr size_t kMostRolledUpdates = 9;

// What a scatter adds to its element, if the order of its updates is free.
Expr added_term(const Statement& update) {
  const Expr target = update.target();
  const Expr& value = update.value;
  if (!may_reorder(Op::Add, target.scalar(), update.is_relaxed) || update.outer != update.loops.size()) return {};
  const Expr term = value.is(Op::Fma) && value[2] == target   ? value[0] * value[1]
                    : value.is(Op::Add) && value[0] == target ? value[1]
                    : value.is(Op::Sub) && value[0] == target ? -value[1]
                                                              : Expr();
  return term && !reads(term, update.buffer) &&
                 !reads(all_equal(update.indices, Exprs(update.indices.size(), 0)), update.buffer)
             ? term
             : Expr();
}

Statement rolled(Form& form, std::span<const Statement> updates) {
  Statement all = updates.back();
  const Range turn{variable(form.unique("turn")), 0, std::ssize(updates)};
  Expr term = added_term(all);
  for (size_t i = updates.size() - 1; i-- > 0;) {
    const Expr is_its_turn = eq(turn.var, static_cast<int64_t>(i));
    term = select(is_its_turn, added_term(updates[i]), term);
    for (size_t d = 0; d < all.indices.size(); ++d)
      all.indices[d] = select(is_its_turn, updates[i].indices[d], all.indices[d]);
  }
  all.stage = updates[0].stage;
  all.where = updates[0].where;
  all.loops.push_back(turn);
  all.outer = all.pure = all.loops.size();
  all.value = all.target() + term;
  all.combine = Op::Add;
  all.reorderable = true;
  all.is_relaxed = std::ranges::all_of(updates, &Statement::is_relaxed);
  return all;
}

}  // namespace

void roll_updates(Form& form) {
  Statements& all = form.statements();
  for (auto first = all.begin(); first != all.end(); ++first) {
    const auto differs = [&](const Statement& other) {
      return other.buffer != first->buffer || other.loops.size() != first->loops.size() ||
             other.condition != first->condition || loops_in_common(*first, other) != first->loops.size() ||
             !added_term(other);
    };
    if (first->loops.empty() || form.is_let(*first) || !added_term(*first) || reads(first->condition, first->buffer))
      continue;
    const auto last = std::find_if(first + 1, all.end(), differs);
    const std::span updates(first, last);
    const auto scatters = [](const Statement& update) {
      // A counter that is only checked scatters nothing.
      const auto is_data = [](const Expr& index) { return !is_exact(index.is(Op::Checked) ? index[0] : index); };
      return std::ranges::any_of(update.indices, is_data);
    };
    if (updates.size() < 2 || updates.size() > kMostRolledUpdates || std::ranges::none_of(updates, scatters)) continue;
    *first = rolled(form, updates);
    first = all.erase(first + 1, last) - 1;
  }
  form.tidy();
}

}  // namespace plait::normal
