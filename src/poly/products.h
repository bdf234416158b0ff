// Indices that hold products of sizes and counters, such as r * C + c, in forms that linear reasoning can use.
#pragma once

#include <optional>
#include <span>
#include <utility>

#include "ir/algorithm.h"

namespace plait {

// The factors of a product, in an order that does not depend on how it is bracketed. Anything else is its one factor.
Exprs factors_of(const Expr& atom);
// Their product as one atom, which is not multiplied out.
Expr whole_product(Exprs factors);

// An index that has passed a run-time check, as a polynomial in counters and sizes plus one unknown for its data. It
// may be written in i64 arithmetic that wraps, but a value that small has not wrapped.
Expr as_unwrapped(const Expr& index);

// With sizes taken out of its products, as in (r * H + y) * W + x. If it `shortens`, y * W - y is y * (W - 1).
Expr in_horner_form(const Expr& polynomial, const Exprs& sizes, bool shortens = false);
// The size and the other factor of one of that form's products.
std::optional<std::pair<Expr, Expr>> horner_parts(const Expr& product);

// What follows for two multiples of `size` from the order of their other factors.
Expr order_of_multiples(const Expr& size, const Expr& first, const Expr& first_factor, const Expr& second,
                        const Expr& second_factor);

// Solves `polynomial == cell` for the counters of `loops` that a size multiplies, as the digits of `cell`.
struct Digits {
  ExprMap<Expr> values;
  Expr condition;              // under which those make the two equal
  Expr facts = boolean(true);  // what is always true of the quotients and remainders in them
};
Digits digits_of(Expr polynomial, Expr cell, std::span<const Range> loops, const Signature& signature);

}  // namespace plait
