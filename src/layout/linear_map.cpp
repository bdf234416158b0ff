#include "layout/linear_map.h"

#include <utility>

namespace plait {
namespace {

// An image, and an input that gives it.
using Pair = std::pair<uint64_t, uint64_t>;

Pair reduced(Pair pair, const std::vector<Pair>& basis) {
  for (const auto& [image, input] : basis) {
    if ((pair.first ^ image) < pair.first) pair = {pair.first ^ image, pair.second ^ input};
  }
  return pair;
}

// No image holds the highest bit of one before it.
std::vector<Pair> basis_of(const LinearMap& map) {
  std::vector<Pair> basis;
  for (size_t bit = 0; bit < map.bits(); ++bit) {
    if (const Pair rest = reduced({map.columns[bit], uint64_t{1} << bit}, basis); rest.first != 0)
      basis.push_back(rest);
  }
  return basis;
}

}  // namespace

LinearMap LinearMap::identity(size_t bits) {
  LinearMap map;
  for (size_t bit = 0; bit < bits; ++bit) map.columns.push_back(uint64_t{1} << bit);
  return map;
}

uint64_t LinearMap::operator()(uint64_t x) const {
  uint64_t y = 0;
  for (size_t bit = 0; bit < bits(); ++bit) y ^= ((x >> bit) & 1) != 0 ? columns[bit] : 0;
  return y;
}

LinearMap LinearMap::after(const LinearMap& first) const {
  LinearMap map;
  for (const uint64_t column : first.columns) map.columns.push_back((*this)(column));
  return map;
}

LinearMap LinearMap::joined(const LinearMap& higher) const {
  LinearMap map = *this;
  map.columns.insert(map.columns.end(), higher.columns.begin(), higher.columns.end());
  return map;
}

std::optional<uint64_t> LinearMap::solve(uint64_t y) const {
  const auto [rest, x] = reduced({y, 0}, basis_of(*this));
  return rest == 0 ? std::optional(x) : std::nullopt;
}

size_t LinearMap::rank() const { return basis_of(*this).size(); }

}  // namespace plait
