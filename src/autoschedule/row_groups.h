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
};

// The root comes first, and readers before what they read.
using RowGroup = std::vector<RowMember>;

// If it `is_bold`, lets join whose operands are written later, and only the proof can tell whether they may.
std::vector<RowGroup> find_row_groups(Draft& draft, bool is_bold);

// Whether its elements lie along one long loop, with at most a few channels.
bool is_signal(const Sketch& sketch);

}  // namespace plait
