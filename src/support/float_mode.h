// The processor's floating-point mode belongs to the caller, who may flush subnormals, round otherwise or trap.
#pragma once

#include <cfenv>

namespace plait {

// While it lives, this thread's arithmetic is IEEE 754's default. A thread that is started meanwhile inherits that.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    fegetmode(&callers_);
    fesetmode(FE_DFL_MODE);
  }
  ~DefaultFloatMode() { fesetmode(&callers_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  femode_t callers_{};
};

}  // namespace plait
