// An algorithm and its directives to a nest. Nothing here judges whether the nest is legal.
#pragma once

#include "ir/algorithm.h"
#include "ir/directive.h"
#include "ir/nest.h"

namespace plait {

// The algorithm whose stages `directives` name, if that is not `algorithm` itself.
std::optional<Algorithm> normal_form_for(const Algorithm& algorithm, const Directives& directives);

// Throws a schedule error if a directive cannot be applied. Without `may_slide`, store_at only moves storage.
Nest build_nest(const Algorithm& algorithm, const Directives& directives, bool may_slide = true);

}  // namespace plait
