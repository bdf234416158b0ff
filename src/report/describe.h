// The parts of a report, as JSON. docs/reports.md defines the fields. What is not known is left out.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/directive.h"
#include "model/scratchpad.h"
#include "report/machine_code.h"
#include "support/json.h"
#include "support/profile.h"

namespace plait {

using ParamValues = std::map<std::string, int64_t>;

struct AppliedSchedule {
  const Algorithm& algorithm;
  const Directives& directives;
  const ParamValues& params;
  const Nest& nest;
  const Nest* lowered = nullptr;  // tells the masks, the gathers and each allocation's memory
};
Json describe_instances(const AppliedSchedule& schedule, bool detailed);

// For a GPU, or with a scratchpad, the model is of that machine and not of the target's caches.
Json describe_model(const Algorithm& algorithm, const Nest& nest, const Target& target, bool detailed,
                    std::optional<Scratchpad> scratchpad = {});

// `models` say which loops are hot.
Json describe_code(const std::vector<MachineFunction>& functions, const std::vector<Json>& models, bool detailed);

Json describe_compiler(const PassTimes& times, bool detailed);

}  // namespace plait
