// A file as an argument of a kernel.
#pragma once

#include <string>
#include <vector>

#include "ir/algorithm.h"
#include "runtime/array.h"

namespace plait {

// A scalar comes as an array of rank 0. `notes` is told of each conversion.
Array read_input(const Algorithm& declared, const Parameter& parameter, const std::string& path,
                 std::vector<std::string>& notes);
void write_output(const Buffer& declared, const Array& array, const std::string& path, std::vector<std::string>& notes);

}  // namespace plait
