// The model for a machine like a GPU, whose fast memory holds only what the schedule puts there.
#pragma once

#include "model/model.h"

namespace plait {

struct Scratchpad {
  double capacity = 0;            // in bytes, for one block
  double peak_flops = 0;          // each second
  double off_chip_bandwidth = 0;  // bytes a second
  double on_chip_bandwidth = 0;
};

// What is allocated inside a loop is on the chip, unless together it overflows; then it is all off the chip. Write
// copies are registers. There are no caches, and enough blocks to fill the machine. The one level is called "shared".
Model scratchpad_model(const Nest& nest, const Scratchpad& machine);

}  // namespace plait
