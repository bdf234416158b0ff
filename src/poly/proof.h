// The one proof. It judges a finished nest, whatever made it.
#pragma once

#include <string>
#include <vector>

#include "ir/nest.h"

namespace plait {

// Throws an illegal error, with a witness, unless the nest computes what its statements do in the algorithm's order.
void prove(const Nest& nest);

// Whether the quick tests alone prove it. A search for schedules can pass over what only the slow ones would.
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

// Why a proved nest is legal.
std::vector<Dependence> list_dependences(const Nest& nest);

}  // namespace plait
