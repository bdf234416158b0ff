// One random program under one schedule, and the two ways of judging it. A fault is thrown as an internal error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compile/compile.h"

namespace plait {

// More copies of statements than this only slow the test down.
constexpr int64_t kMostCopies = 40;

// How a trial is run, apart from its text.
struct Conditions {
  bool walks = false;  // the walk judges the proof; otherwise the interpreter judges the code
  bool fixes_sizes = true;
  bool sanitizes = false;
  bool is_automatic = false;
  bool is_narrow = false;   // compiled for x86-64-v3, which has few masks
  bool is_compiled = true;  // otherwise only the checker judges the code
  int64_t height = 0;
  int64_t width = 0;
  int64_t depth = 1;
  uint64_t seed = 0;
  const char* gpu = nullptr;  // the target, if it is one

  [[nodiscard]] SizeValues sizes() const { return {{"H", height}, {"W", width}, {"K", depth}}; }
  [[nodiscard]] SizeValues known() const { return fixes_sizes ? sizes() : SizeValues(); }
  [[nodiscard]] Target target() const;
};

// The nest, if the proof accepts a schedule. Where the conditions ask for it, the walk must agree.
std::optional<Nest> accepted_nest(const Algorithm& algorithm, const Directives& directives,
                                  const Conditions& conditions, int64_t most_copies = kMostCopies);

// Halves the largest size until the kernel runs no more than `most` statements.
void limit_work(const Module& module, Conditions& conditions, double most);

// What a call gets: indices that are valid if any sample's are, and otherwise data of every magnitude.
Arguments arguments_for(const Algorithm& algorithm, const SizeValues& sizes, const Conditions& conditions);

// Runs the lowered nests on symbols, compiles them, and calls them on guarded arrays: with the given sizes and, if
// those are not fixed, with others.
void compare_with_interpreter(const Algorithm& algorithm, ProvedNests nests, const Conditions& conditions);

// All of the above for the schedule `drawn` in a file's text, or for auto. Returns false if auto had to fall back.
bool run_trial(const std::string& text, const Conditions& conditions);

}  // namespace plait
