// Conditions on indices as linear constraints over numbered columns: the form that the solver hands to isl.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/expr.h"

namespace plait {

// offset + the sum of factor * column is zero, or is not negative.
struct Row {
  std::vector<std::pair<size_t, int64_t>> factors;
  int64_t offset = 0;
  bool is_equality = false;
};

// Every row holds, and one alternative of each choice.
struct Formula {
  std::vector<Row> rows;
  std::vector<std::vector<Formula>> choices;
};

// Gives each atom a column. Division, min, max and select are tied to their operands by a definition; any other atom
// is an unknown, and the same atom is the same unknown.
class Linearizer {
 public:
  // Makes a linearizer for an inner scope: atoms that mention `quantified` get columns of its own.
  Linearizer(Linearizer* outer, Exprs quantified) : outer_(outer), quantified_(std::move(quantified)) {}
  Linearizer() = default;

  // In an inner scope, a test on an unknown that depends on a quantified variable counts as false.
  void add(const Expr& condition, Formula& formula);
  size_t column(const Expr& atom);

  // An inner scope's own columns are numbered from here.
  static constexpr size_t kInner = size_t{1} << 32;
  [[nodiscard]] const Exprs& atoms() const { return atoms_; }
  [[nodiscard]] const Formula& definitions() const { return definitions_; }

  // Inside a quantifier, a min or max of outer variables can stay one column, where its cases would multiply the
  // pieces.
  bool keeps_outer_extremes = false;
  bool has_named_extremes = false;
  // Multiples of one of these are in the order of their other factors.
  Exprs sizes;

 private:
  Expr with_outer_extremes_named(const Expr& test);
  void add_row(const Expr& e, bool is_equality, Formula& formula);
  void add_choice(const Exprs& alternatives, Formula& formula);
  void define(const Expr& atom, const Expr& stand_in);
  void equate_with_likes(const Expr& value, const Expr& stand_in, Formula& formula);
  void order_multiple(const Expr& atom, const Expr& stand_in, Formula& formula);
  [[nodiscard]] bool hides_quantified(const Expr& e) const;

  Linearizer* outer_ = nullptr;
  Exprs quantified_;
  Exprs atoms_;
  ExprMap<size_t> columns_;
  Formula definitions_;
  ExprMap<std::vector<std::pair<Expr, Exprs>>> likes_;     // by their form: unknowns, and the indices in them
  ExprMap<std::vector<std::pair<Expr, Expr>>> multiples_;  // of each size: the product, and its other factor
};

}  // namespace plait
