#include "api/fork.h"

#include <pthread.h>

#include <memory>
#include <mutex>

#include "runtime/threads.h"
#include "support/interrupts.h"

namespace plait {
namespace {

std::shared_mutex compiling;
// A waiting fork holds this, so that a stream of compilations cannot keep it out.
std::mutex entrance;

void before_fork() {
  entrance.lock();
  compiling.lock();
  wait_for_abandoned_work();
  end_worker_threads();
}

void in_parent() {
  compiling.unlock();
  entrance.unlock();
}

void in_child() {
  // The lock knows its owner by a thread id, which is now another.
  std::construct_at(&compiling);
  entrance.unlock();
}

}  // namespace

std::shared_lock<std::shared_mutex> hold_off_fork() {
  static std::once_flag once;
  std::call_once(once, [] { ::pthread_atfork(before_fork, in_parent, in_child); });
  const std::scoped_lock in_turn(entrance);
  return std::shared_lock(compiling);
}

}  // namespace plait
