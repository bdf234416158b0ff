// Files that hold several named arrays: NumPy's .npz, and .safetensors.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/array.h"

namespace plait {

// Is given the names of an archive's arrays, and returns the position of the one to read.
using ChooseArray = std::function<size_t(const std::vector<std::string>& names)>;

bool is_npz(std::string_view bytes);
Array parse_npz(std::string_view bytes, const ChooseArray& choose, bool takes_bf16);

bool is_safetensors(std::string_view bytes);
Array parse_safetensors(std::string_view bytes, const ChooseArray& choose);

}  // namespace plait
