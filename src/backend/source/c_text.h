// How names, types and constants are spelt in C.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/nest.h"

namespace plait {

// Whether C, C++, their predefined macros or the generated code itself may have a use for `name`.
bool is_reserved_in_c(std::string_view name);

// A bool is a uint8_t, and the half floats are their bits.
std::string c_type(Scalar scalar);
std::string c_string(std::string_view text);
// The kernel's declaration, with `names` for its parameters and then its error.
std::string c_prototype(const Signature& signature, const std::string& symbol, const std::vector<std::string>& names);
// The text of plait/runtime.h.
std::string_view runtime_header();
// The functions of a kernel's bound form, around plait_first_half and plait_second_half.
std::string bound_entries_in_c(const Nest& nest, const std::string& symbol);

}  // namespace plait
