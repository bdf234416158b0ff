// In `sum(h[k] * f(a[n + k]))`, neighbouring elements work out f of the same point. It becomes a let over those points.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

constexpr double kFewestSharers = 3;

// Whether it takes more than one instruction besides its loads.
bool is_worth_sharing(const Expr& whole) {
  int operations = 0;
  visit(whole, [&](const Expr& e) {
    if (e.is(Op::Load) || !contains(e, Op::Load)) return false;
    operations += e.is(Op::Cast) || (e.is(Op::Select) && is_exact(e[0])) ? 0 : 1;
    return true;
  });
  return operations > 1 || has_slow_part(whole);
}

// A part of a reduction's step, in which pairs of an element's loop and a step's become one dimension.
class SlidingTerm {
 public:
  SlidingTerm(Form& form, const Statement& host, Expr term, const Surroundings& around)
      : form_(form),
        host_(host),
        term_(std::move(term)),
        runs_(exact_part(all_of({form.domain(host), inside(around.loops), around.condition}))),
        counters_(variables_of(std::span(host.loops).subspan(host.outer))) {
    const Exprs elements = counters_;
    for (const Range& step : around.loops) {
      counters_.push_back(step.var);
      std::ignore = std::ranges::any_of(elements, [&](const Expr& element) { return slide(element, step); });
    }
  }

  // The let, and the read of it that stands for the term.
  std::optional<std::pair<Statement, Expr>> lifted() {
    if (sharers_ < kFewestSharers) return std::nullopt;
    Exprs dimensions;
    Exprs others;
    for (const Expr& var : counters_) (mentions(term_, var) ? dimensions : others).push_back(var);
    const Exprs like = indices_of(reads_in(term_)[0].load);
    std::ranges::stable_sort(dimensions, {}, [&](const Expr& var) {
      return std::ranges::find_if(like, [&](const Expr& index) { return mentions(index, var); });
    });
    const Expr defined = form_.projected(runs_, others);
    if (!defined) return std::nullopt;
    Statement let =
        form_.new_let(form_.unique(plain_name(host_.stage) + "_term"), host_, host_.outer, dimensions, term_, defined);
    Exprs cell = variables_of(std::span(host_.loops).first(host_.outer));
    std::ranges::copy(substitute(dimensions, points_), std::back_inserter(cell));
    const Expr read = load(let.buffer, term_.scalar(), cell);
    return std::pair(std::move(let), read);
  }

 private:
  bool slide(const Expr& element, const Range& step) {
    for (const Read& read : is_steady(step.lo) && is_steady(step.hi) ? reads_in(term_) : std::vector<Read>()) {
      for (const Expr& index : indices_of(read.load)) {
        const int64_t sign = factor_of(index, step.var).value_or(0);
        const int64_t stride = factor_of(index, element).value_or(0);
        const int64_t length = constant_difference(step.hi, step.lo).value_or(kUnbounded);
        if (std::abs(sign) != 1 || stride == 0 || std::abs(stride) >= length) continue;
        const Expr point = form_.new_loop(element);
        const Expr old = (point - element * stride) * sign;
        const Expr moved = substitute(term_, step.var, old);
        if (mentions(moved, element)) return false;
        term_ = moved;
        runs_ = substitute(runs_, step.var, old);
        counters_.back() = point;
        points_[point] = element * stride + step.var * sign;
        sharers_ *= static_cast<double>(length) / static_cast<double>(std::abs(stride));
        return true;
      }
    }
    return false;
  }

  Form& form_;
  const Statement& host_;
  Expr term_;
  Expr runs_;
  Exprs counters_;
  ExprMap<Expr> points_;
  double sharers_ = 1;
};

Statements lift_terms_of(Form& form, Statement& host) {
  Reduction window(host.value);
  if (form.is_risky(host) || !is_exact(both(host.condition, both(inside(host.loops), inside(window.loops))))) return {};
  Statements lets;
  const PlacedRule rule = [&](const Expr& e, const Surroundings& around) -> Expr {
    if (!contains(e, Op::Load) || e.is(Op::Load) || e.is(Op::Reduce) || e.scalar() == Scalar::Index) return e;
    if (mentions(e, window.total) || contains(e, Op::Reduce) || contains(e, Op::Opaque) || reads(e, host.buffer) ||
        e.scalar() == Scalar::Bool || around.is_under_data || !is_worth_sharing(e))
      return {};
    auto made = SlidingTerm(form, host, e, around).lifted();
    if (made) lets.push_back(std::move(made->first));
    return made ? made->second : Expr();
  };
  window.step = rewrite_in_place(window.step, {window.loops, boolean(true)}, rule);
  if (!lets.empty()) host.value = window.expr();
  return lets;
}

}  // namespace

void lift_sliding_terms(Form& form) {
  Statements& all = form.statements();
  for (size_t position = all.size(); position-- > 0;) {
    const Statements lets = all[position].value.is(Op::Reduce) ? lift_terms_of(form, all[position]) : Statements();
    all.insert(all.begin() + static_cast<ptrdiff_t>(position), lets.begin(), lets.end());
  }
  form.tidy();
}

}  // namespace plait::normal
