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

// Takes one group of stores off the front of `rest`.
std::optional<Store> take_group(std::span<const Stmt>& rest, const For& loop, Lanes& lanes, const Target& target) {
  const auto* first = rest[0].as<Store>();
  if (first == nullptr || first->atomic || factor_of(first->indices[0], loop.var) != 1) return std::nullopt;
  const Expr total = load(first->buffer, first->value.scalar(), first->indices);
  Exprs lefts;
  Exprs rights;
  for (int group = 1; std::ssize(lefts) < group; rest = rest.subspan(1)) {
    const auto* store = rest.empty() ? nullptr : rest[0].as<Store>();
    if (store == nullptr || store->buffer != first->buffer || store->indices != first->indices) return std::nullopt;
    auto product = narrow_product(*store, target);
    if (!product ||
        loop.width < dot_instruction(target, product->instruction->left, product->instruction->right, 1)->lanes() ||
        !is_true(product->left[1]) || !is_true(product->right[1]))
      return std::nullopt;
    if (lanes.varies(product->left)) std::swap(product->left, product->right);
    lefts.push_back(product->left);
    rights.push_back(product->right);
    const auto is_alike = [&](const Exprs& loads) {
      return loads.back().scalar() == loads[0].scalar() && lanes.varies(loads.back()) == lanes.varies(loads[0]) &&
             !reads(loads.back(), first->buffer);
    };
    if (!is_alike(lefts) || !is_alike(rights)) return std::nullopt;
    group = product->group();
  }
  const auto operand = [&](const Exprs& loads) {
    return loads.size() == 4 || is_float(total.scalar()) ? grouped(loads, lanes, loop)
                                                         : cast(Scalar::I16, grouped(loads, lanes, loop));
  };
  const Exprs cell = {lanes.at(first->indices[0], 0)};
  const Expr totals = load(first->buffer, total.scalar(), cell, boolean(true), static_cast<int>(loop.width));
  return Store{first->buffer, cell, dot(operand(lefts), operand(rights), totals)};
}

Body as_dots(Stmt stmt, const Lowering& lowering) {
  const Target& target = lowering.target;
  const auto* loop = stmt.as<For>();
  if (loop == nullptr || loop->kind != LoopKind::Vector) return only(std::move(stmt));
  Lanes lanes(loop->var, static_cast<int>(loop->width), target);
  lanes.loosely_checked = lowering.loosely_checked;
  Body dots;
  for (std::span<const Stmt> rest = loop->body; !rest.empty();) {
    auto store = take_group(rest, *loop, lanes, target);
    if (!store) return only(std::move(stmt));
    dots.emplace_back(*std::move(store));
  }
  return dots;
}

}  // namespace

Expr dot(const Expr& left, const Expr& right, const Expr& total) {
  return seal({.op = Op::Dot, .scalar = total.scalar(), .lanes = total.lanes(), .args = {left, right, total}});
}

std::optional<NarrowProduct> narrow_product(const Expr& value, const Expr& total, bool is_relaxed,
                                            const Target& target) {
  const bool is_fused = value.is(Op::Fma) && value[2] == total && is_relaxed;
  const bool is_whole = value.is(Op::Add) && value[0] == total && value[1].is(Op::Mul) && is_integer(value.scalar());
  if (bytes_of(value.scalar()) != 4 || !(is_fused || is_whole)) return std::nullopt;
  const Expr& factors = is_fused ? value : value[1];
  const auto is_narrow = [&](const Expr& e) {
    return e.is(Op::Cast) && e[0].is(Op::Load) && is_float(e[0].scalar()) == is_fused && e[0].scalar() != Scalar::Bool;
  };
  if (!is_narrow(factors[0]) || !is_narrow(factors[1])) return std::nullopt;
  const Scalar left = factors[0][0].scalar();
  const Scalar right = factors[1][0].scalar();
  const auto are_within = [&](std::initializer_list<Scalar> types) {
    return std::ranges::count(types, left) > 0 && std::ranges::count(types, right) > 0;
  };
  const Instruction* row = dot_instruction(target, left, right);
  // mix_signs gives bytes the signs that an instruction wants, and any can be widened.
  if (row == nullptr && are_within({Scalar::U8, Scalar::I8}) &&
      dot_instruction(target, Scalar::I16, Scalar::I16) != nullptr)
    row = dot_instruction(target, Scalar::U8, Scalar::I8);
  if (row == nullptr && are_within({Scalar::U8, Scalar::I8, Scalar::I16}))
    row = dot_instruction(target, Scalar::I16, Scalar::I16);
  return row != nullptr ? std::optional(NarrowProduct{factors[0][0], factors[1][0], row}) : std::nullopt;
}

std::optional<NarrowProduct> narrow_product(const Store& store, const Target& target) {
  const bool is_relaxed = store.origin && store.origin->statement.is_relaxed;
  return narrow_product(store.value, load(store.buffer, store.value.scalar(), store.indices), is_relaxed, target);
}

void match_instructions(Lowering& lowering) {
  rewrite(lowering.nest.body, [&](Stmt stmt) { return as_dots(std::move(stmt), lowering); });
  mix_signs(lowering);
}

}  // namespace plait
