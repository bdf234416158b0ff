// A vector loop that adds two or four narrow products to each cell becomes one dot product.
#include "lower/dot_products.h"

#include <algorithm>
#include <span>

#include "ir/index.h"
#include "lower/lanes.h"
#include "lower/passes.h"

namespace plait {
namespace {

// The loads of one group side by side in each lane; just the group, if all lanes have the same.
Expr grouped(const Exprs& loads, Lanes& lanes, const For& loop) {
  const Expr& first = loads[0];
  const auto group = static_cast<int>(loads.size());
  const int width = lanes.varies(first) ? static_cast<int>(loop.width) : 1;
  bool is_dense = width == 1 || factor_of(first[0], loop.var) == group;
  for (int i = 0; i < group; ++i)
    is_dense = is_dense && loads[i]->name == first->name && constant_difference(loads[i][0], first[0]) == i;
  if (is_dense) return load(first->name, first.scalar(), {lanes.at(first[0], 0)}, boolean(true), group * width);
  Exprs vectors;
  for (const Expr& read : loads) vectors.push_back(lanes.vector(read));
  std::vector<int64_t> picks;
  for (int i = 0; i < group * width; ++i) picks.push_back((i % group * width) + (i / group));
  return shuffle(vectors, picks);
}

// `factor`, computed from `loads` in place of its own load.
Expr computed_from(const Expr& factor, const Expr& loads) {
  if (factor.is(Op::Load)) return loads;
  const Expr inner = computed_from(factor[0], loads);
  if (factor.is(Op::Bitcast)) return bitcast(factor.scalar(), inner);
  return apply(factor->op, {inner, constant(factor.scalar(), factor[1]->value, loads.lanes())});
}

// One operand of a dot product, from that factor in each step of a group. Absent unless they are alike.
Expr dot_operand(const Exprs& factors, const Store& first, Lanes& lanes, const For& loop) {
  Exprs loads;
  for (const Expr& factor : factors) {
    const Expr& read = loads.emplace_back(load_under(factor));
    if (!is_true(read[1]) || read.scalar() != loads[0].scalar() || lanes.varies(read) != lanes.varies(loads[0]) ||
        reads(read, first.buffer) || computed_from(factor, loads[0]) != factors[0])
      return {};
  }
  const Expr group = computed_from(factors[0], grouped(loads, lanes, loop));
  return factors.size() == 4 || is_float(group.scalar()) ? group : cast(Scalar::I16, group);
}

// Takes one group of stores off the front of `rest`, and adds a dot product for each of their terms.
bool take_group(std::span<const Stmt>& rest, const For& loop, Lanes& lanes, const Target& target, Body& dots) {
  const auto* first = rest[0].as<Store>();
  if (first == nullptr || first->atomic || factor_of(first->indices[0], loop.var) != 1) return false;
  std::vector<std::pair<Exprs, Exprs>> terms;
  for (int step = 0, group = 1; step < group; ++step, rest = rest.subspan(1)) {
    const auto* store = rest.empty() ? nullptr : rest[0].as<Store>();
    if (store == nullptr || store->buffer != first->buffer || store->indices != first->indices) return false;
    std::vector<NarrowProduct> products = narrow_products(*store, target);
    if (products.empty() || (step > 0 && products.size() != terms.size())) return false;
    terms.resize(products.size());
    for (size_t i = 0; NarrowProduct& product : products) {
      const Instruction& row = *product.instruction;
      if (loop.width < dot_instruction(target, row.left, row.right, 1)->lanes()) return false;
      if (lanes.varies(product.left)) std::swap(product.left, product.right);
      terms[i].first.push_back(product.left);
      terms[i++].second.push_back(product.right);
    }
    group = products[0].group();
  }
  const Exprs cell = {lanes.at(first->indices[0], 0)};
  const Expr totals = load(first->buffer, first->value.scalar(), cell, boolean(true), static_cast<int>(loop.width));
  for (const auto& [lefts, rights] : terms) {
    const Expr left = dot_operand(lefts, *first, lanes, loop);
    const Expr right = dot_operand(rights, *first, lanes, loop);
    if (!left || !right) return false;
    dots.emplace_back(Store{first->buffer, cell, dot(left, right, totals)});
  }
  return true;
}

Body as_dots(Stmt stmt, const Lowering& lowering) {
  const Target& target = lowering.target;
  const auto* loop = stmt.as<For>();
  if (loop == nullptr || loop->kind != LoopKind::Vector) return only(std::move(stmt));
  Lanes lanes(loop->var, static_cast<int>(loop->width), target);
  lanes.loosely_checked = lowering.loosely_checked;
  Body dots;
  for (std::span<const Stmt> rest = loop->body; !rest.empty();) {
    if (!take_group(rest, *loop, lanes, target, dots)) return only(std::move(stmt));
  }
  return dots;
}

}  // namespace

Expr dot(const Expr& left, const Expr& right, const Expr& total) {
  return seal({.op = Op::Dot, .scalar = total.scalar(), .lanes = total.lanes(), .args = {left, right, total}});
}

void match_instructions(Lowering& lowering) {
  rewrite(lowering.nest.body, [&](Stmt stmt) { return as_dots(std::move(stmt), lowering); });
  mix_signs(lowering);
}

}  // namespace plait
