// Neighbouring windows of a moving sum or maximum have most of their terms in common. If the order of those is free,
// short windows are reduced once, and longer ones are put together from them: 25 terms take 5 + 5 steps.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// With fewer steps, the saving would not pay for storing the short windows.
constexpr int64_t kShortestFactoredWindow = 13;
constexpr int64_t kMostPiecesOfALevel = 8;

// How many of `count` pieces the next level takes together.
int64_t best_factor(int64_t count) {
  const auto steps = [&](int64_t factor) { return factor + (count / factor) + (count % factor); };
  int64_t best = 3;
  for (int64_t factor = best; factor <= kMostPiecesOfALevel; ++factor)
    best = steps(factor) < steps(best) ? factor : best;
  return best;
}

class LongWindow {
 public:
  LongWindow(Form& form, Statement& host)
      : form_(form), host_(host), window_(host.value), own_(variables_of(std::span(host.loops).subspan(host.outer))) {}

  // The lets for the levels, which the host is changed to read.
  Statements run() {
    const Range steps = window_.loops[0];
    const int64_t length = constant_difference(steps.hi, steps.lo).value_or(0);
    if (window_.loops.size() > 1 || length < kShortestFactoredWindow || !is_steady(steps.lo) ||
        !window_.is_reorderable() || contains(window_.step, Op::Reduce) || form_.is_risky(host_) ||
        !is_exact(form_.domain(host_)) || reads(window_.step, host_.buffer) || !find_slide(steps.var))
      return {};
    for (int64_t span = 1; length / span >= kShortestFactoredWindow; span = spans_.back()) {
      const int64_t factor = best_factor(length / span);
      if (!add_level(span, factor, {steps.var, steps.lo, steps.hi - (span * factor) + 1})) return {};
    }
    // What the largest pieces leave over goes into the start.
    const int64_t span = spans_.back();
    int64_t done = length / span * span;
    for (size_t level = levels_.size(); level-- > 0;) {
      for (; done + spans_[level] <= length; done += spans_[level])
        window_.start = step(level, window_.start, steps.lo + done);
    }
    host_.value = Reduction({{steps.var, 0, length / span}}, window_.total, window_.start,
                            step(levels_.size(), window_.total, steps.lo + steps.var * span), window_.is_relaxed)
                      .expr();
    return std::move(levels_);
  }

 private:
  // Finds the loop along which the window moves by one step for each element.
  bool find_slide(const Expr& counter) {
    for (const Expr& var : own_) {
      for (const int64_t sign : {1, -1}) {
        first_step_ = substitute(window_.step, var, var - counter * sign);
        along_ = var;
        sign_ = sign;
        if (mentions(window_.step, var) && !mentions(first_step_, counter)) return true;
      }
    }
    return false;
  }

  // Takes into `total` the piece of a level that starts at the step `at`. Those of level 0 are single terms.
  [[nodiscard]] Expr step(size_t level, const Expr& total, const Expr& at) const {
    const Expr place = along_ + at * sign_;
    if (level == 0) return substitute(first_step_, {{along_, place}, {window_.total, total}});
    Exprs cell = variables_of(std::span(host_.loops).first(host_.outer));
    for (const Expr& var : own_) {
      if (mentions(first_step_, var)) cell.push_back(var == along_ ? place : var);
    }
    return apply(window_.combine().value_or(Op::Add), {total, load(levels_[level - 1].buffer, total.scalar(), cell)});
  }

  // `starts` are the steps at which one of its pieces lies inside the window.
  bool add_level(int64_t span, int64_t factor, const Range& starts) {
    Exprs dimensions = own_;
    Exprs others = {starts.var};
    std::erase_if(dimensions,
                  [&](const Expr& var) { return !mentions(first_step_, var) && (others.push_back(var), true); });
    const Expr defined = form_.projected(
        both(substitute(form_.domain(host_), along_, along_ - starts.var * sign_), inside({&starts, 1})), others);
    if (!defined) return false;
    const Range pieces{form_.new_loop(starts.var), 0, factor};
    const Reduction level({pieces}, window_.total,
                          identity_of(window_.combine().value_or(Op::Add), window_.total.scalar()),
                          step(levels_.size(), window_.total, pieces.var * span), window_.is_relaxed);
    levels_.push_back(form_.new_let(form_.unique(plain_name(host_.stage) + "_short"), host_, host_.outer, dimensions,
                                    level.expr(), defined));
    spans_.push_back(span * factor);
    return true;
  }

  Form& form_;
  Statement& host_;
  Reduction window_;
  Exprs own_;
  Expr along_;
  int64_t sign_ = 1;
  Expr first_step_;  // that of the counter 0
  Statements levels_;
  std::vector<int64_t> spans_ = {1};  // the terms in a piece of each level
};

}  // namespace

void factor_windows(Form& form) {
  Statements& all = form.statements();
  for (size_t position = all.size(); position-- > 0;) {
    const Statements lets = all[position].value.is(Op::Reduce) ? LongWindow(form, all[position]).run() : Statements();
    all.insert(all.begin() + static_cast<ptrdiff_t>(position), lets.begin(), lets.end());
  }
  form.tidy();
}

}  // namespace plait::normal
