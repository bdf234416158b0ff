// The normal form: one algorithm for the many ways to write a computation, with the same bits as each.
#pragma once

#include <optional>

#include "ir/algorithm.h"

namespace plait {

constexpr int64_t kMostParts = 1024;

// Nothing if `algorithm` already is in that form, or would take too long to bring there. Loops whose iterations meet
// only in totals are cut into `parts`.
std::optional<Algorithm> normalized(const Algorithm& algorithm, int64_t parts = 1);

// Only its indices are made plain: index temporaries and running counters are put in, and flat arrays get dimensions.
// That holds whether or not its arrays are written before they are read, and so helps to prove that they are.
std::optional<Algorithm> with_plain_indices(const Algorithm& algorithm);

// The sizes by which indices wrap round.
Exprs periods_of(const Algorithm& algorithm);
// Whether what it assumes, as a variant of a schedule, may give it another normal form than its kernel has.
bool is_normalized_apart(const Algorithm& algorithm);

}  // namespace plait
