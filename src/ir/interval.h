// Symbolic interval arithmetic: how far an index ranges as loops run.
#pragma once

#include <span>
#include <string>

#include "ir/expr.h"

namespace plait {

// lo <= var < hi. A bound that is not known is absent.
struct Range {
  Expr var;
  Expr lo;
  Expr hi;
  bool reversed = false;
};

// A name without the part that makes it unique.
inline std::string plain_name(const std::string& name) { return name.substr(0, name.find('#')); }

enum class Side : uint8_t { Lowest, Highest };

// A bound on `e` over `loops`, which are listed outermost first. It mentions none of them and reads no memory.
// Absent where there is none.
Expr extreme_over(const Expr& e, std::span<const Range> loops, Side side);

// That each variable is inside its range.
Expr inside(std::span<const Range> loops);
Exprs variables_of(std::span<const Range> loops);

}  // namespace plait
