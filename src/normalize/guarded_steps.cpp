// `if not done { total += a[r, c] }` becomes a select. Without a branch between the steps, the state of several rows
// stays in registers, and their elements are loaded together.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// Beyond this, it pays to skip the steps once all lanes are done.
constexpr size_t kMostStatementsInAStep = 8;

// Whether it updates one element in all steps of its innermost loop, and that has a value before they start.
bool updates_state(const Form& form, const Statement& statement) {
  return !mentions(statement.target(), statement.loops.back().var) &&
         std::ranges::all_of(statement.indices, is_exact) && form.is_filled_before(statement);
}

}  // namespace

void select_guarded_steps(Form& form) {
  const Statements& all = form.statements();
  for (size_t position = 0; position < all.size(); ++position) {
    const size_t depth = all[position].loops.size();
    if (depth < 2 || form.is_let(all[position]) || is_exact(all[position].condition)) continue;
    const std::span<Statement> body = form.body_of_loop(position, depth - 1);
    const auto is_simple = [&](const Statement& each) {
      const bool is_guarded = !is_exact(each.condition);
      // A let that keeps its test has a value only for readers that keep theirs.
      if (is_guarded && form.is_let(each)) return false;
      return each.loops.size() == depth && !form.is_risky(each) && !contains(each.value, Op::Reduce) &&
             (!is_guarded || (updates_state(form, each) && !has_slow_part(each.value) &&
                              !contains(each.value, Op::Opaque) && is_true(affine_part(data_part(each.condition)))));
    };
    const auto streams = [&](const Statement& each) {
      return std::ranges::any_of(reads_in(each.value), [&](const Read& read) {
        return form.buffer(read.load->name).leading.size() < depth && mentions(read.load, each.loops.back().var);
      });
    };
    if (body.size() > kMostStatementsInAStep || !std::ranges::all_of(body, is_simple) ||
        std::ranges::none_of(body, streams))
      continue;
    for (Statement& step : body) {
      if (form.is_let(step)) continue;
      step.value = select(data_part(step.condition), step.value, step.target());
      step.condition = exact_part(step.condition);
    }
  }
}

}  // namespace plait::normal
