// Loops that may stop early: a while, and a for with a break.
//
// Such a loop ends at trips(going, most), and reads `going` again before each iteration. To the proof and to the normal
// form it is a loop whose length is data, which is true of every run. What they do is right so long as it stays one
// loop, and nothing else uses its length.
#pragma once

#include <span>

#include "ir/algorithm.h"
#include "ir/nest.h"

namespace plait {

// The most that a while can run.
constexpr int64_t kEndless = int64_t{1} << 56;

// `most` is absent for a while. `around` are counters that the length depends on, and that `going` does not mention.
Expr trips(const Expr& going, const Expr& most, const Exprs& around = {});

// The test that a loop with this end makes before each iteration, and its end if that never fails.
Expr going_of(const Expr& hi);
Expr without_exit(const Expr& hi);

// Whether each such loop is still whole. In a nest, the first that is not.
bool are_exits_whole(std::span<const Statement> statements);
const Statement* broken_exit(const Nest& nest);

}  // namespace plait
