// A quick, incomplete prover for index arithmetic. It never claims what is false.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ir/expr.h"
#include "ir/index.h"

namespace plait {

// What is known at one place in a nest. Copy it to enter a scope.
class Facts {
 public:
  // Adds a variable inside all earlier ones, with lo <= var < hi. Either bound may be absent.
  void bind(const Expr& var, const Expr& lo, const Expr& hi);
  void assume(const Expr& condition);

  [[nodiscard]] bool proves(const Expr& condition) const;
  [[nodiscard]] std::optional<int64_t> lowest(const Expr& e) const;
  [[nodiscard]] std::optional<int64_t> highest(const Expr& e) const;
  // Resolves the comparisons, min, max, divisions and remainders that the facts decide.
  [[nodiscard]] Expr simplify(const Expr& e) const;

 private:
  class Search;
  // sum >= 0. It is used to remove its pivot, the innermost of its atoms.
  struct Fact {
    Linear sum;
    Linear::Term pivot;
  };

  [[nodiscard]] bool at_least(const Expr& e, int64_t bound) const;
  [[nodiscard]] size_t innermost_term(const Linear& sum) const;
  [[nodiscard]] int depth_of(const Expr& atom) const;
  [[nodiscard]] Expr simplify(const Expr& e, ExprMap<Expr>& done) const;
  [[nodiscard]] Expr simplify_node(const Expr& e) const;
  [[nodiscard]] Expr simplify_extreme(const Expr& e) const;
  [[nodiscard]] Expr simplify_division(const Expr& e) const;
  void add_fact(const Expr& e);

  Exprs variables_;
  std::vector<std::shared_ptr<const Fact>> facts_;
  Exprs other_conditions_;
};

}  // namespace plait
