// A judge that shares nothing with the proof: it runs a nest of known sizes, one access at a time.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/nest.h"
#include "runtime/arguments.h"

namespace plait {

struct Walked {
  using Instance = std::pair<std::string, std::vector<int64_t>>;  // a stage and its iteration

  // The first access outside its storage, read of a cell that holds nothing, or race. Empty if there is none.
  std::string offence;
  // What each instance computed. For a step of a sum, that is what it added.
  std::multimap<Instance, uint64_t> values;
  std::set<Instance> assignments;  // those that ran, of statements other than lets
};

// Writes the outputs and inout arrays of `arguments`. The nest must come from an affine program.
Walked walk_nest(const Nest& nest, Arguments& arguments);

}  // namespace plait
