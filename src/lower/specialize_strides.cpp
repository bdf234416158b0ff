// An argument's strides are known only at the call, so lanes that run across its pixels would each need a load of their
// own. Interleaved images are nearly always dense, and that case gets the vector code.
#include <span>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int64_t kWidestPixel = 16;

bool steps_lanes(const Body& body, const Expr& stride) {
  return any_statement(body, [&](const Stmt& outer) {
    const auto* loop = outer.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Vector) return false;
    bool found = false;
    const auto note = [&](const Expr& e) {
      found = found || (e.is(Op::Mul) && (e[0] == stride || e[1] == stride) && mentions(e, loop->var));
      return !found && contains(e, Op::Mul);
    };
    walk(loop->body, [&](const Stmt& stmt) { for_each_expr(stmt, [&](const Expr& e) { visit(e, note); }); });
    return found;
  });
}

}  // namespace

bool specialize_strides(Lowering& lowering) {
  Body& body = lowering.nest.body;
  ExprMap<Expr> dense;
  Exprs tests;
  for (const auto& [name, buffer] : lowering.nest.buffers) {
    // A pixel may be a small matrix.
    std::vector<std::pair<Expr, int64_t>> strides;
    size_t needed = 0;
    for (int64_t d = std::ssize(buffer.extents) - 1, elements = 1; buffer.is_argument() && d > 0; --d) {
      const int64_t extent = buffer.extents[d].integer().value_or(0);
      if (extent < 1 || extent > kWidestPixel / elements) break;
      elements *= extent;
      if (steps_lanes(body, strides.emplace_back(stride_of(name, d - 1), elements).first)) needed = strides.size();
    }
    for (const auto& [stride, elements] : std::span(strides).first(needed)) {
      dense[stride] = elements;
      tests.push_back(eq(stride, elements));
    }
  }
  if (dense.empty()) return false;
  Body general = body;
  // Scalar loops are little slower than scattered lanes, and much quicker to compile.
  walk(general, [](Stmt& stmt) {
    if (auto* loop = stmt.as<For>(); loop != nullptr && loop->kind >= LoopKind::Vector) loop->kind = LoopKind::Serial;
  });
  substitute(body, dense);
  body = only(If{all_of(tests), std::move(body), std::move(general)});
  return true;
}

}  // namespace plait
