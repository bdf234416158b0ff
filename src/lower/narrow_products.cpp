// Finds the products of narrow numbers in a step of a sum.
#include <algorithm>

#include "lower/dot_products.h"

namespace plait {
namespace {

// An integer that one byte of memory decides, as a weight of four bits is. `bits` computes it in a byte.
struct Field {
  Expr bits;
  int64_t least = 0;
  int64_t most = 0;

  [[nodiscard]] bool fits(Scalar type) const {
    return least >= static_cast<int64_t>(lowest_of(type)) && most <= static_cast<int64_t>(highest_of(type));
  }
};

std::optional<Field> field_in(const Expr& e) {
  const Scalar type = e.scalar();
  if (!is_integer(type) || type == Scalar::Bool || bytes_of(type) > 4 || e->args.empty()) return std::nullopt;
  if (e.is(Op::Load)) {
    if (bytes_of(type) > 1) return std::nullopt;
    return Field{e, static_cast<int64_t>(lowest_of(type)), static_cast<int64_t>(highest_of(type))};
  }
  const std::optional<Field> inner = field_in(e[0]);
  if (!inner || e.is(Op::Cast)) return inner && inner->fits(type) ? inner : std::nullopt;
  const std::optional<int64_t> number = e->args.size() == 2 ? e[1].integer() : std::nullopt;
  if (!number) return std::nullopt;
  const Scalar own = inner->bits.scalar();
  Field result{apply(e->op, {inner->bits, constant(own, wrap_integer(own, *number))})};
  if (e.is(Op::BitAnd) && *number >= 0) {
    result.most = *number;
  } else if (e.is(Op::Shr) && *number >= 0 && *number < 8) {
    result = {result.bits, inner->least >> *number, inner->most >> *number};
  } else if (e.is(Op::Add) || e.is(Op::Sub)) {
    const int64_t shift = e.is(Op::Add) ? *number : -*number;
    result = {result.bits, inner->least + shift, inner->most + shift};
  } else {
    return std::nullopt;
  }
  const Scalar byte = result.least < 0 ? Scalar::I8 : Scalar::U8;
  result.bits = bitcast(byte, result.bits);
  return result.fits(type) && result.fits(byte) ? std::optional(result) : std::nullopt;
}

// The narrow number that `e` widens, if there is one.
Expr narrow_factor(const Expr& e) {
  if (e.is(Op::Cast) && e[0].is(Op::Load) && bytes_of(e[0].scalar()) == 2 &&
      is_float(e[0].scalar()) == is_float(e.scalar()))
    return e[0];
  const std::optional<Field> field = field_in(e);
  return field ? field->bits : Expr();
}

const Instruction* instruction_for(Scalar left, Scalar right, const Target& target) {
  const auto are_within = [&](std::initializer_list<Scalar> types) {
    return std::ranges::count(types, left) > 0 && std::ranges::count(types, right) > 0;
  };
  if (const Instruction* own = dot_instruction(target, left, right)) return own;
  // mix_signs gives bytes the signs that an instruction wants, and any can be widened.
  const Instruction* of_pairs = dot_instruction(target, Scalar::I16, Scalar::I16);
  const Instruction* mixed = dot_instruction(target, Scalar::U8, Scalar::I8);
  if (of_pairs != nullptr && mixed != nullptr && are_within({Scalar::U8, Scalar::I8})) return mixed;
  return are_within({Scalar::U8, Scalar::I8, Scalar::I16}) ? of_pairs : nullptr;
}

bool add_products(const Expr& sum, const Target& target, std::vector<NarrowProduct>& products) {
  if (sum.is(Op::Add) && is_integer(sum.scalar()))
    return add_products(sum[0], target, products) && add_products(sum[1], target, products);
  if (!sum.is(is_float(sum.scalar()) ? Op::Fma : Op::Mul)) return false;
  const Expr left = narrow_factor(sum[0]);
  const Expr right = narrow_factor(sum[1]);
  const Instruction* row = left && right ? instruction_for(left.scalar(), right.scalar(), target) : nullptr;
  if (row != nullptr) products.push_back({left, right, row});
  return row != nullptr && products.back().group() == products[0].group();
}

}  // namespace

Expr load_under(const Expr& factor) { return factor.is(Op::Load) ? factor : load_under(factor[0]); }

std::vector<NarrowProduct> narrow_products(const Expr& value, const Expr& total, bool is_relaxed,
                                           const Target& target) {
  const bool is_fused = value.is(Op::Fma) && value[2] == total && is_relaxed;
  const bool is_whole = value.is(Op::Add) && value[0] == total && is_integer(value.scalar());
  std::vector<NarrowProduct> products;
  if (bytes_of(value.scalar()) != 4 || !(is_fused || is_whole) ||
      !add_products(is_fused ? value : value[1], target, products))
    return {};
  return products;
}

std::vector<NarrowProduct> narrow_products(const Store& store, const Target& target) {
  const bool is_relaxed = store.origin && store.origin->statement.is_relaxed;
  return narrow_products(store.value, load(store.buffer, store.value.scalar(), store.indices), is_relaxed, target);
}

}  // namespace plait
