// Where sizes are left to run time, the few kinds of call that each deserve a schedule of their own.
#pragma once

#include "autoschedule/draft.h"

namespace plait {

struct SizeClass {
  Expr condition;
  TypicalSizes typical;
  bool is_small = false;  // its calls have too little work for threads
};

// In the order in which a call tests them. The last takes every call.
std::vector<SizeClass> size_classes(const Algorithm& written, const std::shared_ptr<const Algorithm>& form,
                                    const Target& target);

// A bound model has one schedule for all calls, so that its weights are packed once. These are the sizes for it.
TypicalSizes sizes_of_a_model(const Algorithm& algorithm);

// What form_to_schedule() makes of `written`, which is narrowed from the kernel whose form is `general`.
std::shared_ptr<const Algorithm> form_for_calls(const Algorithm& written,
                                                const std::shared_ptr<const Algorithm>& general);

// `algorithm` for the calls that meet `condition`.
Algorithm narrowed(Algorithm algorithm, const Expr& condition);

}  // namespace plait
