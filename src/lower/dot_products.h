// Sums of products of narrow numbers, which the table of instructions does several at a time.
#pragma once

#include <vector>

#include "ir/nest.h"
#include "target/instructions.h"

namespace plait {

// A 32-bit product of two numbers that were widened for it. Each is a load, or a byte that is computed from one.
struct NarrowProduct {
  Expr left;
  Expr right;
  const Instruction* instruction;

  // How many such products fill one lane. The instruction may take fewer, if it is one for wider numbers.
  [[nodiscard]] int group() const { return bytes_of(left.scalar()) == 1 && bytes_of(right.scalar()) == 1 ? 4 : 2; }
};

// `total` plus, in each lane, the products of one group of `left` and `right`.
Expr dot(const Expr& left, const Expr& right, const Expr& total);
Expr load_under(const Expr& factor);
// What `value` adds to `total`, if all of that is products for which the target has instructions.
std::vector<NarrowProduct> narrow_products(const Expr& value, const Expr& total, bool is_relaxed, const Target& target);
std::vector<NarrowProduct> narrow_products(const Store& store, const Target& target);

}  // namespace plait
