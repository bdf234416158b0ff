// Where a tile's cells are: in which register of which thread, or in which bank of shared memory.
#pragma once

#include <span>
#include <string>

#include "layout/linear_map.h"

namespace plait {

constexpr int kLaneBits = 5;
constexpr int64_t kWarpLanes = 1 << kLaneBits;

// Register r of thread t holds the cell registers(r) ^ threads(t). A thread's number has its lane in the low bits and
// its warp above them. A cell's number has its coordinates side by side, the last lowest.
struct Layout {
  std::vector<int> dimension_bits;
  LinearMap registers;
  LinearMap threads;
  uint64_t idle = 0;  // a thread with any of these bits holds nothing of this tile

  [[nodiscard]] uint64_t cell_at(std::span<const int64_t> coordinates) const;
  [[nodiscard]] std::vector<int64_t> coordinates_of(uint64_t cell) const;
  // From the bits of a register and then of a thread.
  [[nodiscard]] LinearMap whole() const { return registers.joined(threads); }
  // How many times each cell is held: 1 where it has a unique owner.
  [[nodiscard]] int64_t copies() const;
};

// "{register: (0, 1) (8, 0); lane: (0, 2) ...}", with the cell that each bit leads to.
std::string to_string(const Layout& layout);

// From a cell's place in plain rows to its place when each row trades groups of cells. All are powers of two.
LinearMap swizzle_map(int64_t cells, int64_t row_cells, int64_t group_cells, int cell_bytes);

// The passes that shared memory needs beyond the fewest, when a warp's lanes each touch `bytes` at these addresses.
// An idle lane's is negative.
int64_t bank_conflicts(std::span<const int64_t> addresses, int64_t bytes);

}  // namespace plait
