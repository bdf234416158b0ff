#include "ir/facts.h"

#include <algorithm>
#include <numeric>

#include "ir/evaluate.h"
#include "support/budget.h"

namespace plait {
namespace {

constexpr int kStepsPerQuestion = 400;
constexpr int64_t kLargestFactor = int64_t{1} << 28;
constexpr int64_t kLargestOffset = int64_t{1} << 52;
constexpr int64_t kNone = -kUnbounded;  // the lower bound that says nothing

constexpr unsigned __int128 bit(Op op) { return static_cast<unsigned __int128>(1) << static_cast<int>(op); }
constexpr unsigned __int128 kSimplifiable =
    bit(Op::Min) | bit(Op::Max) | bit(Op::Div) | bit(Op::Mod) | bit(Op::NonNeg) | bit(Op::IsZero);

int64_t saturate(__int128 value) { return static_cast<int64_t>(std::clamp<__int128>(value, kNone, kUnbounded)); }

// Whether `sum` can be multiplied by `factor` and added to another such product.
bool has_room(const Linear& sum, int64_t factor) {
  const auto fits = [factor](int64_t value, int64_t limit) { return std::abs(value) <= limit / factor; };
  return fits(sum.offset, kLargestOffset) &&
         std::ranges::all_of(sum.terms, [&](const auto& term) { return fits(term.factor, kLargestFactor); });
}

}  // namespace

// Finds a constant lower bound by removing atoms, innermost first. It stops once the bound is `enough`.
class Facts::Search {
 public:
  explicit Search(const Facts& facts) : facts_(facts) {}

  int64_t lowest(Linear sum, int64_t enough) {
    if (sum.terms.empty()) return sum.offset;
    WorkBudget::spend(2);
    if (--steps_ < 0 || !has_room(sum, 1)) return kNone;
    int64_t common = 0;
    for (const auto& term : sum.terms) common = std::gcd(common, term.factor);
    const int64_t offset = sum.offset;
    sum.offset = 0;
    for (auto& term : sum.terms) term.factor /= common;
    const int64_t bound = lowest_of_reduced(sum, ceil_div(saturate(__int128{enough} - offset), common));
    return bound == kNone ? kNone : saturate((__int128{bound} * common) + offset);
  }

 private:
  int64_t lowest_of_reduced(const Linear& sum, int64_t enough) {
    const size_t position = facts_.innermost_term(sum);
    const Linear::Term& term = sum.terms[position];
    int64_t best = kNone;
    for (auto fact = facts_.facts_.rbegin(); fact != facts_.facts_.rend() && best < enough; ++fact) {
      const Linear::Term& pivot = (*fact)->pivot;
      if (pivot.atom == term.atom && (pivot.factor > 0) == (term.factor > 0)) {
        best = std::max(best, cancel(sum, term.factor, (*fact)->sum, pivot.factor, enough));
      }
    }
    return best >= enough || term.atom.is(Op::Var) ? best : std::max(best, by_definition(sum, position, enough));
  }

  // Subtracts the multiple of `fact`, which is not negative, that cancels an atom.
  int64_t cancel(Linear sum, int64_t in_sum, const Linear& fact, int64_t in_fact, int64_t enough) {
    const int64_t common = std::gcd(in_sum, in_fact);
    const int64_t scale = std::abs(in_fact) / common;
    const int64_t times = std::abs(in_sum) / common;
    if (!has_room(sum, scale) || !has_room(fact, times)) return kNone;
    sum.scale(scale);
    sum.offset -= times * fact.offset;
    for (const auto& term : fact.terms) sum.add(term.atom, -times * term.factor);
    const int64_t bound = lowest(std::move(sum), saturate(((__int128{enough} - 1) * scale) + 1));
    return bound == kNone ? kNone : ceil_div(bound, scale);
  }

  int64_t replaced(Linear sum, size_t position, const Expr& value, int64_t enough) {
    if (!value) return kNone;
    const int64_t factor = sum.take(position).factor;
    if (!has_room(Linear(value), std::abs(factor))) return kNone;
    sum.add(value, factor);
    return lowest(std::move(sum), enough);
  }

  int64_t by_definition(const Linear& sum, size_t position, int64_t enough) {
    const auto& [atom, factor] = sum.terms[position];
    const bool rising = factor > 0;
    if (atom.is(Op::Min) || atom.is(Op::Max)) {
      // An extreme whose every case must be covered goes first, so that each can meet its own case of this one.
      const auto needs_all = [](const Linear::Term& term) { return term.atom.is(term.factor > 0 ? Op::Min : Op::Max); };
      if (needs_all(sum.terms[position])) return by_cases(sum, position, atom->args, true, enough);
      const auto other = std::ranges::find_if(sum.terms, needs_all);
      return other == sum.terms.end() ? by_cases(sum, position, atom->args, false, enough)
                                      : by_cases(sum, other - sum.terms.begin(), other->atom->args, true, enough);
    }
    if (atom.is(Op::Select)) return by_cases(sum, position, {atom[1], atom[2]}, true, enough);
    if (atom.is(Op::Opaque)) return replaced(sum, position, stated_bound(atom, !rising), enough);
    if (atom.is(Op::Mul) && rising && lowest(Linear(atom[0]), 0) >= 0 && lowest(Linear(atom[1]), 0) >= 0) {
      return replaced(sum, position, 0, enough);
    }
    if (!(atom.is(Op::Div) || atom.is(Op::Mod)) || !atom[1].is(Op::Const)) return kNone;
    const int64_t divisor = atom[1]->value;
    if (atom.is(Op::Mod)) return replaced(sum, position, rising ? 0 : divisor - 1, enough);
    Linear rest(atom[0]);  // becomes the remainder, or what it lacks of divisor - 1
    rest.add(atom, -divisor);
    if (rising) {
      rest.scale(-1);
      rest.offset += divisor - 1;
    }
    return cancel(sum, factor, rest, divisor, enough);
  }

  // With `any_may_hold` the bound must cover every case; without, each case gives a bound of its own.
  int64_t by_cases(const Linear& sum, size_t position, const Exprs& cases, bool any_may_hold, int64_t enough) {
    int64_t result = any_may_hold ? kUnbounded : kNone;
    for (const Expr& value : cases) {
      const int64_t bound = replaced(sum, position, value, enough);
      result = any_may_hold ? std::min(result, bound) : std::max(result, bound);
      if (any_may_hold ? result == kNone : result >= enough) break;
    }
    return result;
  }

  const Facts& facts_;
  int steps_ = kStepsPerQuestion;
};

void Facts::bind(const Expr& var, const Expr& lo, const Expr& hi) {
  variables_.push_back(var);
  if (lo) assume(le(lo, var));
  if (hi) assume(lt(var, hi));
}

void Facts::assume(const Expr& condition) {
  for (const Expr& part : conjuncts(condition)) {
    if (part.is(Op::IsZero)) {
      add_fact(part[0]);
      add_fact(-part[0]);
    } else if (part.is(Op::NonNeg)) {
      const Exprs pieces = conjuncts(expand_extremes(part));
      for (const Expr& piece : pieces) {
        if (piece.is(Op::NonNeg)) add_fact(piece[0]);
      }
      if (std::ranges::any_of(pieces, [](const Expr& piece) { return piece.is(Op::Or); })) add_fact(part[0]);
    } else if (!contains(part, Op::Load)) {
      other_conditions_.push_back(part);
    }
  }
}

void Facts::add_fact(const Expr& e) {
  // What was read from memory may have changed by the time that it is read again.
  if (e.is(Op::Const) || contains(e, Op::Load)) return;
  Linear sum(e);
  const Linear::Term pivot = sum.terms[innermost_term(sum)];
  facts_.push_back(std::make_shared<const Fact>(Fact{std::move(sum), pivot}));
  // n * var <= x follows from var <= x // n, and is of more use when x holds the same variable as another fact.
  if (pivot.atom.is(Op::Div) && pivot.atom[1].is(Op::Const) && std::abs(pivot.factor) == 1) {
    const Expr divisor = pivot.atom[1];
    const Expr rest = (e - pivot.atom * pivot.factor) * divisor;
    assume(non_negative(pivot.factor > 0 ? rest + pivot.atom[0] : rest - pivot.atom[0] + divisor - 1));
  }
}

int Facts::depth_of(const Expr& atom) const {
  for (size_t depth = variables_.size(); depth > 0; --depth) {
    const Expr& var = variables_[depth - 1];
    if ((atom->variables & var->variables) != 0 && mentions(atom, var)) return static_cast<int>(depth);
  }
  return 0;
}

size_t Facts::innermost_term(const Linear& sum) const {
  size_t best = 0;
  std::pair best_rank(-1, 0);
  for (size_t i = 0; sum.terms.size() > 1 && i < sum.terms.size(); ++i) {
    const std::pair rank(depth_of(sum.terms[i].atom), sum.terms[i].atom->height);
    if (rank > best_rank) {
      best = i;
      best_rank = rank;
    }
  }
  return best;
}

bool Facts::at_least(const Expr& e, int64_t bound) const { return Search(*this).lowest(Linear(e), bound) >= bound; }

std::optional<int64_t> Facts::lowest(const Expr& e) const {
  const int64_t bound = Search(*this).lowest(Linear(e), kUnbounded);
  return bound == kNone ? std::nullopt : std::optional(bound);
}

std::optional<int64_t> Facts::highest(const Expr& e) const {
  const auto bound = lowest(-e);
  return bound ? std::optional(-*bound) : std::nullopt;
}

bool Facts::proves(const Expr& condition) const {
  if (std::ranges::find(other_conditions_, condition) != other_conditions_.end()) return true;
  switch (condition->op) {
    case Op::Const: return is_true(condition);
    case Op::And: return proves(condition[0]) && proves(condition[1]);
    case Op::Or: return proves(condition[0]) || proves(condition[1]);
    case Op::NonNeg: return at_least(condition[0], 0);
    case Op::IsZero: return at_least(condition[0], 0) && at_least(-condition[0], 0);
    case Op::Not: return condition[0].is(Op::IsZero) && (at_least(condition[0][0], 1) || at_least(-condition[0][0], 1));
    default: return false;
  }
}

Expr Facts::simplify(const Expr& e) const {
  ExprMap<Expr> done;
  return simplify(e, done);
}

Expr Facts::simplify(const Expr& e, ExprMap<Expr>& done) const {
  if ((e->ops & kSimplifiable) == 0) return e;
  // The proof recognises data-dependent values by their form, so that must not change.
  if (e.is(Op::Opaque) || e.is(Op::Checked)) return e;
  if (const auto found = done.find(e); found != done.end()) return found->second;
  Exprs args;
  args.reserve(e->args.size());
  for (const Expr& arg : e->args) args.push_back(simplify(arg, done));
  const Expr rebuilt = rebuild(e, std::move(args));
  return done[e] = simplify_node(rebuilt);
}

Expr Facts::simplify_node(const Expr& e) const {
  if (e.is(Op::NonNeg) || e.is(Op::IsZero)) {
    if (proves(e)) return boolean(true);
    return proves(negate(e)) ? boolean(false) : e;
  }
  if (e.scalar() != Scalar::Index) return e;
  if (e.is(Op::Min) || e.is(Op::Max)) return simplify_extreme(e);
  if ((e.is(Op::Div) || e.is(Op::Mod)) && e[1].is(Op::Const)) return simplify_division(e);
  return e;
}

Expr Facts::simplify_extreme(const Expr& e) const {
  Exprs kept = e->args;
  // Of two equal operands the simpler should stay, so the taller ones are tried first.
  std::ranges::stable_sort(kept, std::greater{}, [](const Expr& arg) { return arg->height; });
  for (size_t i = 0; i < kept.size();) {
    const auto beats = [&](const Expr& other) {
      if (other == kept[i]) return false;
      Linear margin(e.is(Op::Min) ? kept[i] : other);
      margin.add(e.is(Op::Min) ? other : kept[i], -1);
      return Search(*this).lowest(std::move(margin), 0) >= 0;
    };
    if (std::ranges::any_of(kept, beats)) {
      kept.erase(kept.begin() + static_cast<ptrdiff_t>(i));
    } else {
      ++i;
    }
  }
  return kept.size() == e->args.size() ? e : apply(e->op, kept);
}

Expr Facts::simplify_division(const Expr& e) const {
  const int64_t divisor = e[1]->value;
  const auto low = lowest(e[0]);
  if (!low) return e;
  const int64_t quotient = floor_div(*low, divisor);
  if (!at_least((quotient + 1) * divisor - 1 - e[0], 0)) return e;
  return e.is(Op::Div) ? Expr(quotient) : e[0] - quotient * divisor;
}

}  // namespace plait
