#include "ir/index.h"

#include <algorithm>
#include <numeric>

#include "ir/evaluate.h"
#include "support/budget.h"
#include "support/error.h"

namespace plait {
namespace {

constexpr size_t kMostLiftedAtoms = 5;  // lifting n atoms makes 2^n terms
constexpr size_t kMostLiftedLeaves = 256;
constexpr int kMostLiftingSteps = 5000;

int64_t multiply_add(int64_t a, int64_t b, int64_t c) {
  const __int128 exact = (__int128{a} * b) + c;
  if (exact != static_cast<int64_t>(exact)) {
    throw Error(ErrorKind::Limit, "index arithmetic needs more than 64 bits", {}, "use smaller sizes or factors");
  }
  return static_cast<int64_t>(exact);
}

bool by_hash(const Expr& a, const Expr& b) { return a->hash < b->hash; }

Expr raw(Op op, Exprs args, Scalar scalar = Scalar::Index) {
  return seal({.op = op, .scalar = scalar, .args = std::move(args)});
}

Expr combine(const Expr& a, const Expr& b, int64_t factor_of_b) {
  Linear sum(a);
  sum.add(b, factor_of_b);
  return sum.expr();
}

Expr scaled(const Expr& e, int64_t factor) {
  Linear sum;
  sum.add(e, factor);
  return sum.expr();
}

int64_t common_factor(const Linear& sum, int64_t start = 0) {
  for (const auto& term : sum.terms) start = std::gcd(start, term.factor);
  return start;
}

// Divides every factor exactly, and the offset rounding down.
void divide_through(Linear& sum, int64_t divisor) {
  for (auto& term : sum.terms) term.factor /= divisor;
  sum.offset = floor_div(sum.offset, divisor);
}

// Multiplies out, so that neighbouring addresses share their row's product.
Expr product(const Expr& a, const Expr& b) {
  if (a.is(Op::Const) || b.is(Op::Const)) return a.is(Op::Const) ? scaled(b, a->value) : scaled(a, b->value);
  const Linear left(a);
  const Linear right(b);
  Linear result;
  result.add(b, left.offset);
  for (const auto& x : left.terms) {
    result.add(x.atom, multiply_add(x.factor, right.offset, 0));
    for (const auto& y : right.terms) {
      const bool ordered = by_hash(x.atom, y.atom);
      result.add(raw(Op::Mul, {ordered ? x.atom : y.atom, ordered ? y.atom : x.atom}),
                 multiply_add(x.factor, y.factor, 0));
    }
  }
  return result.expr();
}

// Splits `e` into divisor * whole + rest.
std::pair<Linear, Linear> separate_multiples(const Expr& e, int64_t divisor) {
  Linear whole;
  Linear rest;
  const Linear sum(e);
  for (const auto& term : sum.terms) {
    if (term.factor % divisor == 0) {
      whole.terms.push_back({term.atom, term.factor / divisor});
    } else {
      rest.terms.push_back(term);
    }
  }
  whole.offset = floor_div(sum.offset, divisor);
  rest.offset = floor_mod(sum.offset, divisor);
  return {whole, rest};
}

Expr quotient(const Expr& e, int64_t divisor) {
  if (divisor == 0) return 0;
  if (divisor < 0) return quotient(-e, -divisor);
  auto [whole, rest] = separate_multiples(e, divisor);
  if (rest.terms.empty()) return whole.expr();
  const int64_t common = common_factor(rest, divisor);
  divide_through(rest, common);
  divisor /= common;
  const auto& [atom, factor] = rest.terms[0];
  const bool nested = rest.terms.size() == 1 && factor == 1 && atom.is(Op::Div) && atom[1].is(Op::Const);
  if (nested && atom[1]->value < kLargestSize / divisor) {
    whole.add(quotient(atom[0] + scaled(atom[1], rest.offset), atom[1]->value * divisor), 1);
  } else {
    whole.add(raw(Op::Div, {rest.expr(), divisor}), 1);
  }
  return whole.expr();
}

Expr remainder(const Expr& e, int64_t divisor) {
  if (divisor == 0) return 0;
  if (divisor < 0) return -remainder(-e, -divisor);
  const Linear rest = separate_multiples(e, divisor).second;
  return rest.terms.empty() ? Expr(rest.offset) : raw(Op::Mod, {rest.expr(), divisor});
}

Expr extreme(Op op, const Exprs& args) {
  Exprs kept;
  const auto offer = [&](const Expr& candidate) {
    // About eight comparisons take as long as a step.
    WorkBudget::spend(std::ssize(kept) / 8);
    for (Expr& other : kept) {
      if (const auto gap = constant_difference(candidate, other)) {
        if ((*gap < 0) == (op == Op::Min)) other = candidate;
        return;
      }
    }
    kept.push_back(candidate);
  };
  for (const Expr& arg : args) {
    if (arg.is(op)) {
      std::ranges::for_each(arg->args, offer);
    } else {
      offer(arg);
    }
  }
  std::ranges::sort(kept, by_hash);
  return kept.size() == 1 ? kept[0] : raw(op, std::move(kept));
}

// Of b - a + offset with zero.
Expr comparison(Op op, const Expr& a, const Expr& b, int64_t offset = 0) {
  Linear sum(b);
  sum.add(a, -1);
  sum.offset = multiply_add(sum.offset, 1, offset);
  if (sum.terms.empty()) return boolean(op == Op::NonNeg ? sum.offset >= 0 : sum.offset == 0);
  const int64_t common = common_factor(sum);
  if (op == Op::IsZero && sum.offset % common != 0) return boolean(false);
  if (common > 1) divide_through(sum, common);
  if (op == Op::IsZero && sum.terms[0].factor < 0) sum.scale(-1);
  return raw(op, {sum.expr()}, Scalar::Bool);
}

bool is_extreme(const Expr& e) { return e.is(Op::Min) || e.is(Op::Max); }
bool has_extreme(const Expr& e) { return contains(e, Op::Min) || contains(e, Op::Max); }

// Applies a rising function to each leaf of a tree of min and max.
Expr map_leaves(const Expr& tree, const std::function<Expr(const Expr&)>& function) {
  if (!is_extreme(tree)) return function(tree);
  Exprs args;
  for (const Expr& arg : tree->args) args.push_back(map_leaves(arg, function));
  return extreme(tree->op, args);
}

// factor * tree + rest, both being trees of min and max.
Expr add_trees(const Expr& tree, int64_t factor, const Expr& rest) {
  if (!is_extreme(tree)) return map_leaves(rest, [&](const Expr& leaf) { return combine(leaf, tree, factor); });
  Exprs args;
  for (const Expr& arg : tree->args) args.push_back(add_trees(arg, factor, rest));
  return extreme(tree.is(Op::Min) == (factor > 0) ? Op::Min : Op::Max, args);
}

// Stops counting soon after there are too many.
size_t count_leaves(const Expr& tree) {
  if (!is_extreme(tree)) return 1;
  size_t count = 0;
  for (auto arg = tree->args.begin(); arg != tree->args.end() && count <= kMostLiftedLeaves; ++arg)
    count += count_leaves(*arg);
  return count;
}

Expr lifted(const Expr& e, int& steps) {
  if (!has_extreme(e)) return e;
  if (++steps > kMostLiftingSteps) {
    throw Error(ErrorKind::Limit, "the bounds of a region are too intricate", {},
                "fuse fewer stages whose tiles overlap or round up");
  }
  if (is_extreme(e)) {
    Exprs args;
    for (const Expr& arg : e->args) args.push_back(lifted(arg, steps));
    return extreme(e->op, args);
  }
  if (e.is(Op::Div) && e[1].is(Op::Const)) {
    return map_leaves(lifted(e[0], steps), [&](const Expr& leaf) { return leaf / e[1]; });
  }
  if (!e.is(Op::Sum)) return e;
  if (static_cast<size_t>(std::ranges::count_if(e->args, has_extreme)) > kMostLiftedAtoms) return e;
  Expr result = e->value;
  for (size_t i = 0; i < e->args.size(); ++i) {
    const Expr term = lifted(e[i], steps);
    if (count_leaves(term) * count_leaves(result) > kMostLiftedLeaves) return e;
    result = add_trees(term, e->numbers[i], result);
  }
  return result;
}

Expr tree_is_non_negative(const Expr& tree) {
  if (!is_extreme(tree)) return non_negative(tree);
  Exprs parts;
  for (const Expr& arg : tree->args) parts.push_back(tree_is_non_negative(arg));
  return tree.is(Op::Min) ? all_of(parts) : any_of(parts);
}

}  // namespace

void Linear::add(const Expr& e, int64_t factor) {
  if (factor == 0) return;
  if (e.is(Op::Const) || e.is(Op::Sum)) {
    offset = multiply_add(e->value, factor, offset);
    for (size_t i = 0; i < e->args.size(); ++i) add(e[i], multiply_add(e->numbers[i], factor, 0));
    return;
  }
  if (terms.empty()) terms.reserve(6);
  // A sum's atoms come in order.
  if (terms.empty() || by_hash(terms.back().atom, e)) return terms.push_back({e, factor});
  const auto place = std::ranges::lower_bound(terms, e, by_hash, &Term::atom);
  if (place->atom != e) {
    terms.insert(place, {e, factor});
    return;
  }
  place->factor = multiply_add(place->factor, 1, factor);
  if (place->factor == 0) terms.erase(place);
}

void Linear::scale(int64_t factor) {
  for (Term& term : terms) term.factor = multiply_add(term.factor, factor, 0);
  offset = multiply_add(offset, factor, 0);
}

Linear::Term Linear::take(size_t position) {
  Term term = std::move(terms[position]);
  terms.erase(terms.begin() + static_cast<ptrdiff_t>(position));
  return term;
}

Expr Linear::expr() const {
  if (terms.empty()) return offset;
  if (terms.size() == 1 && terms[0].factor == 1 && offset == 0) return terms[0].atom;
  Node node{.op = Op::Sum, .value = offset};
  node.args.reserve(terms.size());
  node.numbers.reserve(terms.size());
  for (const Term& term : terms) {
    node.args.push_back(term.atom);
    node.numbers.push_back(term.factor);
  }
  return seal(std::move(node));
}

Expr apply_to_indices(Op op, Exprs args) {
  const Expr& a = args[0];
  const Expr& b = args.back();
  switch (op) {
    case Op::Add: return combine(a, b, 1);
    case Op::Sub: return combine(a, b, -1);
    case Op::Neg: return scaled(a, -1);
    case Op::Mul: return product(a, b);
    case Op::Div: return b.is(Op::Const) ? quotient(a, b->value) : raw(op, std::move(args));
    case Op::Mod: return b.is(Op::Const) ? remainder(a, b->value) : raw(op, std::move(args));
    case Op::Min:
    case Op::Max: return extreme(op, args);
    case Op::Abs: return extreme(Op::Max, {a, -a});
    case Op::Eq: return comparison(Op::IsZero, a, b);
    case Op::Le: return comparison(Op::NonNeg, a, b);
    case Op::Lt: return comparison(Op::NonNeg, a, b, -1);
    case Op::NonNeg:
    case Op::IsZero: return comparison(op, 0, a);
    default: internal_error("an operation that indices do not have");
  }
}

std::optional<int64_t> factor_of(const Expr& e, const Expr& var) {
  if (e == var) return 1;
  if (!e.is(Op::Sum)) return mentions(e, var) ? std::nullopt : std::optional<int64_t>(0);
  int64_t factor = 0;
  for (size_t i = 0; i < e->args.size(); ++i) {
    if (e[i] == var) {
      factor = e->numbers[i];
    } else if (mentions(e[i], var)) {
      return std::nullopt;
    }
  }
  return factor;
}

std::optional<int64_t> constant_difference(const Expr& a, const Expr& b) {
  if (a->variables != b->variables) return std::nullopt;
  const auto offset_of = [](const Expr& e) { return e.is(Op::Const) || e.is(Op::Sum) ? e->value : 0; };
  const auto is_atom_and_offset = [](const Expr& sum, const Expr& atom) {
    return sum.is(Op::Sum) && sum->args.size() == 1 && sum->numbers[0] == 1 && sum[0] == atom;
  };
  const bool is_constant = a->op == b->op && (a.is(Op::Const) || a.is(Op::Sum))
                               ? a->args == b->args && a->numbers == b->numbers
                               : a == b || is_atom_and_offset(a, b) || is_atom_and_offset(b, a);
  return is_constant ? std::optional(multiply_add(offset_of(b), -1, offset_of(a))) : std::nullopt;
}

Expr opaque(const Expr& value, const Expr& lo, const Expr& hi) {
  if (const auto known = value.integer(); known && *known > -kUnbounded && *known < kUnbounded) return *known;
  return raw(Op::Opaque, {value, lo ? lo : Expr(-kUnbounded), hi ? hi : Expr(kUnbounded)});
}

Expr stated_bound(const Expr& atom, bool upper) {
  const Expr& bound = atom[upper ? 2 : 1];
  return bound.is(Op::Const) && std::abs(bound->value) >= kUnbounded ? Expr() : bound;
}

bool is_affine(const Expr& e) {
  bool affine = true;
  visit(e, [&](const Expr& node) {
    if (node.is(Op::Div) || node.is(Op::Mod)) affine = affine && node[1].is(Op::Const);
    if (node.is(Op::Mul) || node.is(Op::Opaque) || node.is(Op::Checked) || node.is(Op::Load)) affine = false;
    if (node.scalar() != Scalar::Index && node.scalar() != Scalar::Bool) affine = false;
    const bool is_logic = node.is(Op::And) || node.is(Op::Or) || node.is(Op::Not) || node.is(Op::Const);
    if (node.scalar() == Scalar::Bool && !is_logic && !node.is(Op::NonNeg) && !node.is(Op::IsZero)) affine = false;
    return affine;
  });
  return affine;
}

Expr affine_part(const Expr& condition) {
  if (condition.is(Op::And)) return both(affine_part(condition[0]), affine_part(condition[1]));
  if (condition.is(Op::Or)) return either(affine_part(condition[0]), affine_part(condition[1]));
  return is_affine(condition) ? condition : boolean(true);
}

Expr lift_extremes(const Expr& e) {
  int steps = 0;
  return lifted(e, steps);
}

Expr expand_extremes(const Expr& condition) {
  if (!has_extreme(condition)) return condition;
  if (condition.is(Op::And) || condition.is(Op::Or)) {
    return apply(condition->op, {expand_extremes(condition[0]), expand_extremes(condition[1])});
  }
  return condition.is(Op::NonNeg) ? tree_is_non_negative(lift_extremes(condition[0])) : condition;
}

}  // namespace plait
