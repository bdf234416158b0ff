#include "runtime/threads.h"

#include <cstdlib>
#include <utility>

#include "runtime/openblas.h"
#include "runtime/openmp.h"
#include "runtime/pool.h"
#include "support/cores.h"

namespace plait {
namespace {

struct Seat {
  int number = 0;
  int size = 0;  // 0 outside any team
};

struct TeamJob {
  void (*work)(void*);
  void* data;
  const OpenMp& runtime;
};

thread_local int chosen_count = 0;
thread_local Seat seat;
thread_local Pool pool;

void take_seat(void* job, int number, int size) {
  const Seat outer = std::exchange(seat, {number, size});
  static_cast<TeamJob*>(job)->work(static_cast<TeamJob*>(job)->data);
  seat = outer;
}

void take_seat_in_openmp(void* job) {
  const OpenMp& runtime = static_cast<TeamJob*>(job)->runtime;
  take_seat(job, runtime.thread_number(), runtime.team_size());
}

// OpenMP's own default ignores a quota, so only a number that someone has chosen is taken from it.
int count_under(const OpenMp& runtime) {
  static const int kAsked = [] {
    const char* text = std::getenv("OMP_NUM_THREADS");
    return text == nullptr ? 0 : static_cast<int>(std::strtol(text, nullptr, 10));
  }();
  if (chosen_count > 0) return chosen_count;
  const int count = runtime ? runtime.most_threads() : kAsked > 0 ? kAsked : allowed_cores();
  return count == allowed_cores() && count != kAsked ? usable_cores() : count;
}

}  // namespace

int thread_count() { return count_under(OpenMp::of_program()); }

int set_thread_count(int count) { return std::exchange(chosen_count, count); }

void run_on_team(void (*work)(void*), void* data, unsigned /*threads*/, unsigned /*flags*/) {
  static constexpr OpenMp kNone;
  const OpenMp& runtime = seat.size > 0 ? kNone : OpenMp::of_program();
  const int count = seat.size > 0 ? 1 : count_under(runtime);
  TeamJob job{work, data, runtime};
  if (count == 1) return take_seat(&job, 0, 1);
  if (runtime) return runtime.parallel(take_seat_in_openmp, &job, count, 0);
  if (!run_on_openblas(take_seat, &job, count, pool)) pool.run(take_seat, &job, count);
}

int team_size() { return seat.size > 0 ? seat.size : 1; }

int number_in_team() { return seat.number; }

void end_worker_threads() {
  pool.end();
  OpenMp::of_program().pause();
}

}  // namespace plait
