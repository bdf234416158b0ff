// Putting together the arguments of a call, and comparing the results of two.
#pragma once

#include <string>

#include "ir/algorithm.h"
#include "lang/elaborate.h"
#include "runtime/arguments.h"

namespace plait {

// `e` with these sizes as constants.
Expr with_sizes(const Expr& e, const SizeValues& sizes);
// "M=64, N=32"
std::string sizes_text(const SizeValues& sizes);

// Throws an input error if a size is missing or out of range, or if a requirement fails.
void check_sizes(const Signature& signature, const SizeValues& sizes);

// Adds to `sizes` those that the given arrays show. Throws an input error, which names the argument, if an array has
// the wrong type or rank or disagrees with a size.
void infer_sizes(const Algorithm& algorithm, const Arguments& given, SizeValues& sizes);

struct Completion {
  uint64_t seed = 1;
  bool guarded = false;  // arrays that are made here end at a page that faults
};

// Checks the sizes against the kernel. Makes the missing inputs, at random, and poisoned outputs.
Arguments complete_arguments(const Algorithm& algorithm, Arguments given, const SizeValues& sizes,
                             const Completion& how = {});

// How the arrays that the kernel writes first differ; empty if they do not.
std::string describe_difference(const Algorithm& algorithm, const Arguments& got, const Arguments& wanted);
// Throws for such a difference. It is a bug under exact numerics; under relaxed ones, rounding may explain it.
[[noreturn]] void report_difference(const Algorithm& algorithm, const std::string& message);

}  // namespace plait
