// Sums in order whose total can plainly grow so large that it no longer takes in their terms.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/algorithm.h"

namespace plait {

struct LossySum {
  Span where;
  std::string message;
  std::string hint;
};

// `sizes` are those of a call, where they are known.
std::vector<LossySum> lossy_sums(const Algorithm& algorithm, const std::map<std::string, int64_t>& sizes);

}  // namespace plait
