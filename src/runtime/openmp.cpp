#include "runtime/openmp.h"

#include <dlfcn.h>

#include <ranges>

#include "runtime/loaded_libraries.h"

namespace plait {

OpenMp OpenMp::of_library(void* library) {
  Dl_info found{};
  const void* entry = ::dlsym(library, "GOMP_parallel");
  if (entry == nullptr || ::dladdr(entry, &found) == 0) return {};
  // Its workers outlive the library that brought it. A runtime inside the program itself gives null, which is everyone.
  void* held = ::dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  OpenMp runtime;
  const auto find = [&]<typename Function>(Function*& function, const char* name) {
    return (function = reinterpret_cast<Function*>(::dlsym(held, name))) != nullptr;
  };
  find(runtime.pause_all, "omp_pause_resource_all");
  const bool is_whole = find(runtime.parallel, "GOMP_parallel") && find(runtime.thread_number, "omp_get_thread_num") &&
                        find(runtime.team_size, "omp_get_num_threads") &&
                        find(runtime.most_threads, "omp_get_max_threads") &&
                        find(runtime.set_most_threads, "omp_set_num_threads");
  return is_whole ? runtime : OpenMp();
}

const OpenMp& OpenMp::of_program() {
  thread_local OpenMp runtime;
  thread_local uint64_t loaded = 0;
  if (const uint64_t now = libraries_ever_loaded(); now != loaded) {
    loaded = now;
    runtime = of_library(RTLD_DEFAULT);
    const std::vector<void*> libraries = loaded_libraries({"libgomp", "libomp", "libiomp5"});
    for (void* library : libraries | std::views::reverse) runtime = runtime ? runtime : of_library(library);
  }
  return runtime;
}

void OpenMp::pause() const {
  constexpr int kSoft = 1;
  if (pause_all != nullptr) pause_all(kSoft);
}

}  // namespace plait
