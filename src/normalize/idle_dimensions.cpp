// A scalar inside two loops has an element for each pair of counters, even if it depends on only one of them.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

bool drop_dimension(Form& form, size_t position, size_t d) {
  const Statement let = form.statements()[position];
  const Expr idle = let.loops[d].var;
  if (mentions(let.value, idle) || mentions(let.condition, idle)) return false;
  const std::vector<size_t> users = form.users(let.buffer);
  for (const size_t reader : std::span(users).subspan(1)) {
    for (const Read& read : reads_in(form.statements()[reader])) {
      if (read.load->name == let.buffer && !is_exact(read.load[d])) return false;
    }
  }
  const Expr defined = form.projected(all_of(form.buffer(let.buffer).defined_where), {idle});
  if (!defined) return false;
  Exprs dimensions = variables_of(std::span(let.loops).subspan(let.outer));
  std::erase(dimensions, idle);
  Statement smaller = form.new_let(let.stage, let, let.outer, dimensions, let.value, defined);
  ExprMap<Expr> names;
  for (size_t i = 0; i < dimensions.size(); ++i) names[dimensions[i]] = smaller.indices[let.outer + i];
  smaller.condition = both(smaller.condition, substitute(let.condition, names));
  form.temporaries[smaller.buffer] = form.temporaries.at(let.buffer);
  for (const size_t reader : std::span(users).subspan(1)) {
    rewrite(form.statements()[reader], [&](const Expr& e) {
      if (!e.is(Op::Load) || e->name != let.buffer) return e;
      Exprs cell = indices_of(e);
      cell.erase(cell.begin() + static_cast<ptrdiff_t>(d));
      return load(smaller.buffer, e.scalar(), cell);
    });
  }
  form.statements()[position] = std::move(smaller);
  return true;
}

}  // namespace

void drop_idle_dimensions(Form& form) {
  bool changed = false;
  for (size_t position = 0; position < form.statements().size(); ++position) {
    const Statement& let = form.statements()[position];
    if (!form.is_let(let) || !form.temporaries.contains(let.buffer) || form.is_risky(let)) continue;
    for (size_t d = let.loops.size(); d-- > let.outer;) changed = drop_dimension(form, position, d) || changed;
  }
  if (changed) form.tidy();
}

}  // namespace plait::normal
