// `for c { total[r] += a[r, c]; out[r, c] = total[r] }` is the scan of each row, as `for r, c` would say.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// Each statement of `body` has one loop of its own inside the last that they share.
bool interchange(Form& form, std::span<Statement> body) {
  const size_t depth = body[0].outer - 1;
  const Range steps = body[0].loops[depth];
  const Range rows{form.new_loop(body[0].loops.back().var), body[0].loops.back().lo, body[0].loops.back().hi};
  Statements joined(body.begin(), body.end());
  Exprs accesses;
  for (Statement& statement : joined) {
    const Range own = statement.loops.back();
    if (form.is_let(statement) || statement.outer != depth + 1 || statement.loops.size() != depth + 2 ||
        own.lo != rows.lo || own.hi != rows.hi || contains(statement.value, Op::Reduce) ||
        form.buffer(statement.buffer).leading.size() > depth)
      return false;
    form.substitute(statement, {{own.var, rows.var}});
    for (const Read& access : accesses_in(statement)) accesses.push_back(access.load);
  }
  const auto keeps_to_its_row = [&](const Statement& writer) {
    const size_t d = std::ranges::find(writer.indices, rows.var) - writer.indices.begin();
    return d < writer.indices.size() &&
           std::ranges::all_of(accesses, [&](const Expr& e) { return e->name != writer.buffer || e[d] == rows.var; });
  };
  const auto is_column = [&](const Expr& access) {
    const Exprs cell = indices_of(access);
    return mentions(access, rows.var) && !mentions(cell.back(), rows.var) && mentions(cell.back(), steps.var);
  };
  if (!is_steady(rows.lo) || !is_steady(rows.hi) || form.is_risky(inside({&steps, 1})) ||
      !std::ranges::all_of(joined, keeps_to_its_row) || std::ranges::none_of(accesses, is_column))
    return false;
  for (Statement& statement : joined) {
    std::swap(statement.loops[depth], statement.loops[depth + 1]);
    statement.outer = statement.pure;
  }
  std::ranges::move(joined, body.begin());
  return true;
}

}  // namespace

bool bring_rows_out(Form& form) {
  bool changed = false;
  Statements& all = form.statements();
  for (size_t first = 0, last = 0; first < all.size(); first = last) {
    const size_t outer = all[first].outer;
    for (last = first + 1; last < all.size() && outer > 0 && loops_in_common(all[first], all[last]) >= outer;) ++last;
    if (outer > 0 && (first == 0 || loops_in_common(all[first - 1], all[first]) < outer))
      changed = interchange(form, std::span(all).first(last).subspan(first)) || changed;
  }
  return changed;
}

}  // namespace plait::normal
