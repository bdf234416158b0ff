#include "poly/formula.h"

#include <algorithm>

#include "ir/index.h"
#include "ir/interval.h"
#include "poly/products.h"

namespace plait {
namespace {

constexpr int64_t kLargestClearedDivisor = 4096;
constexpr int kMostExpandedTests = 8;
// Each pair of like values is a choice for the search.
constexpr ptrdiff_t kMostLikes = 4;
constexpr ptrdiff_t kMostIndicesOfAValue = 32;

// Stops counting soon after there are too many.
int count_tests(const Expr& e) {
  if (!e.is(Op::And) && !e.is(Op::Or)) return 1;
  const int first = count_tests(e[0]);
  return first > kMostExpandedTests ? first : first + count_tests(e[1]);
}

bool has_definition(const Expr& atom) {
  if (atom.is(Op::Div) || atom.is(Op::Mod)) return atom[1].is(Op::Const);
  return atom.is(Op::Min) || atom.is(Op::Max) || atom.is(Op::Select) || atom.is(Op::Checked);
}

bool is_logic(const Expr& e) {
  return e.is(Op::And) || e.is(Op::Or) || e.is(Op::Not) || e.is(Op::NonNeg) || e.is(Op::IsZero);
}

// Loop bounds are full of quotients, and a bound on one needs no column: x // n >= r just when x >= n * r.
Expr without_division(const Expr& non_negative) {
  const Linear sum(non_negative);
  const auto is_quotient = [](const Linear::Term& term) { return term.atom.is(Op::Div) && term.atom[1].is(Op::Const); };
  const auto term = std::ranges::find_if(sum.terms, is_quotient);
  if (std::ranges::count_if(sum.terms, is_quotient) != 1 || std::abs(term->factor) != 1 ||
      term->atom[1]->value > kLargestClearedDivisor)
    return non_negative;
  const Expr& divisor = term->atom[1];
  const Expr rest = (non_negative - term->atom * term->factor) * divisor;
  return without_division(term->factor > 0 ? rest + term->atom[0] : rest + divisor - 1 - term->atom[0]);
}

// `e` with a blank for each affine index, which is added to `indices`. Nothing if there are too many.
Expr form_of(const Expr& e, Exprs& indices) {
  if (e.scalar() == Scalar::Index && is_affine(e)) {
    indices.push_back(e);
    return std::ssize(indices) <= kMostIndicesOfAValue ? Expr(0) : Expr();
  }
  if (!contains(e, Op::Load) && !contains(e, Op::Cast)) return e;
  Node node = *e;
  for (Expr& arg : node.args) {
    arg = form_of(arg, indices);
    if (!arg) return {};
  }
  return seal(std::move(node));
}

}  // namespace

bool Linearizer::hides_quantified(const Expr& e) const {
  if (outer_ == nullptr || e.is(Op::Var) || !mentions_any(e, quantified_)) return false;
  if (e.is(Op::Checked)) return hides_quantified(e[0]);
  const bool transparent = is_logic(e) || (e.scalar() == Scalar::Index && (e.is(Op::Sum) || has_definition(e)));
  return !transparent || std::ranges::any_of(e->args, [this](const Expr& arg) { return hides_quantified(arg); });
}

size_t Linearizer::column(const Expr& atom) {
  if (const auto found = columns_.find(atom); found != columns_.end()) return found->second;
  if (outer_ != nullptr && !mentions_any(atom, quantified_)) return outer_->column(atom);
  if (const Expr ordered = atom.is(Op::Mul) ? whole_product(factors_of(atom)) : atom; ordered != atom)
    return column(ordered);
  const size_t number = atoms_.size() + (outer_ != nullptr ? kInner : 0);
  atoms_.push_back(atom);
  columns_[atom] = number;
  if (!atom.is(Op::Var) || atom.scalar() != Scalar::Index) {
    // The definition is written about a variable, so that no rewriting can see through the atom.
    const Expr stand_in = variable("#" + std::to_string(number));
    columns_[stand_in] = number;
    define(atom, stand_in);
  }
  return number;
}

void Linearizer::define(const Expr& atom, const Expr& stand_in) {
  Formula added;
  if (atom.scalar() == Scalar::Bool) {
    add(within(stand_in, 0, 2), added);
  } else if (atom.is(Op::Opaque) || atom.is(Op::Checked)) {
    if (atom.is(Op::Opaque)) equate_with_likes(atom[0], stand_in, added);
    if (atom.is(Op::Checked)) add(eq(stand_in, atom[0]), added);
    if (atom.is(Op::Checked) && outer_ == nullptr && stated_bound(atom, false) && stated_bound(atom, true)) {
      const Expr plain = in_horner_form(as_unwrapped(atom[0]), sizes);
      const Expr shortened = in_horner_form(as_unwrapped(atom[0]), sizes, true);
      if (plain != atom[0]) add(eq(stand_in, plain), added);
      if (shortened != plain) add(eq(stand_in, shortened), added);
    }
    if (const Expr lo = stated_bound(atom, false)) add(le(lo, stand_in), added);
    if (const Expr hi = stated_bound(atom, true)) add(le(stand_in, hi), added);
  } else if (atom.is(Op::Mul)) {
    const auto is_size = [&](const Expr& factor) { return std::ranges::count(sizes, factor) > 0; };
    if (std::ranges::all_of(factors_of(atom), is_size)) add(non_negative(stand_in), added);
    order_multiple(atom, stand_in, added);
  } else if (!has_definition(atom)) {
    return;
  } else if (atom.is(Op::Div)) {
    add(within(atom[0] - stand_in * atom[1], 0, atom[1]), added);
  } else if (atom.is(Op::Mod)) {
    add(eq(stand_in, atom[0] - atom[0] / atom[1] * atom[1]), added);
  } else if (atom.is(Op::Select)) {
    add_choice({both(atom[0], eq(stand_in, atom[1])), both(negate(atom[0]), eq(stand_in, atom[2]))}, added);
  } else {
    Exprs attained;
    for (const Expr& arg : atom->args) {
      add(atom.is(Op::Min) ? le(stand_in, arg) : le(arg, stand_in), added);
      attained.push_back(eq(stand_in, arg));
    }
    add_choice(attained, added);
  }
  definitions_.rows.insert(definitions_.rows.end(), added.rows.begin(), added.rows.end());
  definitions_.choices.insert(definitions_.choices.end(), added.choices.begin(), added.choices.end());
}

// Two values that differ only in their indices are equal wherever those are, as start[r] and start[r'] are for r = r'.
void Linearizer::equate_with_likes(const Expr& value, const Expr& stand_in, Formula& formula) {
  if (outer_ != nullptr || contains(value, Op::Reduce)) return;
  Exprs indices;
  const Expr form = form_of(value, indices);
  if (!form || std::ssize(likes_[form]) >= kMostLikes) return;
  const std::vector<std::pair<Expr, Exprs>> earlier = likes_[form];
  likes_[form].emplace_back(stand_in, indices);
  for (const auto& [other, its_indices] : earlier) {
    Exprs ways = {eq(stand_in, other)};
    for (size_t i = 0; i < indices.size(); ++i) {
      const Expr differs = negate(eq(indices[i], its_indices[i]));
      if (std::ranges::count(ways, differs) == 0) ways.push_back(differs);
    }
    add(any_of(ways), formula);
  }
}

void Linearizer::order_multiple(const Expr& atom, const Expr& stand_in, Formula& formula) {
  const auto parts = horner_parts(atom);
  if (!parts || outer_ != nullptr) return;
  const auto [size, factor] = *parts;
  std::vector<std::pair<Expr, Expr>> earlier = multiples_[size];
  multiples_[size].emplace_back(stand_in, factor);
  earlier.emplace_back(0, 0);
  for (const auto& [product, other] : earlier) add(order_of_multiples(size, stand_in, factor, product, other), formula);
}

void Linearizer::add_row(const Expr& e, bool is_equality, Formula& formula) {
  const Linear sum(e);
  Row row{.offset = sum.offset, .is_equality = is_equality};
  for (const auto& [atom, factor] : sum.terms) row.factors.emplace_back(column(atom), factor);
  formula.rows.push_back(std::move(row));
}

void Linearizer::add_choice(const Exprs& alternatives, Formula& formula) {
  std::vector<Formula> choice(alternatives.size());
  for (size_t i = 0; i < alternatives.size(); ++i) add(alternatives[i], choice[i]);
  formula.choices.push_back(std::move(choice));
}

Expr Linearizer::with_outer_extremes_named(const Expr& test) {
  ExprMap<Expr> names;
  visit(test, [&](const Expr& e) {
    if (e.is(Op::Opaque) || e.is(Op::Checked) || e.is(Op::Load)) return false;
    if ((!e.is(Op::Min) && !e.is(Op::Max)) || mentions_any(e, quantified_)) return true;
    names[e] = variable("#" + std::to_string(outer_->column(e)));
    return false;
  });
  has_named_extremes = has_named_extremes || !names.empty();
  return substitute(test, names);
}

void Linearizer::add(const Expr& condition, Formula& formula) {
  for (const Expr& part : conjuncts(condition)) {
    if (part.is(Op::Or)) {
      add_choice(disjuncts(part), formula);
    } else if (is_false(part) || hides_quantified(part)) {
      formula.rows.push_back({.offset = -1});
    } else if (part.is(Op::NonNeg)) {
      const Expr expanded = expand_extremes(part);
      if (keeps_outer_extremes && contains(expanded, Op::Or)) {
        if (const Expr named = with_outer_extremes_named(part); named != part) {
          add(named, formula);
          continue;
        }
      }
      const bool is_plainer =
          expanded != part && (!contains(expanded, Op::Or) || count_tests(expanded) <= kMostExpandedTests);
      is_plainer ? add(expanded, formula) : add_row(without_division(part[0]), false, formula);
    } else if (part.is(Op::IsZero)) {
      add_row(part[0], true, formula);
    } else if (part.is(Op::Not) && part[0].is(Op::IsZero)) {
      add_choice({lt(part[0][0], 0), lt(0, part[0][0])}, formula);
    } else {
      const bool negated = part.is(Op::Not);
      formula.rows.push_back({{{column(negated ? part[0] : part), 1}}, negated ? 0 : -1, true});
    }
  }
}

}  // namespace plait
