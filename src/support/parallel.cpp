#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <vector>

#include "support/cores.h"
#include "support/interrupts.h"

namespace plait {
namespace {

// Each holds tens of megabytes of LLVM's.
constexpr size_t kMostCompilingThreads = 16;

}  // namespace

void run_in_parallel(size_t count, PassTimes& times, const std::function<void(size_t, PassTimes&)>& job) {
  std::vector<PassTimes> own(count);
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&, inherited = is_interruptible] {
    is_interruptible = inherited;
    for (size_t i = next++; i < count; i = next++) {
      own[i].detailed = times.detailed;
      try {
        job(i, own[i]);
      } catch (...) {
        failures[i] = std::current_exception();
        next = count;
      }
    }
  };
  const Stopwatch watch;
  const size_t cores = std::min<size_t>(usable_cores(), kMostCompilingThreads);
  std::vector<std::future<void>> threads;
  // With both policies, work that cannot have a thread is done by the one that waits for it.
  while (threads.size() < std::min(count, cores))
    threads.push_back(std::async(std::launch::async | std::launch::deferred, work));
  for (std::future<void>& thread : threads) thread.get();
  times.add_shares(own, watch.seconds());
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace plait
