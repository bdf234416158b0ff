// Sums of products of counters and sizes, as flat indices are written.
#pragma once

#include <map>

#include "ir/expr.h"

namespace plait::normal {

class Polynomial {
 public:
  // By degree, and then by their factors, which are sorted.
  struct Order {
    bool operator()(const Exprs& a, const Exprs& b) const;
  };
  using Terms = std::map<Exprs, int64_t, Order>;

  Polynomial() = default;
  // Of an Index or an i64. It looks through run-time checks, and what is not a sum or a product is one factor.
  explicit Polynomial(const Expr& e);
  Polynomial(Exprs factors, int64_t number);

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const { return *this + other * Polynomial({}, -1); }
  Polynomial operator*(const Polynomial& other) const;
  bool operator==(const Polynomial& other) const { return terms_ == other.terms_; }
  // The quotient and the remainder.
  [[nodiscard]] std::pair<Polynomial, Polynomial> divided_by(const Polynomial& divisor) const;
  [[nodiscard]] std::optional<Polynomial> exactly_over(const Polynomial& divisor) const;

  [[nodiscard]] const Terms& terms() const { return terms_; }
  // A counter times the stride of an array cannot overflow. A sum with an i64 argument can, and so can a hash.
  [[nodiscard]] bool may_wrap() const;
  [[nodiscard]] Expr index() const;
  [[nodiscard]] Expr wide() const;  // as an i64

 private:
  // Large numbers, as in a hash, are meant to wrap.
  [[nodiscard]] bool is_modest() const;

  Terms terms_;
};

}  // namespace plait::normal
