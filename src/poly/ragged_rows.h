// Rows whose places in an array come from data or from a polynomial, as in a sparse or a packed matrix. No proof can
// tell that they are apart, but a short test at run time can.
#pragma once

#include <optional>

#include "ir/algorithm.h"

namespace plait {

struct RaggedRows {
  size_t loop = 0;  // the position of the statement's loop that counts them
  size_t dimension = 0;
  Expr are_apart;  // it reads only inputs, and is the same expression for all statements with these rows
};

// The rows to which `statement` keeps in all its accesses to `array`.
std::optional<RaggedRows> ragged_rows(const Statement& statement, const std::string& array, const Buffers& buffers,
                                      const Signature& signature);

}  // namespace plait
