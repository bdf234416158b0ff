// Linear maps over GF(2), between numbers taken as vectors of bits.
//
// The map with the columns {1, 2, 5} sends 6, which has bits 1 and 2, to 2 ^ 5 = 7. Which thread holds a cell, where a
// swizzle puts it and which bank it is in are all such maps, so one algebra composes, inverts and compares them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace plait {

struct LinearMap {
  std::vector<uint64_t> columns;  // the image of each bit

  static LinearMap identity(size_t bits);

  [[nodiscard]] size_t bits() const { return columns.size(); }
  [[nodiscard]] uint64_t operator()(uint64_t x) const;
  // This map applied to what `first` gives.
  [[nodiscard]] LinearMap after(const LinearMap& first) const;
  // The map whose input is this one's bits, and then those of `higher`.
  [[nodiscard]] LinearMap joined(const LinearMap& higher) const;
  // Some x with (*this)(x) == y. It uses no bit that lower ones can stand in for.
  [[nodiscard]] std::optional<uint64_t> solve(uint64_t y) const;
  [[nodiscard]] size_t rank() const;
  bool operator==(const LinearMap&) const = default;
};

}  // namespace plait
