// A bound on the compiler's own work. Work is counted, not timed, so one program gets one answer on every machine.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/error.h"
#include "support/interrupts.h"

namespace plait {

// While one lives, its thread may take so many steps, and no more than any budget around it has left.
// A step is about the work of making one node of an expression.
class WorkBudget {
 public:
  explicit WorkBudget(int64_t steps);
  ~WorkBudget();
  WorkBudget(const WorkBudget&) = delete;
  WorkBudget& operator=(const WorkBudget&) = delete;

  // Throws a limit error once the innermost budget is used up. This is also where Ctrl-C ends a compilation.
  static void spend(int64_t steps = 1) {
    remaining -= steps;
    if (remaining < 0) run_out();
    check_interrupt();
  }
  // For work that is already done. The next spend() throws if it was too much.
  static void charge(int64_t steps) noexcept { remaining -= steps; }
  static int64_t left() { return remaining; }
  [[noreturn]] static void run_out();

 private:
  static inline thread_local int64_t remaining = INT64_MAX;
  int64_t outside_;
};

// What one phase of a compilation may take: a second or two, and more for each statement of the kernel.
int64_t steps_for_phase(size_t statements);

// Runs `work`. A limit can be met in code that knows nothing of the text; an error with no place is given `where`.
template <typename Work>
void placing_errors(const Span& where, const Work& work) {
  try {
    work();
  } catch (Error& error) {
    if (!error.where.file) error.where = where;
    throw;
  }
}

}  // namespace plait
