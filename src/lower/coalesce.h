// Accesses whose lanes are not side by side, as dense accesses and shuffles.
#pragma once

#include "ir/nest.h"
#include "target/target.h"

namespace plait {

// Up to this stride, whole vectors and a shuffle beat single loads.
constexpr int64_t kWidestShuffledStride = 4;

// What a Gather's `value` says of its offsets.
enum class Spread : uint8_t {
  Unknown,
  Even,    // each lane is one stride further on; coalescing replaces these, unless they are masked and far apart
  Smooth,  // no input chooses them, so neighbours are likely to be near each other
};

// The offsets of lanes that are `stride` apart, and that stride again.
Expr even_offsets(const Expr& stride, int lanes);
Expr stride_of_offsets(const Expr& offsets);

// One vector for each list of offsets from `start`, taken from whole vectors that reach past none of their ends. `like`
// is a read of the array. A predicate with lanes holds for each list alike.
Exprs shuffled_loads(const Expr& like, const Expr& start, const std::vector<std::vector<int64_t>>& offsets,
                     const Expr& predicate);

// share_taps.cpp: takes the middle taps of a stencil from the loads of its outer ones.
Expr with_shared_taps(const Expr& value, const Target& target);

}  // namespace plait
