// The schedule called auto: what the rules write, with the model deciding their close calls.
#pragma once

#include "autoschedule/choose.h"
#include "autoschedule/draft.h"

namespace plait {

// One point of the space behind auto, and the knobs that lead to its neighbours.
struct Proposal {
  Directives directives;
  std::vector<Knob> knobs;
};
Proposal propose(Problem& problem, const Choices& choices, int caution = 0);

// Never fails on a valid kernel: what is refused is replaced by something plainer, down to naive, with a note.
Scheduled schedule_automatically(const Algorithm& algorithm, const Target& target, PassTimes& times);

}  // namespace plait
