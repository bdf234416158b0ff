// An index that went through a let or a var was an i64 like any other. Once its definition is put in, it is affine.
#include <algorithm>

#include "ir/index.h"
#include "normalize/polynomial.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// As in the language, counters are taken to stay below this. Arithmetic that could then overflow is meant to wrap.
constexpr double kLargestCounter = 0x1p39;
constexpr int64_t kShortestPeriod = 8;

Expr as_index(const Expr& e) {
  if (e.scalar() != Scalar::I64) return {};
  if (e.is(Op::Const)) return e->value > -kLargestSize && e->value < kLargestSize ? Expr(e->value) : Expr();
  return e.is(Op::Cast) && e[0].scalar() == Scalar::Index && is_exact(e[0]) ? e[0] : Expr();
}

// How far from zero `e` can be, if its counters and sizes stay below `unit`.
double reach_of(const Expr& e, double unit) {
  if (e.is(Op::Var) || e.is(Op::Opaque)) return unit;
  if (e.is(Op::Mul)) return reach_of(e[0], unit) * reach_of(e[1], unit);
  double reach = std::abs(static_cast<double>(e->value));
  for (size_t i = e.is(Op::Select) ? 1 : 0; i < e->args.size(); ++i) {
    const double part = reach_of(e[i], unit);
    reach = e.is(Op::Sum) ? reach + (std::abs(static_cast<double>(e->numbers[i])) * part) : std::max(reach, part);
  }
  return reach;
}

// An if that clamps leaves a select, which is a min or a max.
Expr chosen(const Expr& test, const Expr& a, const Expr& b) {
  for (const Op op : {Op::Max, Op::Min}) {
    const auto gap = test.is(Op::NonNeg) ? constant_difference(op == Op::Max ? a - b : b - a, test[0]) : std::nullopt;
    if (gap == 0 || gap == 1) return apply(op, {a, b});
  }
  return select(test, a, b);
}

// A product of two bytes that is taken in 16 bits, where it fits, and then widened, is their wide product.
Expr widened_product(const Expr& e) {
  if (!e.is(Op::Cast) || !is_integer(e.scalar()) || bits_of(e.scalar()) != 32 || !e[0].is(Op::Mul)) return {};
  const auto is_byte = [](const Expr& factor) {
    return factor.is(Op::Cast) && is_integer(factor[0].scalar()) && bits_of(factor[0].scalar()) == 8;
  };
  if (!std::ranges::all_of(e[0]->args, is_byte)) return {};
  const bool has_sign = is_signed(e[0][0][0].scalar()) || is_signed(e[0][1][0].scalar());
  return e[0].scalar() == (has_sign ? Scalar::I16 : Scalar::U16)
             ? cast(e.scalar(), e[0][0][0]) * cast(e.scalar(), e[0][1][0])
             : Expr();
}

// A loop between two bounds from data has a length that is kept within reach. Between two indices, it already is.
Expr end_within_reach(const Expr& e) {
  if (!e.is(Op::Select) || !as_index(e[2]) || !e[1].is(Op::Add) || e[1][0] != e[2]) return {};
  const Expr& length = e[1][1];
  if (!length.is(Op::Cast) || !length[0].is(Op::Min) || length[0].scalar() != Scalar::U64 ||
      length[0][1] != constant(Scalar::U64, kUnbounded / 4) || !length[0][0].is(Op::Cast))
    return {};
  const Expr& inner = length[0][0][0];
  const Expr steps = inner.scalar() == Scalar::Index && is_exact(inner) ? inner : as_index(inner);
  const Expr lo = as_index(e[2]);
  return steps && e[0] == lt(lo, lo + steps) ? cast(Scalar::I64, max(lo, lo + steps)) : Expr();
}

Expr reindexed(const Expr& e) {
  if (e.is(Op::Opaque) && as_index(e[0])) return as_index(e[0]);
  if (const Expr product = widened_product(e)) return product;
  if (e.is(Op::Select) && e.scalar() == Scalar::Index) return chosen(e[0], e[1], e[2]);
  // A loop's bound from data is kept within reach, as an index already is.
  if ((e.is(Op::Min) || e.is(Op::Max)) && as_index(e[0]) && e[1].is(Op::Const) &&
      (e.is(Op::Min) ? e[1]->value >= kUnbounded / 4 : e[1]->value <= -kUnbounded / 4))
    return e[0];
  if (const Expr end = end_within_reach(e)) return end;
  const bool compares = e.is(Op::Eq) || e.is(Op::Lt) || e.is(Op::Le);
  const bool computes = (e->op >= Op::Add && e->op <= Op::Max) || e.is(Op::Neg) || e.is(Op::Abs);
  if (!compares && !computes && !e.is(Op::Select)) return e;
  Exprs args;
  for (size_t i = e.is(Op::Select) ? 1 : 0; i < e->args.size(); ++i) {
    if (!args.emplace_back(as_index(e[i]))) return e;
  }
  if (compares) return apply(e->op, args);
  if (e.is(Op::Select)) return is_exact(e[0]) ? cast(Scalar::I64, chosen(e[0], args[0], args[1])) : e;
  const bool is_of_sizes = std::ranges::all_of(args, is_steady);
  if (e.is(Op::Mul) && !is_of_sizes && !args[0].is(Op::Const) && !args[1].is(Op::Const)) return e;
  if ((e.is(Op::Div) || e.is(Op::Mod)) && !is_of_sizes && !args[1].is(Op::Const)) return e;
  const double unit = is_of_sizes ? 1 : kLargestCounter;
  const double reach = e.is(Op::Mul) ? reach_of(args[0], unit) * reach_of(args.back(), unit)
                                     : reach_of(args[0], unit) + reach_of(args.back(), unit);
  return reach < (is_of_sizes ? 0x1p32 : 0x1p62) ? cast(Scalar::I64, apply(e->op, args)) : e;
}

// x % N, as its two operands, if x is an index and N a size.
std::optional<std::pair<Expr, Expr>> wrapped_index(const Expr& e) {
  if (!e.is(Op::Mod)) return std::nullopt;
  const Expr x = e.scalar() == Scalar::Index ? e[0] : as_index(e[0]);
  const Expr period = e.scalar() == Scalar::Index ? e[1] : as_index(e[1]);
  if (!x || !period || !is_exact(x) || is_steady(x) || !is_steady(period) ||
      period.integer().value_or(kShortestPeriod) < kShortestPeriod)
    return std::nullopt;
  return std::pair(x, period);
}

// (g * D + d) // D or % D, for a size D, as g and d. Those are the quotient and the remainder if d is below D.
std::optional<std::pair<Polynomial, Polynomial>> digits_of(const Expr& e) {
  const bool is_wide = e.scalar() == Scalar::I64 || e.scalar() == Scalar::Index;
  if (!(e.is(Op::Div) || e.is(Op::Mod)) || !is_wide || e[1].is(Op::Const) || !is_steady(e[1]) || is_steady(e[0]) ||
      contains(e, Op::Load) || contains(e, Op::Checked))
    return std::nullopt;
  const Polynomial width(e[1]);
  const Polynomial whole(e[0]);
  auto digits = whole.divided_by(width);
  if (digits.first.terms().empty() || whole.may_wrap() || width.may_wrap() || !is_exact(digits.second.index()))
    return std::nullopt;
  return digits;
}

// A loop that ends before its start is empty in any case.
Expr plain_end(const Expr& lo, const Expr& hi) {
  if (!hi.is(Op::Max)) return hi;
  Exprs others = hi->args;
  std::erase_if(
      others, [&](const Expr& end) { return end == lo || (lo.is(Op::Max) && std::ranges::count(lo->args, end) > 0); });
  return others.size() == 1 && !is_steady(lo) ? others[0] : hi;
}

bool may_simplify(const Expr& whole) {
  bool found = false;
  visit(whole, [&](const Expr& e) {
    found = found || (e.is(Op::Checked) && !contains(e, Op::Load)) || wrapped_index(e) || digits_of(e);
    return !found && (contains(e, Op::Checked) || contains(e, Op::Mod) || contains(e, Op::Div));
  });
  return found;
}

// What the loops and tests around an index settle.
Expr settled(const Form& form, const Expr& whole, const Surroundings& outside) {
  const PlacedRule rule = [&](const Expr& e, const Surroundings& around) -> Expr {
    if (!may_simplify(e)) return e;
    if (!e.is(Op::Checked) && !e.is(Op::Mod) && !digits_of(e)) return {};
    Expr inner = rewrite(rewrite_operands(e, around, rule), reindexed);
    const Expr given = both(inside(around.loops), around.condition);
    if (inner.is(Op::Checked)) {
      const Expr lo = stated_bound(inner, false);
      const Expr hi = stated_bound(inner, true);
      const Expr fits = both(lo ? le(lo, inner[0]) : boolean(true), hi ? le(inner[0], hi) : boolean(true));
      // The proof sees only the affine tests of the selects around a read.
      const Expr seen = all_of({inside(around.loops), outside.condition, affine_part(around.condition)});
      return is_exact(inner[0]) && form.implies(seen, fits) ? inner[0] : inner;
    }
    if (const auto digits = digits_of(inner);
        digits && form.implies(given, within(digits->second.index(), 0, Polynomial(inner[1]).index()))) {
      const Polynomial& digit = inner.is(Op::Div) ? digits->first : digits->second;
      return inner.scalar() == Scalar::I64 ? digit.wide() : is_exact(digit.index()) ? digit.index() : inner;
    }
    const auto wrapped = wrapped_index(inner);
    if (!wrapped) return inner;
    // Between one period below and one above, it is a matter of tests, which only the borders need.
    const Expr period = wrapped->second;
    for (const int64_t turns : {0, 1}) {
      const Expr x = wrapped->first - period * turns;
      if (!form.implies(given, both(lt(0, period), within(x, -period, period * 2)))) continue;
      const Expr lower = form.implies(given, lt(x, period)) ? x : select(lt(x, period), x, x - period);
      return cast(inner.scalar(), form.implies(given, le(0, x)) ? lower : select(lt(x, 0), x + period, lower));
    }
    return inner;
  };
  return may_simplify(whole) ? rewrite(rewrite_in_place(whole, outside, rule), reindexed) : whole;
}

}  // namespace

void bound_lets(Form& form) {
  std::map<std::string, std::vector<Range>> boxes;
  std::map<std::string, Exprs> needs;  // what the sizes satisfy wherever a let is read
  for (const Statement& statement : std::views::reverse(form.statements())) {
    std::vector<Range> loops = statement.loops;
    for (size_t d = statement.outer; d < loops.size() && form.is_let(statement) && boxes.contains(statement.buffer);
         ++d) {
      loops[d] = {loops[d].var, boxes.at(statement.buffer)[d].lo, boxes.at(statement.buffer)[d].hi};
      Exprs& known = form.buffer(statement.buffer).defined_where;
      const Expr wanted = both(inside({&loops[d], 1}), all_of(needs.at(statement.buffer)));
      // The side of a box stays, even if clauses with an `or` imply it.
      Exprs sides = known;
      std::erase_if(sides, [](const Expr& clause) { return clause.is(Op::Or); });
      for (const Expr& clause : conjuncts(form.unless_implied(all_of(sides), wanted))) known.push_back(clause);
    }
    Exprs given = needs.contains(statement.buffer) ? needs.at(statement.buffer) : Exprs();
    for (const Range& loop : statement.loops) {
      if (loop.lo && is_steady(loop.hi - loop.lo)) given.push_back(lt(loop.lo, loop.hi));
    }
    for (const StatementRead& read : reads_in(statement)) {
      if (form.buffer(read.load->name).kind != BufferKind::Let) continue;
      std::vector<Range> around = loops;
      around.insert(around.end(), read.folds.begin(), read.folds.end());
      std::erase_if(needs.try_emplace(read.load->name, given).first->second, [&](const Expr& need) {
        return std::ranges::count(given, need) == 0 || read.loops < loops.size();
      });
      const auto [entry, is_first] = boxes.try_emplace(read.load->name, read.load->args.size() - 1);
      for (size_t d = 0; d < entry->second.size(); ++d) {
        Range& range = entry->second[d];
        const Expr lo = extreme_over(read.load[d], around, Side::Lowest);
        const Expr last = extreme_over(read.load[d], around, Side::Highest);
        range.lo = !lo || !is_steady(lo) ? Expr() : is_first ? lo : range.lo ? min(range.lo, lo) : Expr();
        range.hi = !last || !is_steady(last) ? Expr()
                   : is_first                ? last + 1
                   : range.hi                ? max(range.hi, last + 1)
                                             : Expr();
      }
    }
  }
}

bool simplify_indices(Form& form) {
  bool changed = false;
  const auto noting = [&](const Expr& before, const Expr& after) {
    return changed = changed || after != before, after;
  };
  bool needs_boxes = false;
  for (Statement& statement : form.statements()) {
    statement.transform([&](const Expr& e) {
      return contains(e, Op::Cast) || contains(e, Op::Select) ? noting(e, rewrite(e, reindexed)) : e;
    });
    needs_boxes = needs_boxes ||
                  (statement.outer < statement.loops.size() && form.is_let(statement) && may_simplify(statement.value));
    for (Range& loop : statement.loops) loop.hi = loop.lo ? noting(loop.hi, plain_end(loop.lo, loop.hi)) : loop.hi;
  }
  if (needs_boxes) bound_lets(form);
  for (Statement& statement : form.statements()) {
    statement.condition =
        noting(statement.condition, settled(form, statement.condition, {statement.loops, boolean(true)}));
    const Surroundings around{{}, exact_part(form.domain(statement))};
    for (Expr& index : statement.indices) index = noting(index, settled(form, index, around));
    statement.value = noting(statement.value, settled(form, statement.value, around));
  }
  if (changed) form.tidy();
  return changed;
}

}  // namespace plait::normal
