// The cheapest way to bring a tile in registers from one layout to another.
#pragma once

#include <optional>
#include <string_view>

#include "layout/layout.h"

namespace plait {

struct Conversion {
  enum class Kind : uint8_t { Moves, Shuffles, SharedMemory } kind = Kind::Moves;

  // Moves and shuffles take one round for each new register. In round n, lane l offers its old register
  // offered(n) ^ offered_by_lane(l), and takes what lane partner(n) ^ partner_by_lane(l) offers as its new register
  // n ^ turn(l).
  LinearMap offered;
  LinearMap offered_by_lane;
  LinearMap partner;
  LinearMap partner_by_lane;
  LinearMap turn;

  // Where in shared memory the old and the new registers go. The inputs are as for Layout::whole().
  LinearMap written;
  LinearMap read;
  int64_t cells = 0;

  // What one tile costs: bytes that leave their thread's registers, instructions in each warp, and extra passes of
  // shared memory in each warp.
  int64_t bytes = 0;
  int64_t instructions = 0;
  int64_t bank_conflicts = 0;
};

std::string_view to_string(Conversion::Kind kind);

// `from` must have a unique owner for each cell. Threads that differ in the bits `apart` work on different tiles.
// Nothing is returned if `to` has a cell that `from` lacks.
std::optional<Conversion> plan_conversion(const Layout& from, const Layout& to, uint64_t apart, int cell_bytes,
                                          bool has_shuffles);

}  // namespace plait
