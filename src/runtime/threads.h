// Kernels take their threads from the OpenMP runtime.
#pragma once

// Declared here so that building needs no omp.h, which belongs to one compiler or another.
extern "C" {
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_thread_num();
void omp_set_num_threads(int count);
int omp_pause_resource_all(int kind);
void GOMP_parallel(void (*work)(void*), void* data, unsigned threads, unsigned flags);  // NOLINT: the runtime's name
}

namespace plait {

// The number of threads that kernels called from this thread use.
inline int thread_count() { return omp_get_max_threads(); }
inline void set_thread_count(int count) { omp_set_num_threads(count); }
// A forked child would wait forever for workers that it does not have. The next kernel starts them again.
inline void end_worker_threads() {
  constexpr int kSoftPause = 1;
  omp_pause_resource_all(kSoftPause);
}

}  // namespace plait
