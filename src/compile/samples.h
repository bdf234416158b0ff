// Arguments for the checker. Random integers seldom pass a kernel's index checks, so those that steer it are patterned.
#pragma once

#include "compile/calls.h"

namespace plait {

constexpr int kSamplePatterns = 9;

// `given`, with the other arguments made in one of those patterns. Higher numbers repeat them with other seeds.
Arguments sample_arguments(const Algorithm& algorithm, const Arguments& given, const SizeValues& sizes, int pattern);

}  // namespace plait
