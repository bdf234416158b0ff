#include "poly/products.h"

#include <algorithm>
#include <numeric>

#include "ir/index.h"

namespace plait {
namespace {

// A larger factor, as in a hash, is meant to wrap.
constexpr int64_t kLargestPlainFactor = 1 << 24;
constexpr int kTallestPolynomial = 12;
constexpr size_t kMostPolynomialTerms = 32;

// An i64 value as the sum of an index and of data.
struct Addends {
  Expr index = 0;
  Expr data = constant(Scalar::I64, 0);
};

__int128 largest_factor_in(const Expr& e) {
  const Linear sum(e);
  __int128 largest = std::max(sum.offset, -(sum.offset + 1));
  for (const Linear::Term& term : sum.terms) largest = std::max<__int128>(largest, std::abs(term.factor));
  return largest;
}

Expr times(const Expr& a, const Expr& b) { return a.integer() == 0 ? a : b.integer() == 0 ? b : a * b; }

Addends addends_of(const Expr& e, int depth) {
  if (e.is(Op::Cast) && e[0].scalar() == Scalar::Index) return {e[0]};
  if (e.is(Op::Const) && e->value > -kLargestSize && e->value < kLargestSize) return {e->value};
  if (depth > kTallestPolynomial || (!e.is(Op::Add) && !e.is(Op::Sub) && !e.is(Op::Mul))) return {.data = e};
  const Addends a = addends_of(e[0], depth + 1);
  const Addends b = addends_of(e[1], depth + 1);
  if (!e.is(Op::Mul)) return {apply(e->op, {a.index, b.index}), apply(e->op, {a.data, b.data})};
  if (largest_factor_in(a.index) * largest_factor_in(b.index) > kLargestPlainFactor ||
      Linear(a.index).terms.size() * Linear(b.index).terms.size() > kMostPolynomialTerms)
    return {.data = e};
  return {a.index * b.index, times(a.data, e[1]) + times(cast(Scalar::I64, a.index), b.data)};
}

// `polynomial` as factor * multiple + rest.
std::pair<Expr, Expr> divided_by(const Expr& polynomial, const Expr& factor) {
  const Linear sum(polynomial);
  Expr multiple = 0;
  Expr rest = sum.offset;
  for (const auto& [atom, number] : sum.terms) {
    Exprs factors = factors_of(atom);
    const auto place = std::ranges::find(factors, factor);
    if (place == factors.end()) {
      rest = rest + atom * number;
      continue;
    }
    factors.erase(place);
    multiple = multiple + whole_product(std::move(factors)) * number;
  }
  return {multiple, rest};
}

bool is_sum_of(const Expr& e, const Exprs& atoms) {
  return std::ranges::all_of(Linear(e).terms,
                             [&](const Linear::Term& term) { return std::ranges::count(atoms, term.atom) > 0; });
}

// How many times `multiple` is taken away in `rest`, if all of its terms agree on that.
int64_t shortfall(const Expr& multiple, const Expr& rest) {
  const Linear sum(rest);
  std::optional<int64_t> least;
  for (const auto& [atom, number] : Linear(multiple).terms) {
    const auto term = std::ranges::find(sum.terms, whole_product(factors_of(atom)),
                                        [](const Linear::Term& each) { return whole_product(factors_of(each.atom)); });
    const int64_t times = term != sum.terms.end() && term->factor % number == 0 ? -term->factor / number : 0;
    if (least.value_or(times) != times) return 0;
    least = times;
  }
  return std::max<int64_t>(least.value_or(0), 0);
}

size_t degree_of(const Expr& polynomial) {
  size_t degree = 0;
  for (const Linear::Term& term : Linear(polynomial).terms) degree = std::max(degree, factors_of(term.atom).size());
  return degree;
}

// That no product of sizes in `polynomial` is negative.
Expr signs_of_products(const Expr& polynomial, const Signature& signature) {
  const auto is_size = [&](const Expr& e) { return std::ranges::count(signature.sizes, e, &Size::value) > 0; };
  Exprs signs;
  for (const Linear::Term& term : Linear(polynomial).terms) {
    if (std::ranges::all_of(factors_of(term.atom), is_size)) signs.push_back(non_negative(term.atom));
  }
  return all_of(signs);
}

}  // namespace

Exprs factors_of(const Expr& atom) {
  if (!atom.is(Op::Mul)) return {atom};
  Exprs factors = factors_of(atom[0]);
  std::ranges::copy(factors_of(atom[1]), std::back_inserter(factors));
  std::ranges::sort(factors, {}, [](const Expr& factor) { return factor->hash; });
  return factors;
}

Expr whole_product(Exprs factors) {
  std::ranges::sort(factors, {}, [](const Expr& factor) { return factor->hash; });
  Expr product = factors.empty() ? Expr(1) : factors[0];
  for (size_t i = 1; i < factors.size(); ++i) product = seal({.op = Op::Mul, .args = {product, factors[i]}});
  return product;
}

Expr as_unwrapped(const Expr& index) {
  if (!index.is(Op::Opaque) || index[0].scalar() != Scalar::I64) return index;
  const Addends parts = addends_of(index[0], 0);
  return parts.data == index[0] ? index : parts.index + opaque(parts.data, {}, {});
}

Expr in_horner_form(const Expr& polynomial, const Exprs& sizes, bool shortens) {
  const Linear sum(polynomial);
  Exprs lengths = sizes;
  for (const Linear::Term& term : sum.terms) {
    std::ranges::copy_if(factors_of(term.atom), std::back_inserter(lengths), [&](const Expr& factor) {
      return factor.is(Op::Div) && is_affine(factor) && is_sum_of(factor[0], sizes);
    });
  }
  const auto products_with = [&](const Expr& length) {
    return std::ranges::count_if(sum.terms, [&](const Linear::Term& term) {
      return term.atom.is(Op::Mul) && std::ranges::count(factors_of(term.atom), length) > 0;
    });
  };
  const auto found = std::ranges::max_element(lengths, {}, products_with);
  if (found == lengths.end() || products_with(*found) == 0) return polynomial;
  auto [multiple, rest] = divided_by(polynomial, *found);
  // A row of W - 2 was multiplied out.
  const int64_t less = shortens ? shortfall(multiple, rest) : 0;
  const Expr length = *found - less;
  rest = rest + multiple * less;
  // A sum of one term keeps the length apart from those that multiply it further in.
  const Expr inner = seal({.op = Op::Sum, .args = {in_horner_form(multiple, sizes, shortens)}, .numbers = {1}});
  return whole_product({length, inner}) + in_horner_form(rest, sizes, shortens);
}

std::optional<std::pair<Expr, Expr>> horner_parts(const Expr& product) {
  for (const size_t i : {0, 1}) {
    if (product[i].is(Op::Sum) && product[i]->numbers == std::vector<int64_t>{1} && product[i]->value == 0)
      return std::pair(product[1 - i], product[i][0]);
  }
  return std::nullopt;
}

Expr order_of_multiples(const Expr& size, const Expr& first, const Expr& first_factor, const Expr& second,
                        const Expr& second_factor) {
  const Expr apart = first_factor - second_factor;
  const Expr gap = first - second;
  const Linear sum(apart);
  if (sum.terms.empty()) return eq(gap, size * apart);
  int64_t step = sum.offset;
  for (const Linear::Term& term : sum.terms) step = std::gcd(step, term.factor);
  const Expr is_negative = size.is(Op::Var) ? boolean(false) : lt(size, 0);
  return any_of({is_negative, both(le(step, apart), le(size * step, gap)), both(eq(apart, 0), eq(gap, 0)),
                 both(le(apart, -step), le(gap, size * -step))});
}

Digits digits_of(Expr polynomial, Expr cell, std::span<const Range> loops, const Signature& signature) {
  const Exprs counters = variables_of(loops);
  Digits digits;
  Exprs conditions;
  while (true) {
    const Range* widest = nullptr;
    size_t most = 0;
    for (const Range& loop : loops) {
      const auto [stride, rest] = divided_by(polynomial, loop.var);
      const bool is_apart = loop.lo && !mentions(rest, loop.var) && !mentions_any(stride, counters) &&
                            !mentions_any(loop.lo, counters) && !mentions_any(loop.hi, counters);
      if (!is_apart || contains(stride, Op::Load) || degree_of(stride) <= most) continue;
      most = degree_of(stride);
      widest = &loop;
    }
    if (widest == nullptr) break;
    const auto [stride, rest] = divided_by(polynomial, widest->var);
    // What no counter moves is an offset, and no digit.
    Expr offset = Linear(rest).offset;
    for (const auto& [atom, factor] : Linear(rest).terms)
      offset = mentions_any(atom, counters) ? offset : offset + atom * factor;
    cell = cell - offset;
    const Expr is_inside = both(non_negative(stride), within(cell, widest->lo * stride, widest->hi * stride));
    const Expr digit = digits.values[widest->var] = cell / stride;
    cell = cell % stride;
    conditions.push_back(is_inside);
    digits.facts =
        all_of({digits.facts, signs_of_products(stride, signature),
                either(negate(is_inside), both(within(digit, widest->lo, widest->hi), within(cell, 0, stride)))});
    polynomial = rest - offset;
  }
  digits.condition = both(all_of(conditions), eq(polynomial, cell));
  return digits;
}

}  // namespace plait
