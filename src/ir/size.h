// How large a piece of code is.
#pragma once

#include "ir/nest.h"

namespace plait {

// Its statements and its distinct expression nodes.
size_t size_of(const Body& body);

}  // namespace plait
