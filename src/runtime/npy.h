// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "runtime/array.h"

namespace plait {

bool is_npy(std::string_view bytes);
// Takes format versions 1 to 3, in either element order and either byte order. Throws an input error for a damaged
// file or a dtype that Plait lacks, and a limit error for an array that the machine cannot hold. NumPy saves the bf16
// of ml_dtypes as two bytes with no type, so only a caller that expects bf16 is given those.
Array parse_npy(std::string_view bytes, bool takes_bf16 = false);

void write_npy(const std::string& path, const Array& array);

}  // namespace plait
