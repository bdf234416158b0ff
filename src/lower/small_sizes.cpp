#include "lower/small_sizes.h"

namespace plait {

ExprMap<int64_t> small_sizes(const Nest& nest) {
  constexpr int64_t kTypicalWindow = 7;
  constexpr int64_t kTypicalStride = 2;
  ExprMap<int64_t> sizes;
  const auto note = [&](const Expr& e) {
    for (size_t i = 0; e.is(Op::Sum) && i < e->args.size(); ++i) {
      if (e[i].is(Op::Var) && e->numbers[i] < 0) sizes.try_emplace(e[i], kTypicalWindow);
    }
    if (e.is(Op::Div) && e[1].is(Op::Var)) sizes[e[1]] = kTypicalStride;
    return true;
  };
  for (const auto& [name, buffer] : nest.buffers) {
    for (const Expr& extent : buffer.is_argument() ? buffer.extents : Exprs()) visit(extent, note);
  }
  return sizes;
}

}  // namespace plait
