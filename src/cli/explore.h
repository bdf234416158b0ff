// plait explore.
#pragma once

#include "cli/options.h"

namespace plait {

// Returns only by an error.
Reply explore_command(const Options& options);
Reply explore_child_command(const Options& options);

}  // namespace plait
