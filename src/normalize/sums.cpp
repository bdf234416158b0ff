#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// With more, the chain through the total would be longer than is worth a saved addition.
constexpr int kMostChainedProducts = 4;

bool is_free_sum(const Expr& e) {
  return e.is(Op::Reduce) && Reduction(e).combine() == Op::Add && Reduction(e).is_reorderable();
}

// How many products `term` adds up; more than the most if it adds anything else.
int products_in(const Expr& term) {
  if (term.is(Op::Mul)) return 1;
  if (term.is(Op::Neg)) return products_in(term[0]);
  if (term.is(Op::Fma)) return 1 + products_in(term[2]);
  return (term.is(Op::Add) || term.is(Op::Sub)) && term->height < 16 ? products_in(term[0]) + products_in(term[1])
                                                                     : kMostChainedProducts + 1;
}

Expr with_products_added(const Expr& total, const Expr& term, bool is_negated) {
  if (term.is(Op::Neg)) return with_products_added(total, term[0], !is_negated);
  if (term.is(Op::Add) || term.is(Op::Sub))
    return with_products_added(with_products_added(total, term[0], is_negated), term[1],
                               is_negated != term.is(Op::Sub));
  const Expr so_far = term.is(Op::Fma) ? with_products_added(total, term[2], is_negated) : total;
  return apply(Op::Fma, {is_negated ? -term[0] : term[0], term[1], so_far});
}

// A product and an addition that came from two statements, as they would be if written in one.
Expr fused(const Expr& e) {
  if (!e.is(Op::Add) || !is_float(e.scalar()) || (!e[0].is(Op::Mul) && !e[1].is(Op::Mul))) return e;
  return with_products_added(e[e[1].is(Op::Mul) ? 0 : 1], e[e[1].is(Op::Mul) ? 1 : 0], false);
}

class Regrouper {
 public:
  explicit Regrouper(Form& form) : form_(form) {}

  Expr operator()(const Expr& e, const Surroundings& around) {
    if (!contains(e, Op::Reduce)) return e;
    if (!is_free_sum(e)) return {};
    Reduction sum(rewrite_operands(e, around, std::ref(*this)));
    if (!sum.step.is(Op::Add) || (sum.step[0] != sum.total && sum.step[1] != sum.total)) return sum.expr();
    const Expr written = sum.step[sum.step[0] == sum.total ? 1 : 0];
    const Expr term =
        written.is(Op::Cast) ? cast(written.scalar(), defined(written[0], sum, around)) : defined(written, sum, around);
    if (is_free_sum(term) && term[4] == identity_of(Op::Add, term.scalar())) {
      const Reduction inner(term);
      sum.loops.insert(sum.loops.end(), inner.loops.begin(), inner.loops.end());
      sum.step = substitute(inner.step, inner.total, sum.total);
    } else if (is_float(term.scalar()) && products_in(term) <= kMostChainedProducts) {
      sum.step = with_products_added(sum.total, term, false);
    } else if (!is_float(term.scalar()) && !contains(term, Op::Reduce)) {
      sum.step = sum.total + term;
    }
    return sum.expr();
  }

 private:
  // The value of a let that is only this term, one point for each step. Anything else as it is.
  Expr defined(const Expr& term, const Reduction& sum, const Surroundings& around) {
    if (!term.is(Op::Load) || form_.buffer(term->name).kind != BufferKind::Let) return term;
    const std::vector<size_t> users = form_.users(term->name);
    const Statement& let = form_.statements()[users[0]];
    const auto is_index = [&](const Range& loop) { return std::ranges::count(term->args, loop.var) > 0; };
    const auto is_it = [&](const Read& read) { return read.load->name == term->name; };
    if (users.size() > 2 || form_.is_risky(let) || form_.reads_mutable(let.value) ||
        (is_float(term.scalar()) && !let.is_relaxed) || !std::ranges::all_of(sum.loops, is_index) ||
        !std::ranges::all_of(around.loops, is_index) ||
        std::ranges::count_if(reads_in(form_.statements()[users.back()]), is_it) > 1)
      return term;
    return substitute(let.value, let.bindings(indices_of(term)));
  }

  Form& form_;
};

}  // namespace

void regroup_sums(Form& form) {
  for (Statement& statement : form.statements()) {
    if (statement.is_relaxed) statement.value = rewrite(statement.value, fused);
    statement.value = rewrite_in_place(statement.value, {statement.loops, boolean(true)}, Regrouper(form));
  }
  form.tidy();
}

}  // namespace plait::normal
