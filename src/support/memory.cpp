#include "support/memory.h"

#include <sys/resource.h>

#include <fstream>
#include <string>

namespace plait {

int64_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  // That figure is quick to get, but until it first rises it may be the parent's, which exec keeps.
  static const int64_t kFirst = usage.ru_maxrss;
  int64_t kibibytes = usage.ru_maxrss;
  if (kibibytes == kFirst) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("VmHWM:")) kibibytes = std::stoll(line.substr(line.find(':') + 1));
    }
  }
  return kibibytes * 1024;
}

}  // namespace plait
