// `for t { next = f(u); u = next }` needs one array for `next`, whatever the step. As a let it would have one for each
// step of a tile in time.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// The value of `sweep` with that of `let` put in, if that is all that reads the let, at one point for each element.
Expr joined_value(const Form& form, const Statement& let, const Statement& sweep) {
  if (!form.is_let(let) || form.is_let(sweep) || let.outer != 1 || sweep.outer != 1 ||
      loops_in_common(let, sweep) != 1 || sweep.indices.size() < 2 ||
      sweep.indices != variables_of(std::span(sweep.loops).subspan(1)) || !form.buffer(sweep.buffer).leading.empty() ||
      !is_true(sweep.condition) || form.users(let.buffer).size() != 2 || form.is_risky(let) || form.is_risky(sweep) ||
      contains(sweep.value, Op::Reduce) || contains(let.value, Op::Reduce) ||
      !std::ranges::all_of(std::span(sweep.loops).subspan(1),
                           [](const Range& loop) { return is_steady(loop.lo) && is_steady(loop.hi); }))
    return {};
  ExprSet reads;
  for (const Read& read : reads_in(sweep.value)) {
    if (read.load->name == let.buffer) reads.insert(read.load);
  }
  if (reads.size() != 1) return {};
  const Expr& read = *reads.begin();
  const Expr value = substitute(sweep.value, read, substitute(let.value, let.bindings(indices_of(read))));
  const auto is_neighbour = [&](const Read& each) {
    return each.load->name == sweep.buffer && each.load != sweep.target();
  };
  return std::ranges::any_of(reads_in(value), is_neighbour) ? value : Expr();
}

}  // namespace

void reuse_arrays_of_steps(Form& form) {
  Statements& all = form.statements();
  for (size_t position = 1; position < all.size(); ++position) {
    Statement& let = all[position - 1];
    Statement& sweep = all[position];
    const Expr value = joined_value(form, let, sweep);
    if (!value) continue;
    const Buffer& array = form.buffer(sweep.buffer);
    Buffer next{.name = form.unique(let.buffer),
                .scalar = array.scalar,
                .kind = BufferKind::Var,
                .extents = array.extents,
                .where = let.where};
    for (const Expr& index : sweep.indices) next.dimensions.push_back(plain_name(index->name));
    sweep.combine.reset();
    sweep.reorderable = false;
    Statement fill = sweep;
    fill.stage = let.stage;
    fill.where = let.where;
    fill.buffer = next.name;
    fill.value = value;
    fill.is_relaxed = let.is_relaxed && sweep.is_relaxed;
    sweep.value = fill.target();
    ExprMap<Expr> names;
    for (const Expr& var : sweep.indices) names[var] = form.new_loop(var);
    form.algorithm.buffers[next.name] = next;
    form.substitute(fill, names);
    let = std::move(fill);
  }
  form.tidy();
}

}  // namespace plait::normal
