// What earlier runs left behind: stored winners and cached code.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compile/compile.h"

namespace plait {

struct Wanted {
  const Module& module;
  std::string kernel;
  // Empty for the stored winner, or else auto. "tuned" is the winner too, unless the module has its own.
  std::string schedule;
  SizeValues sizes;
  Bindings bindings;
  Target target;
};

// Makes use of a schedule of a module. For a stored winner, that is a module that holds it.
using ScheduleUser = std::function<void(const Module& module, const std::string& schedule)>;

struct Chosen {
  std::string schedule;
  std::vector<std::string> notes;  // what was taken from the records, or passed over
};

// A stored winner is only text, which `use` must prove. If it throws, and no schedule was named, it is given auto.
Chosen choose_schedule(const Wanted& wanted, PassTimes& times, const ScheduleUser& use);

// Whether "tuned" would name a stored winner.
bool has_stored_winner(const Wanted& wanted);

struct Loaded {
  Algorithm declared;  // as it is elaborated
  std::unique_ptr<Executable> executable;
  bool was_cached = false;
};

// The code for a named schedule, from the cache if it is there. If it is not, `prove` gives its nests.
Loaded load_cached(const Wanted& wanted, const LowerOptions& options, PassTimes& times,
                   const std::function<ProvedNests()>& prove);

}  // namespace plait
