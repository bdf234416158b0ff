// Index algebra. An Index expression is kept as a constant plus multiples of atoms: variables, min, max, floor
// division, remainder, products, selects and opaque values. Equal sums are therefore equal expressions.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/expr.h"

namespace plait {

// The largest size of an array dimension.
constexpr int64_t kLargestSize = int64_t{1} << 48;
// Stands for "no bound" in an Opaque's range.
constexpr int64_t kUnbounded = int64_t{1} << 62;

struct Linear {
  struct Term {
    Expr atom;
    int64_t factor;
  };

  Linear() = default;
  explicit Linear(const Expr& e) { add(e, 1); }

  void add(const Expr& e, int64_t factor);
  void scale(int64_t factor);
  // Removes the term at `position` and returns it.
  Term take(size_t position);
  [[nodiscard]] Expr expr() const;

  std::vector<Term> terms;  // ordered by hash
  int64_t offset = 0;
};

// The canonical form of `op` on Index operands. apply() calls this.
Expr apply_to_indices(Op op, Exprs args);

// The factor of `var` in `e`, unless it also stands inside an atom.
std::optional<int64_t> factor_of(const Expr& e, const Expr& var);
// `a - b`, where that is a constant.
std::optional<int64_t> constant_difference(const Expr& a, const Expr& b);

inline Expr non_negative(const Expr& e) { return apply(Op::NonNeg, {e}); }
inline Expr within(const Expr& e, const Expr& lo, const Expr& hi) { return both(le(lo, e), lt(e, hi)); }
inline Expr divide_up(const Expr& e, int64_t divisor) { return (e + (divisor - 1)) / divisor; }

Expr opaque(const Expr& value, const Expr& lo, const Expr& hi);
// An Opaque's or Checked's own bound, or nothing where it has none.
Expr stated_bound(const Expr& atom, bool upper);

// Whether `e` is built from variables by sums, min, max, select, and division by constants.
bool is_affine(const Expr& e);
// `condition` with every test that is not affine taken to go whichever way makes it true.
Expr affine_part(const Expr& condition);

// Moves min and max outside sums and divisions: 2 * min(a, b) + 1 becomes min(2 * a + 1, 2 * b + 1).
Expr lift_extremes(const Expr& e);
// Rewrites comparisons of min and max as And and Or of plain comparisons.
Expr expand_extremes(const Expr& condition);

}  // namespace plait
