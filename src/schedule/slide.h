// Sliding windows: an iteration computes only what the one before did not leave.
#pragma once

#include <optional>

#include "schedule/placed.h"

namespace plait {

struct Slide {
  size_t depth = 0;                 // of the outermost loop along which values are kept
  std::optional<size_t> dimension;  // the one that moves, if any does
  bool rising = true;
};

// Shrinks `box` to what is new in each iteration of a loop of `context` from `storage_depth` inwards. That loop starts
// early enough to fill the window, so every iteration does the same work. Does nothing where the box does not move
// simply.
std::optional<Slide> slide(Box& box, std::vector<Range>& context, size_t storage_depth, Plan& plan);

}  // namespace plait
