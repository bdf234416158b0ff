// How much of the machine this process may use.
#pragma once

#include <string>

namespace plait {

// The cores that it may run on.
int allowed_cores();
// No more of those than its container's CPU quota pays for.
int usable_cores();
// The tightest quota of its control groups and those above them, in cores and rounded up; INT_MAX if there is none.
int cpu_quota(const std::string& root = "");

}  // namespace plait
