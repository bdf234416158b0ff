// The one proof. It judges a finished nest, whatever made it.
#pragma once

#include <string>
#include <vector>

#include "ir/nest.h"

namespace plait {

// Throws an illegal error, with a witness, unless the nest computes what the algorithm does.
void prove(const Algorithm& algorithm, const Nest& nest);

// The first half of that: each store is a statement of the algorithm, whatever has been inlined, copied or factored.
void prove_statements(const Algorithm& algorithm, const Nest& nest);

// Whether the quick tests alone prove the other half, that those statements run in an order that keeps their values. A
// search for schedules can pass over what only the slow ones would.
bool is_quickly_proved(const Nest& nest);

struct Dependence {
  std::string kind;  // "flow", "anti" or "output"
  std::string array;
  std::string from;
  std::string to;
  std::vector<std::string> distance;  // along the loops that the two share in the algorithm: a number, +, - or *
  std::vector<std::string> carriers;  // the loops of the nest that put them in order; "" for the order of the text
  bool reorderable = false;
};

struct Dependences {
  std::vector<Dependence> listed;
  bool is_whole =
      true;  // otherwise an array has too many pairs of accesses, and only those that stand close are listed
};

// Why a proved nest is legal.
Dependences list_dependences(const Nest& nest);

}  // namespace plait
