// A schedule's name to proved nests: the file's own, naive, or auto.
#pragma once

#include <string>
#include <vector>

#include "autoschedule/decision.h"
#include "compile/compile.h"
#include "lang/schedule_text.h"

namespace plait {

struct Scheduled {
  std::vector<Variant> variants;
  ProvedNests nests;
  std::vector<std::string> notes;   // what auto tried and had to give up
  std::vector<Decision> decisions;  // those of its last variant
};

Scheduled schedule_kernel(const Module& module, const Algorithm& algorithm, const std::string& name,
                          const Bindings& bindings, const Target& target, PassTimes& times);

// Text that, added to the kernel's file, defines `name` as exactly this schedule.
std::string schedule_text(const std::vector<Variant>& variants, const std::string& name, const Algorithm& algorithm);

}  // namespace plait
