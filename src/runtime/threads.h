// The threads of kernels. They are those of the program's OpenMP runtime if it has one, for two sets of spinning
// threads would fight for the cores. Otherwise they are OpenBLAS's while those spin, or a pool for each calling thread.
#pragma once

namespace plait {

// The number of threads that kernels called from this thread use.
int thread_count();
// With 0 it is the default again. Returns the earlier setting.
int set_thread_count(int count);

// Runs `work` on each thread of a team, and on this one as number 0. The team is smaller if threads cannot be started.
// It has the signature of GOMP_parallel, which is what kernels call, and ignores the last two.
void run_on_team(void (*work)(void*), void* data, unsigned = 0, unsigned = 0);
int team_size();
int number_in_team();

// Before a fork: the child would wait forever for workers that it does not have. The next kernel starts them again.
void end_worker_threads();

}  // namespace plait
