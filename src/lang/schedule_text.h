// A schedule's text to directive lists: params are bound, and use and specialize are followed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/algorithm.h"
#include "ir/directive.h"
#include "lang/module.h"

namespace plait {

struct BoundSchedule {
  std::vector<Variant> variants;
  std::map<std::string, int64_t> params;                // the value that each took
  std::map<std::string, std::vector<int64_t>> choices;  // and those that it offers
};

// A param of an instance's schedule is set as instance.param.
BoundSchedule bind_schedule(const Module& module, const Algorithm& algorithm, const std::string& name,
                            const Bindings& bindings, const std::map<std::string, int64_t>& target_facts);

// Throws if a binding names neither a param nor a constant.
void check_bindings(const Module& module, const Bindings& bindings);

}  // namespace plait
