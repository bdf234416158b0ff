// A proved nest to the form that back ends read.
//
// Phase in ir/nest.h says what is left afterwards. An argument's index counts from its first cell, an Index is always a
// scalar, and an Allocate has a constant size unless it is on the heap.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/nest.h"
#include "support/profile.h"
#include "target/target.h"

namespace plait {

// What a profiling build records. Counter n belongs to entry n of profiled_stages().
// TimeOfGroups times each group whole, under the name of its main stage, and is Time for a kernel without groups.
enum class Measure : uint8_t { Nothing, Time, Points, Memory, TimeOfGroups };

// The two halves of a kernel with bound arguments.
// Keep prepares, and also copies those arguments.
enum class Half : uint8_t { Both, Prepare, Keep, Run };

struct LowerOptions {
  bool sanitize = false;
  Measure measure = Measure::Nothing;
  std::string stop_after;  // the name of a pass
  // Is shown each variant's nest after each pass.
  std::function<void(const Nest& nest, const std::string& pass)> watch;
  // The back end can run an Invoke, so a kernel's equal groups may stay one nest.
  bool keeps_groups = false;
  Half half = Half::Both;
  // If it is given, it gathers the stages of all variants, and counter n belongs to its entry n.
  std::vector<std::string>* stages = nullptr;
};

// Variants are tried in order; the last one's condition is true.
Nest lower(std::vector<std::pair<Expr, Nest>> variants, const Target& target, const LowerOptions& options,
           PassTimes& times);

// Lowered code with more is a limit error.
constexpr size_t most_operations(size_t statements) { return 100000 + (2000 * statements); }

std::vector<std::string> pass_names();
// The pass that now does the work of one that an earlier release named.
std::string current_pass_name(const std::string& name);
std::vector<std::string> profiled_stages(const Nest& nest);

}  // namespace plait
