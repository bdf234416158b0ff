// Decides which statements share loops, on CPUs and GPUs. Each kind of fusion only finds what could, and offers it.
#pragma once

#include "autoschedule/draft.h"

namespace plait {

// A knob that the search turns off if that cuts the cost to the share `gain`. One with no name is always on.
struct Switch {
  std::string name;
  double gain = 0;
};

struct Grouping {
  Switch knob;
  Sketches members;  // those that it gives their loops
  std::function<void()> write;
  bool needs_proof = true;
};

// Whether a fusion with this knob would be tried.
bool is_wanted(Draft& draft, const Switch& knob);
// Writes it if it is wanted and the proof agrees, and says whether it did.
bool offer(Draft& draft, const Grouping& grouping);

// Forms the groups, and gives each its loops.
void write_schedule(Draft& draft);

}  // namespace plait
