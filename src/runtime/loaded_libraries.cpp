#include "runtime/loaded_libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>

namespace plait {

uint64_t libraries_ever_loaded() {
  uint64_t count = 0;
  const auto read = [](dl_phdr_info* first, size_t /*size*/, void* result) {
    *static_cast<uint64_t*>(result) = first->dlpi_adds;
    return 1;
  };
  ::dl_iterate_phdr(read, &count);
  return count;
}

std::vector<void*> loaded_libraries(const std::vector<std::string>& prefixes) {
  // The loader's lock is held during the walk, so they are opened after it.
  std::vector<std::filesystem::path> paths;
  const auto note = [](dl_phdr_info* object, size_t /*size*/, void* result) {
    static_cast<decltype(paths)*>(result)->emplace_back(object->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(note, &paths);
  std::vector<void*> handles;
  for (const std::filesystem::path& path : paths) {
    const auto starts_name = [&](const std::string& prefix) { return path.filename().string().starts_with(prefix); };
    void* handle =
        std::ranges::any_of(prefixes, starts_name) ? ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (handle != nullptr) handles.push_back(handle);
  }
  return handles;
}

}  // namespace plait
