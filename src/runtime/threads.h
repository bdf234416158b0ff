// Kernels take their threads from the OpenMP runtime.
#pragma once

// Declared here so that building needs no omp.h, which belongs to one compiler or another.
extern "C" {
int omp_get_max_threads();
int omp_get_num_threads();
void omp_set_num_threads(int count);
void GOMP_parallel(void (*work)(void*), void* data, unsigned threads, unsigned flags);  // NOLINT: the runtime's name
}

namespace plait {

// The number of threads that kernels called from this thread use.
inline int thread_count() { return omp_get_max_threads(); }
inline void set_thread_count(int count) { omp_set_num_threads(count); }

}  // namespace plait
