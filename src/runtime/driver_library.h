// A GPU driver, loaded when it is first needed and never unloaded.
#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

#include "support/error.h"

namespace plait {

class DriverLibrary {
 public:
  // A driver that the process has already, such as a preloaded checker, comes first; `probe` is one of its functions.
  DriverLibrary(const std::vector<const char*>& files, const char* probe, std::string hint) : hint_(std::move(hint)) {
    if (::dlsym(RTLD_DEFAULT, probe) != nullptr) return;
    // One that another library has loaded for itself comes next: a second copy would not know its arrays and streams.
    for (const int flags : {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW | RTLD_LOCAL}) {
      for (const char* file : files) handle_ = handle_ != nullptr ? handle_ : ::dlopen(file, flags);
    }
    if (handle_ == nullptr)
      throw Error(ErrorKind::Target, std::string("cannot load the driver ") + files[0], {}, hint_);
  }

  template <typename Function>
  [[nodiscard]] Function* find(const char* name) const {
    void* address = ::dlsym(handle_, name);
    if (address == nullptr) throw Error(ErrorKind::Target, std::string("the driver has no ") + name, {}, hint_);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_ = RTLD_DEFAULT;
  std::string hint_;
};

}  // namespace plait
