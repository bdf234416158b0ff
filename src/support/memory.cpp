#include "support/memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <span>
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

void give_back_memory(const void* code) {
  malloc_trim(0);
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* address) {
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X) ||
          reinterpret_cast<uintptr_t>(address) - start >= segment.p_filesz)
        continue;
      // Only whole pages, since a neighbour's may have been written.
      const auto page = static_cast<uintptr_t>(getpagesize());
      const uintptr_t first = (start + page - 1) / page * page;
      const uintptr_t end = (start + segment.p_filesz) / page * page;
      if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);  // NOLINT(*-int-to-ptr)
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, const_cast<void*>(code));
}

}  // namespace plait
