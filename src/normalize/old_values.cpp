// A sweep in place that reads ahead of itself sees only old values, as a knapsack's does. With a copy of those, its
// iterations are independent.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr int64_t kShortestCopiedSweep = 32;

// When every read of its own row lies ahead of the sweep; absent if that cannot be said before the sweep starts.
Expr when_reads_are_ahead(const Form& form, const Statement& sweep) {
  const Range& loop = sweep.loops.back();
  Exprs tests;
  for (const StatementRead& read : reads_in(sweep)) {
    if (read.load->name != sweep.buffer || read.load == sweep.target()) continue;
    const Exprs cell = indices_of(read.load);
    const Expr ahead = (cell.back().is(Op::Checked) ? cell.back()[0] : cell.back()) - loop.var;
    if (!read.is_in_body || !read.folds.empty() || !std::equal(cell.begin(), cell.end() - 1, sweep.indices.begin()) ||
        mentions(ahead, loop.var) || form.reads_mutable(ahead) || form.is_risky(ahead))
      return {};
    tests.push_back(le(0, loop.reversed ? -ahead : ahead));
  }
  return tests.empty() ? Expr() : all_of(tests);
}

}  // namespace

void copy_old_values(Form& form) {
  Statements& all = form.statements();
  for (size_t position = all.size(); position-- > 0;) {
    Statement sweep = all[position];
    if (form.is_let(sweep) || sweep.outer != sweep.loops.size() || form.shared_depth(position) >= sweep.outer ||
        sweep.indices.empty() || sweep.indices.back() != sweep.loops.back().var)
      continue;
    const Range loop = sweep.loops.back();
    const Buffer& array = form.buffer(sweep.buffer);
    const Expr is_ahead = when_reads_are_ahead(form, sweep);
    const Expr row = all_equal({sweep.indices.begin(), sweep.indices.end() - 1}, Exprs(sweep.indices.size(), 0));
    if (!is_ahead || is_false(is_ahead) || !is_exact(row) || mentions(row, loop.var) || array.extents.empty() ||
        constant_difference(loop.hi, loop.lo).value_or(kUnbounded) < kShortestCopiedSweep)
      continue;
    // The row, and the data that gives the distance, must exist whenever the loop is reached.
    Exprs accesses = {sweep.target()};
    for (const Read& read : reads_in(is_ahead)) accesses.push_back(read.load);
    const auto exists = [&](const Expr& access) {
      const Buffer& source = form.buffer(access->name);
      const Exprs extents = extents_at(source, indices_of(access));
      Exprs bounds;
      for (size_t d = 0; d + (access == accesses[0] ? 1 : 0) < extents.size(); ++d)
        bounds.push_back(within(access[source.leading.size() + d], 0, extents[d]));
      return source.kind != BufferKind::Let &&
             form.implies(inside(std::span(sweep.loops).first(sweep.outer - 1)), all_of(bounds));
    };
    if (!std::ranges::all_of(accesses, exists)) continue;
    const Statement old =
        form.new_let(form.unique(plain_name(sweep.buffer) + "_old"), sweep, sweep.outer - 1, {loop.var}, sweep.target(),
                     within(loop.var, 0, extents_at(array, sweep.indices).back()));
    Statement free = sweep;
    free.condition = both(is_ahead, sweep.condition);
    free.value = rewrite(sweep.value, [&](const Expr& e) {
      if (!e.is(Op::Load) || e->name != sweep.buffer || e == sweep.target()) return e;
      Exprs cell = variables_of(std::span(old.loops).first(old.outer));
      cell.push_back(indices_of(e).back());
      return load(old.buffer, e.scalar(), cell);
    });
    form.substitute(free, {{loop.var, form.new_loop(loop.var)}});
    if (!own_loops_from(form, free, free.outer - 1)) continue;
    Statements made = {old, free};
    sweep.stage = form.unique(plain_name(sweep.stage) + "_in_order");
    sweep.condition = both(negate(is_ahead), sweep.condition);
    if (!is_true(is_ahead)) made.push_back(sweep);
    all.insert(all.erase(all.begin() + static_cast<ptrdiff_t>(position)), made.begin(), made.end());
  }
  form.tidy();
}

}  // namespace plait::normal
