// Ctrl-C in a program that has asked for it: the work unwinds, and so removes what it has made.
#pragma once

#include <atomic>
#include <functional>

namespace plait {

// It is no Error, so that nothing falls back from it.
struct Interrupted {};

// The command and the Python module call this. Other programs keep their signals to themselves.
void catch_interrupts(bool does = true);

// While one lives on the main thread, SIGINT makes the next check throw, and still reaches the program's own handler.
// A signal that would have ended the program does so when the outermost scope ends, or when it comes a second time.
class InterruptScope {
 public:
  InterruptScope();
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  bool is_outermost_;
};

inline std::atomic<bool> has_interrupt = false;
// A thread that works for the main one takes this over from it.
inline thread_local bool is_interruptible = false;

inline void check_interrupt() {
  if (has_interrupt.load(std::memory_order_relaxed) && is_interruptible) throw Interrupted();
}
// For work that has stopped, and now keeps what it has found.
inline void forget_interrupt() { has_interrupt = false; }

// Runs work that makes no checks. An interrupt leaves it to finish on another thread, so it must own all that it uses.
void run_unless_interrupted(const std::function<void()>& work);
void wait_for_abandoned_work();

}  // namespace plait
