// The part of the Checker that reads sum(... for k in 0..K) and its like.
#include <fmt/format.h>

#include "ir/index.h"
#include "ir/tree_sums.h"
#include "lang/checker.h"
#include "lang/limits.h"

namespace plait {
namespace {

constexpr int64_t kLongestWrittenOutSearch = 16;

using syntax::Term;

struct ReductionKind {
  Op combine;
  std::string op;
};

const ReductionKind& kind_of(const Term& term) {
  static const std::map<std::string, ReductionKind> kKinds = {
      {"sum", {Op::Add, "+"}},      {"tree_sum", {Op::Add, "+"}}, {"prod", {Op::Mul, "*"}},
      {"min", {Op::Min, "min"}},    {"max", {Op::Max, "max"}},    {"argmin", {Op::Min, "min"}},
      {"argmax", {Op::Max, "max"}}, {"all", {Op::Min, "min"}},    {"any", {Op::Max, "max"}}};
  const auto found = kKinds.find(term.text);
  if (found == kKinds.end()) {
    type_error(term.text + " is not a reduction", term.where,
               "the reductions are sum, tree_sum, prod, min, max, argmin, argmax, any and all");
  }
  return found->second;
}

void check_term_type(const Term& term, Scalar scalar) {
  const Span& where = term.operands[0].where;
  if ((term.text == "any" || term.text == "all") && scalar != Scalar::Bool)
    type_error(fmt::format("{} takes a bool, not {}", term.text, to_string(scalar)), where, "compare it, as in x != 0");
  if (kind_of(term).combine <= Op::Mul && !is_float(scalar) && bits_of(scalar) <= 16) {
    type_error(fmt::format("a {} of {} values would overflow at once", term.text, to_string(scalar)), where,
               "cast the term, as in i32(x)");
  }
}

// A term that fails the filter is one that changes nothing, which keeps the test off the chain of additions.
Addend filtered(Addend term, const Expr& filter, Op combine) {
  const Scalar scalar = term.whole.settled_type();
  const auto keep = [&](Value& value, const Expr& otherwise) {
    value = {.where = value.where, .expr = select(filter, plain(value.as(scalar)), otherwise)};
  };
  if (term.whole.literal) term.factors.clear();
  keep(term.whole, neutral_of(combine, scalar));
  for (size_t i = 0; i < term.factors.size(); ++i)
    keep(term.factors[i], i == 0 ? neutral_of(Op::Add, scalar) : constant(scalar, 0));
  return term;
}

Expr as_fold(const Reduction& reduction, bool is_relaxed) {
  const Statement start{.value = reduction.start};
  Statement update{.loops = reduction.loops, .buffer = "#total", .value = reduction.start};
  update.value = reduction.step(update.target());
  return as_expression(&start, update, is_relaxed);
}

// Where `extreme` is the total so far, whether `next` replaces it. Nothing replaces a NaN.
Expr replaces(const Expr& extreme, const Expr& next) { return negate(same_value(extreme, next)); }

}  // namespace

Addend Checker::addend(const std::string& op, const Term& term, const Scope& scope) {
  if ((op != "+" && op != "-") || term.kind != Term::Kind::Binary || term.text != "*") return {value(term, scope)};
  std::vector<Value> factors = {value(term.operands[0], scope), value(term.operands[1], scope)};
  return {binary_operation("*", factors[0], factors[1], term.where), factors};
}

Reduced Checker::reduction(const Term& term, const Scope& scope) {
  const auto& [combine, op] = kind_of(term);
  const bool wants_position = term.text.starts_with("arg");
  const bool is_tree = term.text == "tree_sum";
  if (wants_position && term.ranges.size() != 1) type_error(term.text + " takes one range", term.where);

  // Each reads its term twice, so the work doubles with every level.
  if (wants_position) limits::kPositionDepth.check(++position_depth_, term.where);
  std::vector<Range> loops;
  Scope inner = scope.child();
  const size_t outside = open_dimensions_.size();
  for (const syntax::Range& range : term.ranges) {
    loops.push_back(open_range(range, inner, is_tree ? Counting::FromZero : Counting::AsWritten));
    open_dimensions_.push_back(loops.back().var);
    limits::kLoops.check(loops_.size() + open_dimensions_.size(), term.where);
  }
  const Expr counter = std::get<Value>(inner.names.at(term.ranges[0].name)).expr;
  const Expr filter = term.operands.size() > 1 ? value(term.operands[1], inner).as_condition() : boolean(true);
  lazy_tests_.emplace_back(filter, true);
  Addend taken = addend(op, term.operands[0], inner);
  lazy_tests_.pop_back();
  open_dimensions_.resize(outside);
  position_depth_ -= wants_position ? 1 : 0;

  const Scalar written = taken.whole.settled_type();
  check_term_type(term, written);
  const Scalar scalar = is_tree && is_half(written) ? Scalar::F32 : written;
  if (scalar != written) {
    for (Value& factor : taken.factors) factor = {.expr = cast(scalar, factor.as(written))};
    taken.whole = {.expr = cast(scalar, taken.whole.as(written))};
  }
  const Expr candidate = wants_position ? plain(taken.whole.as(scalar)) : Expr();
  if (!is_true(filter) && !is_complex(scalar)) taken = filtered(std::move(taken), filter, combine);
  const auto step = [op, taken, filter, scalar, where = term.operands[0].where](const Exprs& totals) {
    Exprs next = accumulated(op, value_of_parts(totals, where), taken, where).parts(scalar);
    for (size_t i = 0; i < next.size() && is_complex(scalar); ++i) next[i] = select(filter, next[i], totals[i]);
    return next;
  };
  Exprs starts = {identity_of(combine, part_type(scalar))};
  if (is_complex(scalar)) starts.push_back(plait::constant(part_type(scalar), 0));
  if (is_complex(scalar) && combine != Op::Add)
    return {{}, value_of_parts(carried_together(loops, starts, step), term.where)};

  std::vector<Reduction> parts;
  for (size_t part = 0; part < starts.size(); ++part) {
    parts.push_back({loops, combine, starts[part], [step, part, count = starts.size()](const Expr& total) {
                       return step(Exprs(count, total))[part];
                     }});
  }
  if (wants_position) {
    Reduced found = position(term, parts[0], candidate, filter);
    if (counter == loops[0].var) return found;
    // The position is that of a step.
    const Expr number = found.value.expr;
    const Expr at = substitute(plain(counter), loops[0].var, opaque(number, {}, {}));
    return {{}, {.where = term.where, .expr = select(lt(number, plain(0)), number, at)}};
  }
  if (!is_tree || !is_float(part_type(scalar))) return plain_reduced(std::move(parts), term.where);
  const Reduced total = tree(std::move(parts), term.where);
  return scalar == written ? total : Reduced{{}, conversion(written, total.value, term.where)};
}

Reduced Checker::plain_reduced(std::vector<Reduction> parts, const Span& where) const {
  Exprs folds;
  for (const Reduction& part : parts) folds.push_back(as_fold(part, relaxed_));
  return {std::move(parts), value_of_parts(folds, where)};
}

// Several ranges are a sum of sums, so that no term's place in the order depends on a size.
Reduced Checker::tree(std::vector<Reduction> parts, const Span& where) const {
  for (Reduction& part : parts) {
    const std::vector<Range> loops = part.loops;
    for (size_t depth = loops.size(); depth-- > 0;) {
      if (depth + 1 < loops.size())
        part.step = [row = as_fold(part, relaxed_)](const Expr& total) { return total + row; };
      part.loops = {loops[depth]};
      part.step = [step = part.step, at = loops[depth].var](const Expr& total) { return tree_step(step(total), at); };
    }
  }
  return plain_reduced(std::move(parts), where);
}

Exprs Checker::carried_together(std::span<const Range> loops, const Exprs& starts,
                                const std::function<Exprs(const Exprs&)>& step) {
  if (loops.empty()) return step(starts);
  const auto members = [&](const Expr& whole) {
    Exprs all;
    for (const Expr& start : starts) all.push_back(member(whole, all.size(), start.scalar()));
    return all;
  };
  // As a loop, it would hold a copy of all that leads up to its terms.
  if (const auto length = constant_difference(loops[0].hi, loops[0].lo);
      length && *length <= kLongestWrittenOutSearch && loops.size() == 1) {
    Exprs held = starts;
    for (int64_t i = 0; i < *length; ++i)
      held = substitute(step(held), {{loops[0].var, loops[0].reversed ? loops[0].hi - 1 - i : loops[0].lo + i}});
    return held;
  }
  const Expr state = variable(fresh_name("state"), Scalar::Tuple);
  return members(fold(loops[0], state, tuple(starts), tuple(carried_together(loops.subspan(1), members(state), step))));
}

// Turns the search for an extreme into the search for its first position. Both can then run in any order.
Reduced Checker::position(const Term& term, Reduction extreme, const Expr& candidate, const Expr& filter) {
  const Range loop = extreme.loops[0];
  const Expr none = plait::constant(Scalar::I64, -1);
  if (open_folds_ > 0) {
    const Exprs last = carried_together(extreme.loops, {extreme.start, none}, [&](const Exprs& state) -> Exprs {
      const Expr next = extreme.step(state[0]);
      const Expr is_first = both(eq(state[1], none), same_value(state[0], extreme.start));
      return {next, select(both(filter, either(is_first, replaces(state[0], next))), plain(loop.var), state[1])};
    });
    return {{}, {.where = term.where, .expr = last[1]}};
  }
  Reduction search = extreme;
  if (const Expr needed = frozen(where_needed(), term.where); !is_true(needed)) {
    for (Expr* bound : {&search.loops[0].lo, &search.loops[0].hi}) {
      if (!contains(*bound, Op::Load)) continue;
      const Expr lo = extreme_over(*bound, {}, Side::Lowest);
      const Expr hi = extreme_over(*bound, {}, Side::Highest);
      *bound = opaque(select(needed, plain(*bound), plain(0)), lo ? min(lo, 0) : lo, hi ? max(hi, 0) : hi);
    }
    search.step = [combine = search.combine, offered = select(both(needed, filter), candidate, search.start)](
                      const Expr& total) { return apply(combine, {total, offered}); };
  }
  const Expr best = emit_hidden_let(fresh_name("extreme"), term.where, search);
  const Op first = loop.reversed ? Op::Max : Op::Min;
  const Expr nowhere = identity_of(first, Scalar::I64);
  const Expr place = select(both(filter, same_value(candidate, best)), plain(loop.var), nowhere);
  Reduced found = plain_reduced({{extreme.loops, first, select(lt(loop.lo, loop.hi), nowhere, none),
                                  [first, place](const Expr& total) { return apply(first, {total, place}); },
                                  algorithm_.statements.back().stage}},
                                term.where);
  if (is_true(filter)) return found;
  return {{}, {.where = term.where, .expr = select(eq(found.value.expr, nowhere), none, found.value.expr)}};
}

}  // namespace plait
