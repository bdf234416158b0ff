// The instructions that multiply narrow numbers and add up their products.
#pragma once

#include <string_view>

#include "support/scalar.h"
#include "target/target.h"

namespace plait {

// Each 32-bit lane of its result is the sum of the products of the elements of `left` and `right` that lie in that
// lane. Integers wrap, so their order makes no difference. Floats are rounded in the instruction's own way.
struct Instruction {
  std::string_view mnemonic;
  std::string_view level;
  std::string_view feature;  // empty if the level has it
  int bytes;                 // of a register
  Scalar left;
  Scalar right;
  bool accumulates;  // its first operand is a total to add to
  double cost;       // in the target's multiply-adds of floats
  std::string_view intrinsic;

  [[nodiscard]] int group() const { return 4 / bytes_of(left); }
  [[nodiscard]] int lanes() const { return bytes / 4; }
};

// The cheapest for each lane, of those that take these types in either order. It has no more than `lanes`, if it can.
const Instruction* dot_instruction(const Target& target, Scalar a, Scalar b, int lanes = INT32_MAX);

}  // namespace plait
