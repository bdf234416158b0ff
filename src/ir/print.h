// Expressions and nests as text that reads like the language.
#pragma once

#include <string>

#include "ir/expr.h"
#include "ir/nest.h"

namespace plait {

std::string to_string(const Expr& e);
std::string to_string(const Nest& nest);

}  // namespace plait
