// Workers that wait for one calling thread.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <thread>

namespace plait {

// A word that threads wait on. They spin for a moment, yielding to any other thread that wants the core, and then
// sleep.
class alignas(128) Watched {
 public:
  // Returns the new value.
  uint32_t wait_for_change(uint32_t seen);
  void wake();

  std::atomic<uint32_t> value = 0;

 private:
  std::atomic<uint32_t> sleepers_ = 0;
};

class Pool {
 public:
  using Work = void (*)(void* data, int number, int size);

  Pool() = default;
  ~Pool() { end(); }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // On this thread and on as many workers as make `size`, or as could be started.
  void run(Work work, void* data, int size);
  void end();
  [[nodiscard]] bool has_worker(pid_t thread) const;
  // Whether another thread has taken a worker's core since this was last asked.
  bool was_crowded() { return is_crowded_.exchange(false); }

 private:
  void announce(int size);
  void serve(int number, uint32_t seen, pid_t* id);

  // The team's size is in the low bits, so that a worker that is left out reads nothing else. A size of 0 ends all.
  Watched round_;
  Watched unfinished_;
  std::atomic<bool> is_crowded_ = false;
  Work work_ = nullptr;
  void* data_ = nullptr;
  struct Member {
    std::thread thread;
    pid_t id = 0;
  };
  std::deque<Member> workers_;
};

}  // namespace plait
