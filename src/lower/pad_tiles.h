// Which partial register tiles get code of their own.
#pragma once

#include <cstdint>

namespace plait {

// Whether running the last of `rows` rows as a whole tile would waste more than a shorter copy of the code is worth.
constexpr bool deserves_short_tile(int64_t rows, int64_t tile) {
  return rows > tile && 25 * ((tile - (rows % tile)) % tile) > rows;
}

}  // namespace plait
