// Machine code for other programs to link. This header shows none of LLVM.
#pragma once

#include <string>
#include <vector>

#include "backend/llvm/llvm_backend.h"
#include "ir/nest.h"
#include "support/profile.h"
#include "target/target.h"

namespace plait {

// An object file that defines only `symbol`, from a lowered nest for each target. Several targets are x86 levels, the
// best last; a call runs the best that its processor has, or else returns PLAIT_UNSUPPORTED_CPU.
// Given the two halves of its bound form, it also defines `symbol`_prepare, _run and _release.
using NestsByTarget = std::vector<std::pair<Target, Nest>>;
std::string generate_standalone(const NestsByTarget& versions, const std::string& symbol, PassTimes& times,
                                CodeFormat format = CodeFormat::Object, std::span<const NestsByTarget> halves = {});

// A static library whose members are all called `name`.
std::string archive_of(const std::vector<std::string>& objects, const std::string& name);

}  // namespace plait
