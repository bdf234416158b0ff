#include "support/interrupts.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <future>
#include <mutex>
#include <vector>

namespace plait {
namespace {

constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP};
constexpr std::chrono::milliseconds kBetweenChecks(20);

std::atomic<bool> catches = false;
std::array<struct sigaction, NSIG> earlier_actions;
std::atomic<int> deferred_signal = 0;
std::atomic<pid_t> catching_process = 0;

std::mutex abandoned_mutex;
std::vector<std::future<void>> abandoned;

void note_signal(int signal, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_actions[signal];
  has_interrupt = true;
  if (earlier.sa_handler != SIG_DFL)
    return (earlier.sa_flags & SA_SIGINFO) != 0 ? earlier.sa_sigaction(signal, info, context)
                                                : earlier.sa_handler(signal);
  // A forked child may never leave the scope.
  if (deferred_signal.exchange(signal) == 0 && ::getpid() == catching_process) return;
  ::sigaction(signal, &earlier, nullptr);
  ::raise(signal);
}

}  // namespace

void catch_interrupts(bool does) { catches = does; }

InterruptScope::InterruptScope() : is_outermost_(catches && !is_interruptible && ::syscall(SYS_gettid) == ::getpid()) {
  if (!is_outermost_) return;
  is_interruptible = true;
  has_interrupt = false;
  deferred_signal = 0;
  catching_process = ::getpid();
  // Without SA_RESTART, so that a wait for a child ends too.
  struct sigaction action{};
  action.sa_sigaction = note_signal;
  action.sa_flags = SA_SIGINFO;
  for (const int signal : kEndingSignals) {
    struct sigaction& earlier = earlier_actions[signal];
    ::sigaction(signal, nullptr, &earlier);
    if (earlier.sa_handler == SIG_DFL ||
        (signal == SIGINT && earlier.sa_handler != SIG_IGN && earlier.sa_sigaction != note_signal))
      ::sigaction(signal, &action, nullptr);
  }
}

InterruptScope::~InterruptScope() {
  if (!is_outermost_) return;
  for (const int signal : kEndingSignals) {
    struct sigaction present{};
    ::sigaction(signal, nullptr, &present);
    if (present.sa_sigaction == note_signal) ::sigaction(signal, &earlier_actions[signal], nullptr);
  }
  is_interruptible = false;
  has_interrupt = false;
  if (const int signal = deferred_signal.exchange(0); signal != 0) ::raise(signal);
}

void run_unless_interrupted(const std::function<void()>& work) {
  if (!is_interruptible) return work();
  std::future<void> running = std::async(std::launch::async | std::launch::deferred, work);
  while (running.wait_for(kBetweenChecks) == std::future_status::timeout) {
    if (!has_interrupt) continue;
    // The work must end before the static objects that it uses, and the last to be registered runs first.
    std::atexit(wait_for_abandoned_work);
    const std::scoped_lock lock(abandoned_mutex);
    abandoned.push_back(std::move(running));
    throw Interrupted();
  }
  running.get();
}

void wait_for_abandoned_work() {
  const std::scoped_lock lock(abandoned_mutex);
  abandoned.clear();
}

}  // namespace plait
