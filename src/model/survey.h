// A nest as numbers: how often each loop runs, and how each access moves as it does. No solver is used.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/nest.h"

namespace plait {

// A size that is not known is taken to be this.
constexpr int64_t kTypicalSize = 1024;

struct TypicalSizes {
  int64_t usual = kTypicalSize;
  ExprMap<int64_t> own;  // those that differ
};

// Values for loop variables. Any other variable is a size that is not known.
struct Iteration {
  int64_t typical_size = kTypicalSize;
  ExprMap<int64_t> at;

  // Of an index or a condition. Data counts as 0, and tests on data as passing.
  [[nodiscard]] int64_t value(const Expr& e) const;
};

// Reads of one buffer that differ by constants, or a write.
struct SurveyedAccess {
  std::string buffer;
  int element_bytes = 0;
  bool writes = false;
  int count = 1;                            // how many accesses it stands for
  std::vector<double> reach;                // on each dimension, the cells that one execution may touch
  std::vector<std::vector<double>> slopes;  // for each loop, how far each index moves in one iteration

  [[nodiscard]] bool moves(size_t depth) const;
};

struct SurveyedLoop {
  const For* loop = nullptr;
  double trips = 0;  // in a typical iteration of the loops around it
};

struct SurveyedStore {
  const Store* store = nullptr;
  std::vector<SurveyedLoop> loops;
  std::vector<SurveyedAccess> accesses;

  [[nodiscard]] double executions() const;
  // The bytes, in whole cache lines, that `access` touches while the loops from `depth` inwards run.
  [[nodiscard]] double footprint(const SurveyedAccess& access, size_t depth, double line_bytes) const;
};

struct Survey {
  std::vector<SurveyedStore> stores;  // those that a typical iteration runs, in order
  std::map<std::string, double> allocated_bytes;
  std::map<std::string, size_t> allocation_depths;
  std::map<std::string, Memory> memories;
};

Survey survey(const Nest& nest, const TypicalSizes& typical = {});

}  // namespace plait
