// A judge that shares nothing with the proof: it runs a nest of known sizes, one access at a time.
#pragma once

#include <map>
#include <optional>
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
  // What each instance computed. For a step of a sum, that is what it added, on top of the value that the sum began
  // with.
  std::multimap<Instance, uint64_t> values;
  std::set<Instance> assignments;  // those that ran, of statements other than lets

  struct Moment {
    const Statement* statement = nullptr;
    std::vector<int64_t> iteration;
  };
  struct Change {
    Moment moment;
    std::optional<int64_t> before;
    int64_t after = 0;
  };
  using Cell = std::pair<std::string, std::vector<int64_t>>;
  std::map<Cell, std::vector<Change>> changes;  // in the order in which they ran
};

// Writes the outputs and inout arrays of `arguments`. The nest must come from an affine program. With `meant`, the walk
// of the program as written, each point of a let must read what it would there, even a point that only this nest
// computes.
Walked walk_nest(const Nest& nest, Arguments& arguments, const Walked* meant = nullptr);

}  // namespace plait
