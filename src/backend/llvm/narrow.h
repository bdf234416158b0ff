// Integer arithmetic whose values all fit in 16 bits has twice the lanes there, whatever type it was written in.
#pragma once

#include "ir/expr.h"

namespace plait {

// `vector`, with the same value.
Expr with_narrow_integers(const Expr& vector);

}  // namespace plait
