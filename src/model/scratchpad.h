// The model for a machine like a GPU, whose fast memory holds only what the schedule puts there.
#pragma once

#include <optional>

#include "model/model.h"

namespace plait {

struct Scratchpad {
  // Each second.
  struct Rates {
    double flops = 0;
    double off_chip_bytes = 0;
    double on_chip_bytes = 0;
  };

  double capacity = 0;         // in bytes, for one block
  std::optional<Rates> rates;  // without these, the model gives no times and no limit
};

// What is shared is on the chip, unless together it overflows; then it is all off the chip. In a nest that binds no
// loops, any copy or stage inside a loop counts as shared, but for write copies. There are no caches, and enough blocks
// to fill the machine. The one level is called "shared".
Model scratchpad_model(const Nest& nest, const Scratchpad& machine);

}  // namespace plait
