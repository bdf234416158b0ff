// People ask for a maximum and for its position apart, and the position needs that maximum too.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

Exprs dimensions(const Statement& statement) {
  return variables_of(std::span(statement.loops).subspan(statement.outer));
}

// Makes `other` read `let`, if that has every point that it needs.
bool read_from(const Form& form, const Statement& let, Statement& other) {
  Exprs point = variables_of(other.loops);
  const Expr exists = both(let.condition, all_of(form.buffer(let.buffer).defined_where));
  if (!form.implies(form.domain(other), substitute(exists, let.bindings(point)))) return false;
  other.value = load(let.buffer, let.value.scalar(), std::move(point));
  return true;
}

}  // namespace

void share_reductions(Form& form) {
  Statements& all = form.statements();
  const auto is_plain = [&](const Statement& each) {
    return each.value.is(Op::Reduce) && is_true(each.condition) && !form.is_risky(each) && !reads(each, each.buffer) &&
           is_exact(inside(each.loops));
  };
  for (auto first = all.begin(); first != all.end(); ++first) {
    if (!is_plain(*first)) continue;
    for (auto later = first + 1; later != all.end() && loops_in_common(*first, *later) >= first->outer; ++later) {
      if (reads(first->value, later->buffer)) break;
      if (later->outer != first->outer || later->loops.size() != first->loops.size() || !is_plain(*later) ||
          anonymous(later->value, dimensions(*later)) != anonymous(first->value, dimensions(*first)))
        continue;
      if (form.is_let(*first)) {
        read_from(form, *first, *later);
      } else if (form.is_let(*later) && read_from(form, *later, *first)) {
        std::rotate(first, later, later + 1);
      }
    }
  }
  form.tidy();
}

}  // namespace plait::normal
