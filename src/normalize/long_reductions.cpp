// Long reductions with few results, which threads can share only in pieces that keep their meaning.
#include <algorithm>

#include "ir/index.h"
#include "ir/tree_sums.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

constexpr int64_t kFewestSteps = 8 * kTreeBlock;
constexpr int64_t kMostResults = 256;
// Steps that are not known may be few.
constexpr int64_t kMostResultsOfAnySteps = 7;
// One thread reads this many terms in about the time that others would take to start.
constexpr int64_t kStepsOfFirstLook = 1 << 16;

bool is_long_and_alone(const Form& form, const Statement& host, const Reduction& reduction) {
  const Range& steps = reduction.loops[0];
  if (steps.lo != 0 || steps.reversed || !is_steady(steps.hi) || form.is_risky(host) || !is_exact(host.condition) ||
      steps.hi.integer().value_or(kUnbounded) < (reduction.loops.size() == 1 ? kFewestSteps : 2))
    return false;
  // A loop around it may repeat it, but must not give it other rows.
  const auto is_row = [&](const Read& read) {
    const auto own = std::span(read.load->args).subspan(form.buffer(read.load->name).leading.size());
    return mentions_any(tuple({own.begin(), own.end()}), variables_of(std::span(host.loops).first(host.outer)));
  };
  if (std::ranges::any_of(reads_in(reduction.step), is_row) || reads(host.value, host.buffer)) return false;
  const auto box = box_of(form.domain(host), variables_of(std::span(host.loops).subspan(host.outer)));
  double results = 1;
  for (const Range& loop : box ? box->loops : std::vector<Range>())
    results *= static_cast<double>(constant_difference(loop.hi, loop.lo).value_or(kUnbounded));
  return box && results <= (steps.hi.is(Op::Const) ? kMostResults : kMostResultsOfAnySteps);
}

// Each block of a tree_sum's order becomes an element of a let.
Statements split_into_blocks(Form& form, Statement& host, const Reduction& sum) {
  const Range& steps = sum.loops[0];
  const Range blocks{form.new_loop(variable("block")), 0, divide_up(steps.hi, kTreeBlock)};
  const Range terms{form.new_loop(steps.var), 0, min(steps.hi - blocks.var * kTreeBlock, kTreeBlock)};
  const Expr step = tree_step(substitute(sum.step[0], steps.var, blocks.var * kTreeBlock + terms.var), terms.var);
  Exprs dimensions = variables_of(std::span(host.loops).subspan(host.outer));
  dimensions.push_back(blocks.var);
  Statement let = form.new_let(form.unique(plain_name(host.stage) + "_block"), host, host.outer, dimensions,
                               Reduction({terms}, sum.total, sum.start, step, sum.is_relaxed).expr(),
                               both(form.domain(host), inside({&blocks, 1})));
  const Expr pairs = tree_step(sum.total + element_of(let, dimensions), blocks.var, true);
  host.value = Reduction({blocks}, sum.total, sum.start, pairs, sum.is_relaxed).expr();
  return {let};
}

// any and all look at their first terms before they start threads for the others.
Statements look_first(Form& form, Statement& host, const Reduction& search) {
  int64_t count = kStepsOfFirstLook;
  for (const Range& inner : std::span(search.loops).subspan(1))
    count /= std::max<int64_t>(constant_difference(inner.hi, inner.lo).value_or(1024), 1);
  const Range& steps = search.loops[0];
  if (count == 0 || steps.hi.integer().value_or(kUnbounded) < 4 * count) return {};
  const auto part = [&](const std::string& suffix, const Expr& first, const Expr& length, const Expr& start) {
    Reduction own = search;
    ExprMap<Expr> names;
    for (Range& loop : own.loops) {
      const Expr counter = form.new_loop(loop.var);
      names[loop.var] = names.empty() ? counter + first : counter;
      loop = {counter, substitute(loop.lo, names), substitute(loop.hi, names)};
    }
    own.loops[0].hi = length;
    own.step = substitute(own.step, names);
    own.start = start;
    return form.new_let(form.unique(plain_name(host.stage) + suffix), host, host.outer, {}, own.expr(),
                        form.domain(host));
  };
  const bool is_any = search.combine() == Op::Max;
  const Statement head = part("_first", 0, min(steps.hi, count), search.start);
  const Statement rest = part("_rest", count, steps.hi - count, boolean(!is_any));
  // Lowering leaves out the rest once the first terms have decided.
  host.value = apply(is_any ? Op::Or : Op::And, {element_of(head, {}), element_of(rest, {})});
  return {head, rest};
}

}  // namespace

void split_long_reductions(Form& form) {
  Statements& all = form.statements();
  for (size_t position = all.size(); position-- > 0;) {
    Statement& host = all[position];
    if (!host.value.is(Op::Reduce) || host.value.scalar() == Scalar::Tuple) continue;
    const Reduction reduction(host.value);
    const bool is_search = host.value.scalar() == Scalar::Bool && host.loops.size() == host.outer &&
                           (reduction.combine() == Op::Max || reduction.combine() == Op::Min);
    const bool is_tree = reduction.step.is(Op::Tree) && block_of_tree(reduction.step) > 1;
    if ((!is_search && !is_tree) || !is_long_and_alone(form, host, reduction)) continue;
    const Statements lets = is_tree ? split_into_blocks(form, host, reduction) : look_first(form, host, reduction);
    all.insert(all.begin() + static_cast<ptrdiff_t>(position), lets.begin(), lets.end());
  }
  form.tidy();
}

}  // namespace plait::normal
