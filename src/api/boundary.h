// What the C interface's handles hold, and how errors cross it.
#pragma once

#include <string>
#include <vector>

#include "api/build.h"
#include "plait/plait.h"
#include "support/float_mode.h"
#include "tune/tuner.h"

struct plait_context {
  std::vector<plait::Target> targets;
  int threads = 0;
};

struct plait_module {
  plait::Module module;
};

struct plait_config {
  plait::BuildRequest request{.schedule = ""};
  size_t most_shapes = 0;
  plait::TuneRequest search;
  std::map<std::string, std::string> input_files;
};

namespace plait {

// Leaves the exception that is being handled in `diagnostic`.
void report_exception(plait_diagnostic** diagnostic) noexcept;

// What `work` returns, or else null; for work that returns nothing, 0 or else 1.
template <typename Work>
auto at_boundary(plait_diagnostic** diagnostic, const Work& work) noexcept {
  using Result = decltype(work());
  if constexpr (std::is_void_v<Result>) {
    return at_boundary(diagnostic, [&] { return work(), true; }) ? 0 : 1;
  } else {
    try {
      const DefaultFloatMode mode;
      return work();
    } catch (...) {
      report_exception(diagnostic);
      return Result();
    }
  }
}

template <typename T>
T* present(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(ErrorKind::Input, std::string(name) + " is a null pointer");
  return pointer;
}

}  // namespace plait
