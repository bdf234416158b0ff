#include "normalize/polynomial.h"

#include <algorithm>

#include "ir/index.h"
#include "normalize/form.h"

namespace plait::normal {
namespace {

constexpr int64_t kLargestCoefficient = int64_t{1} << 30;
constexpr size_t kMostTerms = 40;
constexpr int64_t kLargestFactorOfAStride = 1 << 16;
constexpr ptrdiff_t kMostSizesInAStride = 4;

bool hashes_lower(const Expr& a, const Expr& b) { return a->hash < b->hash; }

}  // namespace

bool Polynomial::Order::operator()(const Exprs& a, const Exprs& b) const {
  return a.size() != b.size() ? a.size() < b.size() : std::ranges::lexicographical_compare(a, b, hashes_lower);
}

Polynomial::Polynomial(Exprs factors, int64_t number) {
  std::ranges::sort(factors, hashes_lower);
  if (number != 0) terms_[std::move(factors)] = number;
}

Polynomial::Polynomial(const Expr& e) {
  const Expr factor = e.scalar() == Scalar::Index ? e : opaque(e, {}, {});
  const bool is_wide = e.scalar() == Scalar::Index || e.scalar() == Scalar::I64;
  const bool wraps_one = e.is(Op::Checked) || e.is(Op::Opaque) || e.is(Op::Cast);
  *this = Polynomial({factor}, 1);
  if (!is_wide || e->height > 24) return;
  Polynomial result;
  if (e.is(Op::Const)) {
    result = Polynomial({}, e->value);
  } else if (wraps_one && (e[0].scalar() == Scalar::Index || e[0].scalar() == Scalar::I64)) {
    result = Polynomial(e[0]);
  } else if (e.is(Op::Sum) &&
             std::ranges::all_of(e->numbers, [](int64_t n) { return std::abs(n) <= kLargestCoefficient; })) {
    if (std::abs(e->value) > kLargestCoefficient) return;
    result = Polynomial({}, e->value);
    for (size_t i = 0; i < e->args.size(); ++i) result = result + Polynomial(e[i]) * Polynomial({}, e->numbers[i]);
  } else if (e.is(Op::Add) || e.is(Op::Sub) || e.is(Op::Mul)) {
    const Polynomial a(e[0]);
    const Polynomial b(e[1]);
    result = e.is(Op::Add) ? a + b : e.is(Op::Sub) ? a - b : a * b;
  } else {
    return;
  }
  if (result.is_modest()) *this = std::move(result);
}

bool Polynomial::is_modest() const {
  return terms_.size() <= kMostTerms && std::ranges::all_of(terms_, [](const auto& term) {
           return term.second >= -kLargestCoefficient && term.second <= kLargestCoefficient;
         });
}

// Both wrap, as the i64s that they stand for do.
Polynomial Polynomial::operator+(const Polynomial& other) const {
  Polynomial sum = *this;
  for (const auto& [factors, number] : other.terms_) {
    int64_t& total = sum.terms_[factors];
    total = static_cast<int64_t>(static_cast<uint64_t>(total) + static_cast<uint64_t>(number));
    if (total == 0) sum.terms_.erase(factors);
  }
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  Polynomial product;
  for (const auto& [left, a] : terms_) {
    for (const auto& [right, b] : other.terms_) {
      Exprs factors = left;
      factors.insert(factors.end(), right.begin(), right.end());
      product =
          product + Polynomial(factors, static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b)));
    }
  }
  return product;
}

std::pair<Polynomial, Polynomial> Polynomial::divided_by(const Polynomial& divisor) const {
  if (divisor.terms_.empty()) return {{}, *this};
  const auto& [leading, unit] = *divisor.terms_.rbegin();
  Polynomial quotient;
  Polynomial remainder;
  for (Polynomial rest = *this; !rest.terms_.empty();) {
    const auto [factors, number] = *rest.terms_.rbegin();
    Exprs others;
    std::ranges::set_difference(factors, leading, std::back_inserter(others), hashes_lower);
    const bool divides = others.size() + leading.size() == factors.size() && rest.is_modest();
    const Polynomial part(others, divides ? number / unit : 0);
    const Polynomial left(factors, divides ? number % unit : number);
    quotient = quotient + part;
    remainder = remainder + left;
    rest = rest - part * divisor - left;
  }
  return {quotient, remainder};
}

std::optional<Polynomial> Polynomial::exactly_over(const Polynomial& divisor) const {
  const auto [quotient, remainder] = divided_by(divisor);
  return remainder.terms_.empty() && !divisor.terms_.empty() ? std::optional(quotient) : std::nullopt;
}

bool Polynomial::may_wrap() const {
  return !std::ranges::all_of(terms_, [](const auto& term) {
    const auto& [factors, number] = term;
    const auto sizes = std::ranges::count_if(factors, is_steady);
    return std::ranges::all_of(factors, is_affine) && std::ssize(factors) <= sizes + 1 &&
           sizes <= kMostSizesInAStride && (factors.size() < 2 || std::abs(number) <= kLargestFactorOfAStride);
  });
}

Expr Polynomial::index() const {
  Expr sum = 0;
  for (const auto& [factors, number] : terms_) {
    Expr product = number;
    for (const Expr& factor : factors) product = product * factor;
    sum = sum + product;
  }
  return sum;
}

Expr Polynomial::wide() const {
  Expr sum = constant(Scalar::I64, 0);
  for (const auto& [factors, number] : terms_) {
    Expr product = constant(Scalar::I64, number);
    for (const Expr& factor : factors)
      product = product * cast(Scalar::I64, factor.is(Op::Opaque) ? factor[0] : factor);
    sum = sum + product;
  }
  return sum;
}

}  // namespace plait::normal
