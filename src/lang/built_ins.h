// The built-in functions but bitcast, casts and reductions.
#pragma once

#include "lang/value.h"

namespace plait {

std::vector<std::string> built_in_functions();
// `mark` makes the names of any loop in it unique.
Value built_in_call(const std::string& name, const std::vector<Value>& operands, const Span& where,
                    const std::string& mark = "");
// The nearest value of an integer type.
Value saturated(Scalar to, const Value& a, const Span& where);

}  // namespace plait
