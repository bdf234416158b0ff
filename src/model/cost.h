// The one cost: what a nest asks of a machine, as counts, and the time that fitted weights make of those.
#pragma once

#include <array>

#include "model/traffic.h"

namespace plait {

// Each is counted for the busiest thread.
enum class Term : uint8_t {
  Busiest,  // the cycles of the unit that has most to do
  Arithmetic,
  Loads,
  Stores,
  SplitLines,  // vectors that lie across two cache lines
  Shuffles,
  Transposes,  // the shuffles of those
  GatheredLanes,
  ScatteredLanes,
  Tests,     // those on counters, in the tiles at borders
  Branches,  // those on data, which lanes make without one
  Latency,   // the cycles for which a chain of results leaves the units idle
  Spills,
  Iterations,
  Entries,
  UnevenEntries,
  LaneSums,
  Conflicts,  // accesses to rows that evict each other from one set of L1
  Code,
  L1Lines,
  L2Lines,
  L3Lines,
  NearJumps,    // lines from beyond L1 that no prefetcher foresees
  Jumps,        // those from beyond L2
  Streams,      // lines from beyond L2, times the log of how many rows they come from at once
  Waiting,      // the cycles for which memory outlasts the work
  Seams,        // lines at the ends of a thread's part of each row, where that is written once
  SharedLines,  // those that pass between cores from one parallel step to the next
  ParallelSteps,
  Teams,
  Count
};
constexpr size_t kTerms = static_cast<size_t>(Term::Count);
const char* name_of(Term term);

struct Cost {
  std::array<double, kTerms> counts{};
  double registers = 0;
  const char* busiest_unit = "arithmetic";

  double& operator[](Term term) { return counts.at(static_cast<size_t>(term)); }
  double operator[](Term term) const { return counts.at(static_cast<size_t>(term)); }
  Cost& operator+=(const Cost& other);
  [[nodiscard]] double cycles() const;
  // What most of them are spent on.
  [[nodiscard]] const char* limit() const;
};

// With all of its data in L1. No cost with memory is less.
Cost cost_in_core(const SurveyedStore& store, const Target& target);
Cost cost_of(const Survey& survey, const Target& target);
// The lines that `access` touches in all runs of the loops from `depth` inwards, each run counted apart.
double lines_of_steps(const SurveyedStore& store, const SurveyedAccess& access, size_t depth, const Target& target);

// The bytes a cycle that one core gets into L1, L2 and L3.
constexpr std::array kBandwidths = {32.0, 16.0, 6.0};

}  // namespace plait
