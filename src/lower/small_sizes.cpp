#include "lower/small_sizes.h"

#include <algorithm>
#include <span>

namespace plait {
namespace {

constexpr int64_t kTypicalWindow = 7;

// Whether `index` is that of a flat array, with rows of this length.
bool has_rows_of(const Expr& index, const Expr& length) {
  bool found = false;
  visit(index, [&](const Expr& e) { return !(found = found || (e.is(Op::Mul) && mentions(e, length))); });
  return found;
}

// Whether a read adds `step` to an index of the statement's own cell.
bool slides(const Statement& statement, const Expr& step, const Expr& length) {
  const Exprs cell = variables_of(std::span(statement.loops).first(statement.pure));
  const auto has_both = [&](const Expr& index) {
    const Expr& sum = index.is(Op::Checked) ? index[0] : index;
    return !contains(sum, Op::Load) && mentions(sum, step) && mentions_any(sum, cell) && !has_rows_of(sum, length);
  };
  return std::ranges::any_of(reads_in(statement.value),
                             [&](const Read& read) { return std::ranges::any_of(indices_of(read.load), has_both); });
}

void note_windows(const Statement& statement, ExprMap<int64_t>& sizes) {
  for (const Range& step : std::span(statement.loops).subspan(statement.pure)) {
    const Expr length = step.hi ? step.hi - step.lo : Expr();
    const auto is_as_long = [&](const Range& other) { return other.hi && mentions(other.hi, length); };
    if (length && length.is(Op::Var) && slides(statement, step.var, length) &&
        std::ranges::none_of(std::span(statement.loops).first(statement.pure), is_as_long))
      sizes.try_emplace(length, kTypicalWindow);
  }
}

}  // namespace

ExprMap<int64_t> small_sizes(const Nest& nest) {
  ExprMap<int64_t> sizes;
  const auto note = [&](const Expr& e) {
    for (size_t i = 0; e.is(Op::Sum) && i < e->args.size(); ++i) {
      if (e[i].is(Op::Var) && e->numbers[i] < 0) sizes.try_emplace(e[i], kTypicalWindow);
    }
    if (e.is(Op::Div) && e[1].is(Op::Var)) sizes[e[1]] = kTypicalStride;
    return true;
  };
  for (const auto& [name, buffer] : nest.buffers) {
    for (const Expr& extent : buffer.is_argument() ? buffer.extents : Exprs()) visit(extent, note);
  }
  walk(nest.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>(); store != nullptr && store->origin)
      note_windows(store->origin->statement, sizes);
  });
  return sizes;
}

}  // namespace plait
