// The schedule called auto: a search for each class of sizes, and what it falls back on.
#pragma once

#include "autoschedule/choose.h"
#include "autoschedule/search.h"

namespace plait {

// Never fails on a valid kernel: what is refused is replaced by something plainer, down to naive, with a note.
Scheduled schedule_automatically(const Algorithm& algorithm, const Target& target, PassTimes& times);

}  // namespace plait
