// Judges what the passes make of proved nests, by running it on symbols.
#pragma once

#include <string>

#include "compile/compile.h"
#include "symbolic/checker.h"

namespace plait {

class LoweringCheck {
 public:
  // A GPU's nests are judged as they are scheduled, for its emulator runs what comes after.
  LoweringCheck(ProvedNests nests, Target target, LowerOptions options = {});

  // What is wrong with the final code at the checker's sizes, and the first pass after which it is; empty if nothing
  // is.
  [[nodiscard]] std::string fault(const symbolic::Checker& checker) const;
  // The same, but it looks after every pass, and so finds a fault that a later one hides.
  [[nodiscard]] std::string fault_after_any_pass(const symbolic::Checker& checker) const;

 private:
  ProvedNests nests_;
  Target target_;
  LowerOptions options_;
  Nest lowered_;
};

}  // namespace plait
