// A proved nest to the form that back ends read.
//
// Afterwards there are only serial and parallel loops. Every buffer has one index, in elements; an argument's counts
// from its first cell. Expressions are eager, and hold none of Opaque, Checked, Fold, Inlined and the transcendental
// functions. An Index is always a scalar. The only operation on f16 is a cast from or to f32, and bf16 has none; both
// are otherwise only loaded, stored, selected, shuffled and bitcast. Every Allocate has a memory other than Auto, and a
// constant size unless that is the heap.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/nest.h"
#include "support/profile.h"
#include "target/target.h"

namespace plait {

// What a profiling build records. Counter n belongs to entry n of profiled_stages().
enum class Measure : uint8_t { Nothing, Time, Points, Memory };

struct LowerOptions {
  bool sanitize = false;
  Measure measure = Measure::Nothing;
  std::string stop_after;  // the name of a pass
};

// Variants are tried in order; the last one's condition is true.
Nest lower(std::vector<std::pair<Expr, Nest>> variants, const Target& target, const LowerOptions& options,
           PassTimes& times);

std::vector<std::string> pass_names();
std::vector<std::string> profiled_stages(const Nest& nest);

}  // namespace plait
