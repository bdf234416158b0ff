// Tests on counters that went through a let, and so look like tests on data.
#pragma once

#include "ir/algorithm.h"

namespace plait {

// `let inside = 0 <= x < W` guards a read once it stands where it is used, and so does `y > 0` after `let y = p // 8`.
// Returns whether there was such a let.
bool put_in_named_tests(Algorithm& algorithm);

}  // namespace plait
