// What the search chose between.
#pragma once

#include <string>
#include <vector>

#include "target/target.h"

namespace plait {

// One way to run a statement, or one value of a knob, and what the cost made of it.
struct Alternative {
  std::string description;
  double cycles = 0;
  std::string limit;
  bool is_refused = false;  // by the proof
};

struct Decision {
  std::string knob;
  std::vector<Alternative> alternatives;
  size_t chosen = 0;
};

// For each decision, the winner and those that came next, with their modelled times.
std::string decisions_text(const std::vector<Decision>& decisions, const Target& target);

}  // namespace plait
