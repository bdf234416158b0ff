// Values as terms over a call's input elements.
//
// A term is kept as a digest that equal terms share, beside the value that it has on sample data. Integer arithmetic is
// equal up to the laws of a ring, logic up to those of Boolean algebra, and minima and maxima up to their order. Float
// arithmetic must be the same operations in the same order, unless numerics are relaxed.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>

#include "ir/expr.h"

namespace plait::symbolic {

using Digest = std::array<int64_t, 2>;

struct Term {
  int64_t sample = 0;
  Digest digest{};
  // A minimum or maximum is a multiset of symbolic operands and one constant.
  uint64_t operands = 0;
  int64_t bound = 0;
  Op extreme = Op::Const;
  bool is_constant = true;
  bool steers = false;      // it is made from floats that steer, so an integer that is made from it is its sample
  bool is_rounded = false;  // it holds constants that were rounded in an order that relaxed numerics leave open
  bool is_tied = false;     // it holds one of two floats that steer and are equal, and a search may keep either
  bool has_zero = false;    // it is a float with +0 added, which may as well be added after any later addition
  bool is_junk = false;     // it is made from memory that nothing wrote

  static Term constant(int64_t bits) { return {.sample = bits, .digest = {bits, bits}}; }
  // `identity` tells it from every other symbol.
  static Term symbol(Scalar scalar, uint64_t identity, int64_t sample);
};

uint64_t mix(uint64_t a, uint64_t b);

class Algebra {
 public:
  explicit Algebra(bool is_relaxed) : is_relaxed_(is_relaxed) {}

  // As evaluate() in ir/evaluate.h, on terms.
  Term apply(Op op, Scalar result, Scalar operand, std::span<const Term> args);

 private:
  [[nodiscard]] Digest digest_of(Op op, Scalar result, Scalar operand, std::span<const Term> args) const;

  bool is_relaxed_;
  // Reordered sums have other samples, and must still steer the same way.
  std::map<Digest, int64_t> decisions_;
};

}  // namespace plait::symbolic
