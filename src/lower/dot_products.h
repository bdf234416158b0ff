// Sums of products of narrow integers, which x86 does several at a time.
#pragma once

#include <optional>

#include "ir/expr.h"
#include "target/target.h"

namespace plait {

// A 32-bit product of two loads that were widened for it.
struct NarrowProduct {
  Expr left;
  Expr right;

  // How many such products fill one lane.
  [[nodiscard]] int group() const { return bytes_of(left.scalar()) == 1 && bytes_of(right.scalar()) == 1 ? 4 : 2; }
};

// `total` plus, in each lane, the products of one group of `left` and `right`.
Expr dot(const Expr& left, const Expr& right, const Expr& total);
// What `value` adds to `total`, if that is a product for which the target has dot instructions.
std::optional<NarrowProduct> narrow_product(const Expr& value, const Expr& total, const Target& target);
// Whether one instruction multiplies unsigned by signed bytes and adds them up, without saturating.
bool has_byte_dots(const Target& target);

}  // namespace plait
