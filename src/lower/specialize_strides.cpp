// An argument's strides are known only at the call, so lanes that run across its pixels would each need a load of their
// own, and lanes that gather from its rows would need offsets of 64 bits. Interleaved images are nearly always dense,
// and arrays nearly always span less than 2^30 elements. That case gets the vector code.
#include <algorithm>
#include <span>

#include "ir/index.h"
#include "lower/lanes.h"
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

// The arguments whose rows data chooses, lane by lane.
std::set<std::string> gathered_from_rows(const Nest& nest) {
  std::set<std::string> names;
  walk(nest.body, [&](const Stmt& outer) {
    const auto* loop = outer.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Vector) return;
    std::set<std::string> locals;
    const auto chooses_row = [&](const Linear::Term& term) {
      return term.atom.is(Op::Mul) && contains(term.atom, Op::Opaque) &&
             (mentions(term.atom, loop->var) ||
              std::ranges::any_of(locals, [&](const std::string& name) { return reads(term.atom, name); }));
    };
    const auto note = [&](const Expr& e) {
      if (e.is(Op::Load) && nest.buffers.at(e->name).is_argument() &&
          std::ranges::any_of(Linear(e[0]).terms, chooses_row))
        names.insert(e->name);
      return contains(e, Op::Opaque);
    };
    walk(loop->body, [&](const Stmt& stmt) {
      if (const auto* allocate = stmt.as<Allocate>()) locals.insert(allocate->name);
      for_each_expr(stmt, [&](const Expr& e) { visit(e, note); });
    });
  });
  return names;
}

// Floats cannot overflow here, and the limit leaves room for their rounding.
Expr is_near(const Buffer& array) {
  Expr span = cast(Scalar::F64, array.extents.back());
  for (size_t d = 0; d + 1 < array.rank(); ++d)
    span = span + apply(Op::Abs, {cast(Scalar::F64, stride_of(array.name, d))}) * cast(Scalar::F64, array.extents[d]);
  return lt(span, float_constant(Scalar::F64, kLargest32));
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
  Body general = dense.empty() ? Body() : body;
  if (!dense.empty()) substitute(body, dense);
  for (const std::string& name : gathered_from_rows(lowering.nest)) {
    const Buffer& array = lowering.nest.buffers.at(name);
    const auto is_small = [](const Expr& extent) { return extent.integer().value_or(0) < kLargest32; };
    if (!std::ranges::all_of(array.extents, is_small)) continue;
    tests.push_back(is_near(array));
    lowering.near_arrays.insert(name);
  }
  if (tests.empty()) return false;
  if (dense.empty()) general = body;
  // Scalar loops are little slower than scattered lanes, and much quicker to compile.
  walk(general, [](Stmt& stmt) {
    if (auto* loop = stmt.as<For>(); loop != nullptr && loop->kind >= LoopKind::Vector) loop->kind = LoopKind::Serial;
  });
  body = only(If{all_of(tests), std::move(body), std::move(general)});
  return true;
}

}  // namespace plait
