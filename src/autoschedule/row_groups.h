// Which lets can be computed along with the rows of a later stage.
#pragma once

#include <optional>
#include <vector>

#include "autoschedule/draft.h"

namespace plait {

// How a stage moves as one loop of its group's root does.
struct Motion {
  size_t loop = 0;   // its own loop that follows
  double scale = 1;  // its iterations for each of the root's
  double halo = 0;   // in the root's iterations
  bool slides = false;
};

struct RowMember {
  Sketch* sketch = nullptr;
  Motion rows;
  std::optional<Motion> columns;  // absent if it needs whole rows
  // How it follows the root's next loops, for as long as it takes one iteration for each of theirs.
  std::vector<Motion> deeper;
  bool is_host = false;  // it runs all of its rows, as the root does, and lets are computed inside its loops

  // Whether its rows are the steps of a reduction.
  [[nodiscard]] bool sums_rows() const { return rows.loop >= sketch->statement->pure; }
};

// The root comes first, and readers before what they read.
using RowGroup = std::vector<RowMember>;

// If it `is_bold`, a group may have several hosts, and lets whose operands are written later. Only the proof can tell
// whether those are right.
std::vector<RowGroup> find_row_groups(Draft& draft, bool is_bold);

// Whether it runs along one long loop, with at most a few channels.
bool is_signal(const Sketch& sketch);

}  // namespace plait
