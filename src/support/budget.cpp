#include "support/budget.h"

#include <algorithm>

namespace plait {
namespace {

constexpr int64_t kStepsPerPhase = 10000000;
constexpr int64_t kStepsPerStatement = 100000;

}  // namespace

WorkBudget::WorkBudget(int64_t steps) : outside_(remaining - std::min(steps, remaining)) { remaining -= outside_; }

WorkBudget::~WorkBudget() { remaining += outside_; }

void WorkBudget::run_out() {
  throw Error(ErrorKind::Limit, "this needs more work than the compiler's budget allows", {},
              "give the sizes with --size, split and unroll less, or name parts of an expression with let");
}

int64_t steps_for_phase(size_t statements) {
  return kStepsPerPhase + (kStepsPerStatement * static_cast<int64_t>(statements));
}

}  // namespace plait
