#include "runtime/pool.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <system_error>
#include <utility>

#include "support/profile.h"

namespace plait {
namespace {

constexpr uint32_t kSizeMask = (1U << 13) - 1;
constexpr double kSecondsOfSpinning = 1e-3;
constexpr int kSpinsBetweenYields = 128;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

uint32_t Watched::wait_for_change(uint32_t seen) {
  for (const Stopwatch watch; watch.seconds() < kSecondsOfSpinning; ::sched_yield()) {
    for (int spin = 0; spin < kSpinsBetweenYields; ++spin, relax()) {
      if (const uint32_t now = value; now != seen) return now;
    }
  }
  ++sleepers_;
  uint32_t now = value;
  for (; now == seen; now = value) ::syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, seen, nullptr);
  --sleepers_;
  return now;
}

void Watched::wake() {
  if (sleepers_ > 0) ::syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void Pool::run(Work work, void* data, int size) {
  size = std::min<int>(size, kSizeMask);
  while (std::ssize(workers_) + 1 < size) {
    Member& added = workers_.emplace_back();
    try {
      added.thread = std::thread(&Pool::serve, this, static_cast<int>(workers_.size()), round_.value.load(), &added.id);
    } catch (const std::system_error&) {
      size = static_cast<int>(workers_.size());
      workers_.pop_back();
    }
  }
  work_ = work;
  data_ = data;
  unfinished_.value = size - 1;
  announce(size);
  work(data, 0, size);
  for (uint32_t left = unfinished_.value; left != 0;) left = unfinished_.wait_for_change(left);
}

void Pool::end() {
  announce(0);
  for (Member& worker : workers_) worker.thread.join();
  workers_.clear();
}

bool Pool::has_worker(pid_t thread) const { return std::ranges::count(workers_, thread, &Member::id) > 0; }

void Pool::announce(int size) {
  round_.value = (round_.value | kSizeMask) + 1 + size;
  round_.wake();
}

void Pool::serve(int number, uint32_t seen, pid_t* id) {
  *id = static_cast<pid_t>(::syscall(SYS_gettid));
  int64_t preemptions = 0;
  while (((seen = round_.wait_for_change(seen)) & kSizeMask) != 0) {
    const auto size = static_cast<int>(seen & kSizeMask);
    if (number >= size) continue;
    work_(data_, number, size);
    if (--unfinished_.value == 0) unfinished_.wake();
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    if (std::exchange(preemptions, usage.ru_nivcsw) != usage.ru_nivcsw) is_crowded_ = true;
  }
}

}  // namespace plait
