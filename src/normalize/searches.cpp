// `if x > best { best = x; where = k }` cannot run in lanes as it stands. The largest value that is a number, and the
// first step that reaches it, are reductions that can.
#include <algorithm>

#include "ir/index.h"
#include "normalize/polynomial.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// A shorter search runs as it is, in lanes across its results.
constexpr int64_t kShortestReorderedSearch = 24;

// That `offer` beats `best`.
struct Comparison {
  Expr offer;
  Op op = Op::Max;
  bool takes_ties = false;

  [[nodiscard]] Expr wins(const Expr& value, const Expr& best) const {
    return apply(takes_ties ? Op::Le : Op::Lt, op == Op::Max ? Exprs{best, value} : Exprs{value, best});
  }
  // The best of the offers; a NaN never wins.
  [[nodiscard]] Expr peak(Form& form, const std::vector<Range>& loops) const {
    const Expr worst = identity_of(op, offer.scalar());
    const Expr total = variable(form.unique("total"), offer.scalar());
    const Expr number = is_float(offer.scalar()) ? select(eq(offer, offer), offer, worst) : offer;
    return Reduction(loops, total, worst, apply(op, {total, number}), false).expr();
  }
  // The step of `loop` at which the search settles on `peak`, and what stands for none.
  [[nodiscard]] std::pair<Expr, Expr> position(Form& form, const Range& loop, const Expr& peak) const {
    const Op order = loop.reversed == takes_ties ? Op::Min : Op::Max;
    const Expr nowhere = identity_of(order, Scalar::I64);
    const Expr total = variable(form.unique("total"), Scalar::I64);
    const Expr place = select(eq(offer, peak), cast(Scalar::I64, loop.var), nowhere);
    return {Reduction({loop}, total, nowhere, apply(order, {total, place}), false).expr(), nowhere};
  }
};

std::optional<Comparison> as_comparison(const Expr& test, const Expr& best) {
  if ((!test.is(Op::Lt) && !test.is(Op::Le)) || (test[0] == best) == (test[1] == best) || best.scalar() == Scalar::Bool)
    return std::nullopt;
  return Comparison{test[test[0] == best ? 1 : 0], test[0] == best ? Op::Max : Op::Min, test.is(Op::Le)};
}

bool runs_along_rows(const Expr& offer, const Range& step) {
  std::vector<Read> moving = reads_in(offer);
  std::erase_if(moving, [&](const Read& read) { return !mentions(read.load, step.var); });
  return constant_difference(step.hi, step.lo).value_or(kUnbounded) >= kShortestReorderedSearch && !moving.empty() &&
         std::ranges::all_of(moving,
                             [&](const Read& read) { return mentions(indices_of(read.load).back(), step.var); });
}

// Whether a test on `counter` may be what keeps a read inside its array. A position that was found is data.
bool has_guarded_reads(const Expr& e, const Expr& counter) {
  return std::ranges::any_of(reads_in(e), [&](const Read& read) { return mentions(read.condition, counter); });
}

// A search that keeps only the value. Only zeros of two signs make its order matter, so it runs again only for those.
Expr reordered(Form& form, const Expr& fold) {
  Reduction search(fold);
  const Expr step = search.step;
  const auto comparison =
      step.is(Op::Select) && step[2] == search.total ? as_comparison(step[0], search.total) : std::nullopt;
  if (!comparison || comparison->offer != step[1] || mentions(step[1], search.total)) return fold;
  if (!is_float(fold.scalar())) {
    search.step = apply(comparison->op, {search.total, comparison->offer});
    return search.expr();
  }
  Range& first = search.loops[0];
  // The proof cannot follow a bound that both data and a counter choose.
  if (!is_steady(first.lo) || !is_steady(first.hi)) return fold;
  if (!runs_along_rows(comparison->offer, search.loops.back()) || !is_exact(inside(search.loops)) ||
      form.is_risky(fold) || contains(comparison->offer, Op::Reduce))
    return fold;
  const Expr peak = comparison->peak(form, search.loops);
  const Expr is_tied = eq(peak, constant(fold.scalar(), 0));
  const Expr start = search.start;
  first.hi = opaque(select(is_tied, cast(Scalar::I64, first.hi), cast(Scalar::I64, first.lo)), min(first.lo, first.hi),
                    max(first.lo, first.hi));
  return select(is_tied, search.expr(), select(Comparison{{}, comparison->op}.wins(peak, start), peak, start));
}

// The same search where only the position is kept, as in `if a[i] > a[best] { best = i }`.
Expr by_position(Form& form, const Expr& fold) {
  const Reduction search(fold);
  const Range& loop = search.loops[0];
  const Expr& step = search.step;
  const Expr wide = cast(Scalar::I64, loop.var);
  if (search.loops.size() > 1 || !is_integer(fold.scalar()) || !step.is(Op::Select) || step[2] != search.total ||
      step[1] != cast(fold.scalar(), loop.var) || (!step[0].is(Op::Lt) && !step[0].is(Op::Le)) ||
      !is_exact(inside({&loop, 1})) ||
      (fold.scalar() != Scalar::I64 &&
       (fold.scalar() != Scalar::I32 || !form.implies(boolean(true), both(le(0, loop.lo), le(loop.hi, INT32_MAX))))))
    return fold;
  const Expr best = step[0][mentions(step[0][0], search.total) ? 0 : 1];
  const auto comparison = as_comparison(step[0], best);
  if (!comparison || mentions(comparison->offer, search.total) || mentions(best, loop.var) ||
      form.is_risky(search.start) || contains(step, Op::Reduce))
    return fold;
  const auto with_plain_indices = [](const Expr& whole) {
    return rewrite(whole, [](const Expr& e) {
      if (!e.is(Op::Load)) return e;
      Exprs cell = indices_of(e);
      for (Expr& index : cell) index = Polynomial(index).index();
      return load(e->name, e.scalar(), cell);
    });
  };
  const Expr at_counter = rewrite(substitute(best, cast(Scalar::I64, search.total), wide), [&](const Expr& e) {
    return e.is(Op::Opaque) && e[0] == search.total ? loop.var : e;
  });
  if (with_plain_indices(at_counter) != with_plain_indices(comparison->offer)) return fold;
  // The peak stands inside the search for its position, and so needs a counter of its own.
  const Range apart{form.new_loop(loop.var), loop.lo, loop.hi};
  const Expr peak = Comparison{substitute(comparison->offer, loop.var, apart.var), comparison->op}.peak(form, {apart});
  const auto [at, nowhere] = comparison->position(form, loop, peak);
  // The first step checks the position that the search starts from, whether or not another is found.
  const Expr beats_start = comparison->wins(peak, substitute(best, search.total, search.start));
  return select(both(lt(loop.lo, loop.hi), both(beats_start, negate(eq(at, nowhere)))), cast(fold.scalar(), at),
                search.start);
}

// The position of an extreme in a long row. One pass finds each block's extreme, and only one block is read again.
Expr by_blocks(Form& form, const Expr& fold) {
  constexpr int64_t kBlock = 512;
  Reduction position(fold);
  const Range whole = position.loops[0];
  const Expr nowhere = identity_of(Op::Min, Scalar::I64);
  const Expr place = position.step.is(Op::Min) && position.step[0] == position.total ? position.step[1] : Expr();
  if (!place || !place.is(Op::Select) || place[1] != cast(Scalar::I64, whole.var) || place[2] != nowhere ||
      position.loops.size() > 1 || !is_steady(whole.lo) || !is_steady(whole.hi) ||
      constant_difference(whole.hi, whole.lo).value_or(kUnbounded) < 4 * kBlock || form.is_risky(fold) ||
      form.reads_mutable(fold))
    return fold;
  const std::vector<Read> compared = reads_in(place[0]);
  const auto is_extreme = [&](const Read& read) {
    return form.buffer(read.load->name).kind == BufferKind::Let && !mentions(read.load, whole.var) &&
           form.statements()[form.users(read.load->name)[0]].value.is(Op::Reduce);
  };
  const auto found_best = std::ranges::find_if(compared, is_extreme);
  if (found_best == compared.end()) return fold;
  const Expr best = found_best->load;
  const Statement& let = form.statements()[form.users(best->name)[0]];
  const Reduction extreme(substitute(let.value, let.bindings(indices_of(best))));
  const Range& same = extreme.loops[0];
  const Op op = extreme.step->op;
  if ((op != Op::Min && op != Op::Max) || extreme.step[0] != extreme.total || extreme.loops.size() > 1 ||
      same.lo != whole.lo || same.hi != whole.hi || extreme.start != identity_of(op, best.scalar()))
    return fold;
  const Expr term = substitute(extreme.step[1], same.var, whole.var);
  const auto is_best = [&](const Expr& value, const Expr& peak) {
    return substitute(place[0], {{term, value}, {best, peak}});
  };
  if (std::ranges::count(Exprs{same_value(term, best), eq(term, best), eq(best, term)}, place[0]) == 0 ||
      contains(term, Op::Reduce) || has_guarded_reads(term, whole.var) || !runs_along_rows(term, whole))
    return fold;

  const auto reduced = [&](Op combine, const Range& loop, const Expr& start, const Expr& value) {
    const Expr total = variable(form.unique("total"), start.scalar());
    return Reduction({loop}, total, start, apply(combine, {total, value}), false).expr();
  };
  const auto within_block = [&](const Expr& block) {
    return Range{form.new_loop(whole.var), 0, min(whole.hi - whole.lo - block * kBlock, kBlock)};
  };
  const auto over_blocks = [&](Op combine, const Expr& start,
                               const std::function<Expr(const Expr&, const Expr&)>& value) {
    const Range blocks{variable(form.unique("block")), 0, divide_up(whole.hi - whole.lo, kBlock)};
    const Range part = within_block(blocks.var);
    const Expr own =
        reduced(op, part, extreme.start, substitute(term, whole.var, whole.lo + blocks.var * kBlock + part.var));
    return reduced(combine, blocks, start, value(blocks.var, own));
  };
  const Expr peak = over_blocks(op, extreme.start, [](const Expr&, const Expr& own) { return own; });
  // The last block is moved back to be whole. What it then overlaps holds no extreme.
  const Expr last = max(whole.hi - whole.lo - kBlock, 0);
  const Expr first = opaque(over_blocks(Op::Min, cast(Scalar::I64, last),
                                        [&](const Expr& block, const Expr& own) {
                                          return select(is_best(own, peak), cast(Scalar::I64, block * kBlock), nowhere);
                                        }),
                            0, last);
  const Range part{form.new_loop(whole.var), 0, min(whole.hi - whole.lo, kBlock)};
  const Expr at = whole.lo + first + part.var;
  const Expr found = select(is_best(substitute(term, whole.var, at), peak), cast(Scalar::I64, at), nowhere);
  return reduced(Op::Min, part, position.start, found);
}

// The statements `first` to `last` are alone in their innermost loop, and may be a search with its position.
class PositionSearch {
 public:
  PositionSearch(Form& form, size_t first, size_t last)
      : form_(form), body_(form.statements().data() + first, last - first) {}

  Statements run() {
    const Statement& head = body_[0];
    if (head.loops.empty() || head.outer != head.loops.size() || !is_true(head.condition)) return {};
    step_ = head.loops.back();
    for (const Statement& statement : body_) {
      if (statement.loops.size() != head.loops.size() || form_.is_risky(statement)) return {};
      if (&statement == &head && form_.is_let(head)) {
        test_ = head.value;
      } else if (!note(statement)) {
        return {};
      }
    }
    if (!is_exact(inside({&step_, 1})) || kept_.size() < 2 ||
        (form_.is_let(head) && form_.users(head.buffer).back() > static_cast<size_t>(body_.back().order)))
      return {};
    for (const Kept& best : kept_) {
      const auto comparison = as_comparison(test_, best.statement->target());
      // With a select in each statement, the best value must change last.
      if (comparison && comparison->offer == best.value && (form_.is_let(head) || &best == &kept_.back()))
        return restated(*comparison, best);
    }
    return {};
  }

 private:
  struct Kept {
    const Statement* statement;
    Expr value;
  };

  bool note(const Statement& statement) {
    const Statement& head = body_[0];
    const Expr& value = statement.value;
    const bool is_select = is_true(statement.condition) && value.is(Op::Select) && value[2] == statement.target();
    const Expr test = is_select ? value[0] : statement.condition;
    if (!test_ && is_select) test_ = test;
    const Expr kept = is_select ? value[1] : value;
    const auto is_touched = [&](const Statement& other) {
      return reads(kept, other.buffer) || (&other != &statement && other.buffer == statement.buffer);
    };
    kept_.push_back({&statement, kept});
    return !form_.is_let(statement) && test == (form_.is_let(head) ? head.target() : test_) &&
           !mentions(statement.target(), step_.var) && !has_guarded_reads(kept, step_.var) &&
           std::ranges::all_of(statement.indices, is_exact) && std::ranges::none_of(body_, is_touched);
  }

  Statements restated(const Comparison& comparison, const Kept& best) {
    const Statement& head = body_[0];
    const size_t depth = head.loops.size() - 1;
    Statements result;
    const auto let = [&](const std::string& name, const Expr& value) {
      const Statement& made =
          result.emplace_back(form_.new_let(form_.unique(name), head, depth, {}, value, boolean(true)));
      form_.temporaries[made.buffer] = made.buffer;
      return made.target();
    };
    const Expr peak = let(plain_name(best.statement->buffer) + "_peak", comparison.peak(form_, {step_}));
    const auto [position, nowhere] = comparison.position(form_, step_, peak);
    const Expr at = let(plain_name(best.statement->buffer) + "_at", position);
    const Expr is_found =
        let("found",
            all_of({lt(step_.lo, step_.hi), negate(eq(at, nowhere)), comparison.wins(peak, best.statement->target())}));
    const Expr lo = cast(Scalar::I64, step_.lo);
    const Expr last = cast(Scalar::I64, step_.hi - 1);
    for (const Kept& kept : kept_) {
      Statement& write = result.emplace_back(*kept.statement);
      write.loops.pop_back();
      write.outer = write.pure = depth;
      write.condition = both(is_found, lt(step_.lo, step_.hi));
      write.value = substitute(
          kept.value, step_.var,
          contains(kept.value, Op::Load) ? opaque(min(max(at, lo), last), step_.lo, step_.hi - 1) : opaque(at, {}, {}));
    }
    return result;
  }

  Form& form_;
  std::span<const Statement> body_;
  Range step_;
  Expr test_;
  std::vector<Kept> kept_;
};

}  // namespace

bool reduce_searches(Form& form) {
  bool changed = false;
  Statements& all = form.statements();
  for (size_t first = 0; first < all.size(); ++first) {
    const size_t depth = all[first].loops.size();
    size_t last = first + 1;
    for (; last < all.size() && depth > 0 && loops_in_common(all[first], all[last]) >= depth;) ++last;
    const bool is_body = last - first > 1 && (first == 0 || loops_in_common(all[first - 1], all[first]) < depth);
    const Statements restated = is_body ? PositionSearch(form, first, last).run() : Statements();
    if (restated.empty()) continue;
    all.insert(all.erase(all.begin() + static_cast<ptrdiff_t>(first), all.begin() + static_cast<ptrdiff_t>(last)),
               restated.begin(), restated.end());
    form.tidy();
    changed = true;
  }
  return changed;
}

void narrow_positions(Form& form) {
  const PlacedRule rule = [&](const Expr& e, const Surroundings& around) -> Expr {
    if (!contains(e, Op::Reduce)) return e;
    if (!e.is(Op::Reduce)) return {};
    const Reduction search(rewrite_operands(e, around, rule));
    const Expr& step = search.step;
    const bool is_extreme = e.scalar() == Scalar::I64 && (step.is(Op::Min) || step.is(Op::Max));
    const Expr place = is_extreme && step[0] == search.total ? step[1] : Expr();
    const auto is_narrow = [](const Read& read) { return bytes_of(read.load.scalar()) <= 4; };
    if (!place || !place.is(Op::Select) || !place[1].is(Op::Cast) || place[1][0].scalar() != Scalar::Index ||
        place[2] != identity_of(step->op, Scalar::I64) || search.start != place[2] || mentions(place, search.total) ||
        !std::ranges::all_of(reads_in(place[0]), is_narrow) ||
        !form.implies(exact_part(both(inside(around.loops), inside(search.loops))), within(place[1][0], 0, INT32_MAX)))
      return search.expr();
    const Expr total = variable(form.unique("total"), Scalar::I32);
    const Expr nowhere = identity_of(step->op, Scalar::I32);
    const Expr own = select(place[0], cast(Scalar::I32, place[1][0]), nowhere);
    const Expr found = Reduction(search.loops, total, nowhere, apply(step->op, {total, own}), false).expr();
    return select(eq(found, nowhere), place[2], cast(Scalar::I64, found));
  };
  for (Statement& statement : form.statements())
    statement.value = rewrite_in_place(statement.value, {statement.loops, boolean(true)}, rule);
}

void reorder_searches(Form& form) {
  const PlacedRule rule = [&](const Expr& e, const Surroundings& around) -> Expr {
    if (!contains(e, Op::Reduce)) return e;
    if (!e.is(Op::Reduce)) return {};
    for (const auto restate : {by_blocks, by_position}) {
      if (const Expr other = restate(form, e); other != e) return other;
    }
    return reordered(form, rewrite_operands(e, around, rule));
  };
  for (Statement& statement : form.statements())
    statement.value = rewrite_in_place(statement.value, {{}, boolean(true)}, rule);
  form.tidy();
}

}  // namespace plait::normal
