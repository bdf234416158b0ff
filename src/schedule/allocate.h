// Decides where each let, var and copy is allocated, and its shape there.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schedule/resolver.h"

namespace plait {

struct Allocation {
  std::string name;
  size_t depth = 0;  // the number of loops around it
  // Its first and last users, as positions in the order of the nest.
  size_t first = 0;
  size_t last = 0;
  Storage storage;
};

// `order` is every statement that runs, in the order of the nest.
std::vector<Allocation> plan_allocations(Plan& plan, Resolver& resolver, const PlacedList& order);

}  // namespace plait
