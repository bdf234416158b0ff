// A scatter has no lanes, so all that can be worked out beforehand is, and it makes no branch on data: an update that
// its test turns down adds nothing, to some element.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// Updates in a row that add nothing go to different elements, and so do not wait for each other.
constexpr int64_t kIdleElements = 8;

// `update` where `test` holds, and otherwise one that changes no bit.
Expr masked(const Expr& update, const Expr& target, const Expr& test) {
  const Expr zero = constant(target.scalar(), 0);
  const auto or_else = [&](const Expr& term, const Expr& idle) { return select(test, term, idle); };
  if (update.is(Op::Fma) && update[2] == target)
    return rebuild(update,
                   {or_else(update[0], neutral_of(Op::Add, target.scalar())), or_else(update[1], zero), target});
  if (update.is(Op::Sub) && update[0] == target) return target - or_else(update[1], zero);
  const bool combines = update.is(Op::Add) || update.is(Op::Min) || update.is(Op::Max);
  return combines && update[0] == target
             ? rebuild(update, {target, or_else(update[1], neutral_of(update->op, target.scalar()))})
             : Expr();
}

void drop_test(const Form& form, Statement& scatter) {
  const Expr test = data_part(scatter.condition);
  const Expr target = scatter.target();
  const Expr& counter = scatter.loops.back().var;
  const Expr idle = variable("#idle", target.scalar());
  const Expr update = masked(substitute(scatter.value, target, idle), idle, test);
  if (!mentions(test, counter) || !update || reads(update, scatter.buffer) || form.is_risky(update) ||
      contains(update, Op::Opaque) || contains(update, Op::Reduce) || !is_true(affine_part(test)))
    return;
  const Buffer& array = form.buffer(scatter.buffer);
  const Exprs extents = extents_at(array, scatter.indices);
  Exprs cell = scatter.indices;
  Exprs has_elements;
  for (size_t d = 0; d < extents.size(); ++d) {
    Expr& index = cell[array.leading.size() + d];
    if (is_affine(index)) continue;
    const Expr raw = index.is(Op::Checked) ? index[0] : index;
    if (form.is_risky(raw) || reads(raw, scatter.buffer)) return;
    const Expr spare = min(counter % kIdleElements, extents[d] - 1);
    const Expr chosen = select(test, cast(Scalar::I64, raw), cast(Scalar::I64, spare));
    index = index.is(Op::Checked)
                ? seal({.op = Op::Checked, .name = index->name, .args = {opaque(chosen, {}, {}), 0, extents[d] - 1}})
                : opaque(chosen, 0, extents[d] - 1);
    has_elements.push_back(form.unless_implied(exact_part(form.domain(scatter)), lt(0, extents[d])));
  }
  scatter.indices = cell;
  scatter.condition = both(exact_part(scatter.condition), either(all_of(has_elements), test));
  scatter.value = substitute(update, idle, scatter.target());
}

}  // namespace

bool is_random_scatter(const Form& form, const Statement& statement) {
  return !form.is_let(statement) && !statement.loops.empty() && statement.outer == statement.loops.size() &&
         !statement.indices.empty() && contains(statement.indices.back(), Op::Load) &&
         std::ranges::any_of(reads_in(statement.indices.back()), [&](const Read& read) {
           return mentions_any(read.load,
                               variables_of(std::span(statement.loops).last(std::min<size_t>(statement.outer, 2))));
         });
}

void prepare_scatters(Form& form) {
  if (std::ranges::none_of(form.statements(), std::bind_front(is_random_scatter, std::cref(form)))) return;
  // The scalars that only lead up to scatters leave their loop, to be computed in lanes.
  const Statements& all = form.statements();
  for (size_t first = 0, last = 0; first < all.size(); first = last) {
    const size_t depth = all[first].outer;
    for (last = first + 1; last < all.size() && depth > 0 && loops_in_common(all[first], all[last]) >= depth;) ++last;
    const auto body = std::span(all).first(last).subspan(first);
    const auto is_scalar = [&](const Statement& each) {
      const Buffer& buffer = form.buffer(each.buffer);
      return buffer.leading.size() == depth && buffer.dimensions.empty() && each.loops.size() == depth;
    };
    if (!is_random_scatter(form, body.back()) || !std::ranges::all_of(body.first(body.size() - 1), is_scalar)) continue;
    for (const Statement& scalar : body)
      form.pinned.erase(form.temporaries.contains(scalar.buffer) ? form.temporaries.at(scalar.buffer) : scalar.buffer);
  }
  if (distribute_loops(form)) own_loops(form);
  for (size_t position = 0; position < all.size(); ++position) {
    Statement& statement = form.statements()[position];
    // What is computed under the same test would have to be computed without it.
    const auto is_guarded_let = [&](const Statement& other) {
      return !form.buffer(other.buffer).leading.empty() && !is_true(data_part(other.condition)) &&
             other.buffer != statement.buffer && reads(statement, other.buffer);
    };
    if (is_random_scatter(form, statement) &&
        (form.shared_depth(position) < statement.outer || std::ranges::none_of(all, is_guarded_let)))
      drop_test(form, statement);
  }
  form.tidy();
  lift_scatter_operands(form);
}

}  // namespace plait::normal
