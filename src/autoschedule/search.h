// The search: from the usual value of every knob, it turns one at a time and keeps what the cost favours.
#pragma once

#include "autoschedule/draft.h"

namespace plait {

// One point of the space behind auto, and the knobs that lead to its neighbours.
struct Proposal {
  Directives directives;
  std::vector<Knob> knobs;
  std::vector<Decision> decisions;
  Choices choices;
  double cycles = 0;  // once it has been judged
};
Proposal propose(Problem& problem, const Choices& choices, int caution = 0);

Cost cost_under(const Problem& problem, const Directives& directives);
// The same, where `nest` is what those directives make.
Cost cost_under(const Problem& problem, const Directives& directives, const Nest& nest);
Proposal search(Problem& problem, int caution = 0);

}  // namespace plait
