// What the search chose between.
#pragma once

#include <string>
#include <vector>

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

}  // namespace plait
