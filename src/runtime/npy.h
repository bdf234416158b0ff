// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "runtime/array.h"

namespace plait {

// Takes format versions 1 to 3, in either element order and either byte order. Throws an input error for a damaged
// file or a dtype that Plait lacks, and a limit error for an array that the machine cannot hold.
Array read_npy(const std::string& path);
Array parse_npy(std::string_view bytes);

// Throws an input error for bf16, which NumPy lacks.
void write_npy(const std::string& path, const Array& array);

}  // namespace plait
