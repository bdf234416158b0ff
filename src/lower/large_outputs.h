// Outputs that would leave the cache before anyone used them.
#pragma once

#include "ir/algorithm.h"
#include "target/target.h"

namespace plait {

constexpr int64_t large_output_bytes(const Target& target) { return target.l3_bytes / 4; }

inline Expr is_large_output(const Buffer& array, const Target& target) {
  Expr bytes = bytes_of(array.scalar);
  for (const Expr& extent : array.extents) bytes = bytes * extent;
  return array.kind == BufferKind::Output ? le(large_output_bytes(target), bytes) : boolean(false);
}

}  // namespace plait
