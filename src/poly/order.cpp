#include "poly/order.h"

#include <algorithm>

namespace plait {

size_t loops_in_common(const Statement& a, const Statement& b) {
  return std::ranges::mismatch(a.loops, b.loops, {}, &Range::var, &Range::var).in1 - a.loops.begin();
}

Expr precedes(const Statement& first, const Exprs& a, const Statement& second, const Exprs& b, bool on_tie) {
  Exprs early;
  Exprs late;
  for (size_t i = 0, shared = loops_in_common(first, second); i < shared; ++i) {
    early.push_back(first.loops[i].reversed ? b[i] : a[i]);
    late.push_back(first.loops[i].reversed ? a[i] : b[i]);
  }
  return lexically_before(early, late, first.order == second.order ? on_tie : first.order < second.order);
}

Expr dated(const Expr& load, int64_t date) {
  Node node = *load;
  node.value = date;
  return seal(std::move(node));
}

bool are_other_cells(const Exprs& a, const Exprs& b) {
  for (size_t d = 0; d < a.size() && a.size() == b.size(); ++d) {
    if (a[d].is(Op::Const) && b[d].is(Op::Const) && a[d] != b[d]) return true;
  }
  return false;
}

Expr lexically_before(std::span<const Expr> a, std::span<const Expr> b, bool on_tie) {
  Expr result = boolean(on_tie);
  for (size_t i = a.size(); i-- > 0;) {
    if (result.is(Op::Const)) {
      result = is_true(result) ? le(a[i], b[i]) : lt(a[i], b[i]);
    } else {
      result = either(lt(a[i], b[i]), both(eq(a[i], b[i]), result));
    }
  }
  return result;
}

Expr all_equal(std::span<const Expr> a, std::span<const Expr> b) {
  Exprs equalities;
  for (size_t i = 0; i < a.size(); ++i) equalities.push_back(eq(a[i], b[i]));
  return all_of(equalities);
}

}  // namespace plait
