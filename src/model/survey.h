// A nest as numbers: how often each loop runs, and how each access moves as it does. No solver is used.
#pragma once

#include <algorithm>
#include <map>
#include <set>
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
  std::map<std::string, int64_t> lengths;  // guesses for the scalars that say how much of an array is in use

  // Of an index or a condition. Data counts as 0, and tests on data as passing.
  [[nodiscard]] int64_t value(const Expr& e) const;
};

// One bit for each loop around a store, by its depth.
using LoopSet = uint64_t;
inline LoopSet loop_bit(size_t depth) { return LoopSet{1} << std::min<size_t>(depth, 63); }

// Reads of one buffer that differ by constants, or a write.
struct SurveyedAccess {
  std::string buffer;
  int element_bytes = 0;
  bool writes = false;
  int count = 1;                            // how many accesses it stands for
  std::vector<double> reach;                // on each dimension, the cells that one execution may touch
  std::vector<std::vector<double>> slopes;  // for each loop, how far each index moves in one iteration
  std::vector<double> steps;                // the same in elements of memory
  std::vector<double> strides;              // of its array's dimensions
  LoopSet loops = 0;                        // those that it depends on
  LoopSet irregular = 0;                    // those along which data moves it
  LoopSet clamped = 0;                      // those along which it stops at a border
  LoopSet held = 0;                         // those that it cannot leave, since it lies in the loop of a reduction
  double repeats = 1;                       // the steps of the reductions around it
  double elements = 0;                      // in the whole array
  bool is_smooth = true;                    // no input chooses it, so neighbours stay near each other
  bool is_target = false;                   // it is the element that the store writes

  [[nodiscard]] bool moves(size_t depth) const;
};

// The instructions of one kind that depend on one set of loops.
struct SurveyedOperations {
  enum class Kind : uint8_t { Arithmetic, Conversion, Division } kind = Kind::Arithmetic;
  LoopSet loops = 0;
  int bytes = 0;
  double count = 0;
};

// Tests and clamps on the counters. Lowering leaves them to the tiles at the ends of these loops.
struct SurveyedTests {
  LoopSet loops = 0;
  double count = 1;
  double ends = 2;  // how many of each loop's are concerned
};

struct SurveyedLoop {
  const For* loop = nullptr;
  double trips = 0;  // in a typical iteration of the loops around it
  LoopKind kind = LoopKind::Serial;
  double width = 0;        // of its lanes or copies, idle ones included
  bool is_uneven = false;  // its length changes from one run to the next
  bool is_fused = false;   // it continues the loop around it
  int64_t middle = 0;      // its counter in that iteration
};

struct SurveyedStore {
  const Store* store = nullptr;
  std::vector<SurveyedLoop> loops;
  std::vector<SurveyedAccess> accesses;  // the write is last
  std::vector<SurveyedOperations> operations;
  std::vector<SurveyedTests> tests;
  double latency = 0;    // the cycles from reading its own array to its result
  LoopSet carried = 0;   // the loops along which it reads what it has just written
  LoopSet branches = 0;  // those along which a test on data that it is the first to make may change
  bool is_reorderable = false;

  [[nodiscard]] double executions() const;
  // The bytes, in whole cache lines, that `access` touches while the loops from `depth` inwards run.
  [[nodiscard]] double footprint(const SurveyedAccess& access, size_t depth, double line_bytes) const;
};

struct SurveyedArrays {
  // For each, the elements between neighbours along each dimension, and last how many it has.
  std::map<std::string, std::vector<double>> strides;
  std::set<std::string> index_tables;  // the lets that no input goes into
};

struct Survey {
  std::vector<SurveyedStore> stores;  // those that a typical iteration runs, in order
  std::map<std::string, double> allocated_bytes;
  std::map<std::string, size_t> allocation_depths;
  std::map<std::string, Memory> memories;
  SurveyedArrays arrays;
  Iteration sizes;
};

Survey survey(const Nest& nest, const TypicalSizes& typical = {});
// One store that is in no nest yet. Each of `loops` stands at its value in `at`.
SurveyedStore survey_store(const Store& store, const Expr& condition, const Exprs& loops, const Iteration& at,
                           const SurveyedArrays& arrays);

}  // namespace plait
