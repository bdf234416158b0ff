// Arrays from the files that people save. The content, and not the name, tells a file's format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/image.h"

namespace plait {

// `notes` is told of each conversion. "FILE:PART" names a part of a file, unless a file has that whole name.
Array read_array(const std::string& path, WantedArray wanted, std::vector<std::string>& notes);
Array parse_array(std::string_view bytes, const WantedArray& wanted, std::vector<std::string>& notes);

// Floats are rounded. Throws an input error if an integer would change or take a value that is not its own, or if a
// finite number would become infinite.
Array converted(const Array& array, Scalar scalar);

}  // namespace plait
