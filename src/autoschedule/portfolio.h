// A few schedules that together serve all likely calls well, and the tests on sizes that choose among them.
#pragma once

#include "autoschedule/size_classes.h"

namespace plait {

// For the calls of `form` that fail `is_small`. The sizes `open` take all kinds of values, and `windows` small ones.
// The last class takes every call; there is none if no likely call was found.
std::vector<SizeClass> portfolio(const std::shared_ptr<const Algorithm>& form, const Target& target, const Exprs& open,
                                 const Exprs& windows, const Expr& is_small);

}  // namespace plait
