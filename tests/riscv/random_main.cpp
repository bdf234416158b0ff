// Random programs under random schedules and under auto, through the RISC-V back end.
// PLAIT_RANDOM_SEED is the first seed and PLAIT_RANDOM_COUNT the number of programs.
#include <cstdlib>

#include "autoschedule/choose.h"
#include "random/programs.h"
#include "random/schedules.h"
#include "random/trial.h"
#include "riscv/agreement.h"

namespace plait {
namespace {

// Returns how many nests agreed, and throws if one does not.
int try_program(uint64_t seed) {
  Dice dice(seed);
  const Conditions conditions{.fixes_sizes = dice.percent(55),
                              .sanitizes = dice.percent(20),
                              .height = dice.between(0, 9),
                              .width = dice.between(0, 20)};
  PassTimes times;
  const Target target = target_named("riscv");
  const Module module = parse_module(random_program(dice, Flavour::Mixed));
  const Algorithm algorithm = checked_algorithm(module, "", conditions.known(), {}, times);
  const Arguments given = complete_arguments(algorithm, {}, conditions.sizes(), {seed});
  int agreed = 0;
  const auto compare = [&](ProvedNests nests) {
    const Nest lowered = lower(std::move(nests), target, {conditions.sanitizes}, times);
    if (const std::string fault = riscv::disagreement(algorithm, lowered, given); !fault.empty()) internal_error(fault);
    ++agreed;
  };
  compare(schedule_kernel(module, algorithm, "auto", {}, target, times).nests);
  const Directives base = bind_schedule(module, algorithm, "base", {}, {}).variants[0].directives;
  random_schedule(dice, algorithm, base, false, [&](const Directives& directives) {
    const std::optional<Nest> nest = accepted_nest(algorithm, directives, conditions);
    if (nest) compare({{boolean(true), *nest}});
    return nest.has_value();
  });
  return agreed;
}

}  // namespace
}  // namespace plait

int main() {
  const char* seed_text = std::getenv("PLAIT_RANDOM_SEED");
  const char* count_text = std::getenv("PLAIT_RANDOM_COUNT");
  const uint64_t first = seed_text == nullptr ? 1 : std::stoull(seed_text);
  const uint64_t count = count_text == nullptr ? 25 : std::stoull(count_text);
  int agreed = 0;
  int faults = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    try {
      agreed += plait::try_program(seed);
    } catch (const std::exception& error) {
      fmt::print(stderr, "FAULT seed {}: {}\n", seed, error.what());
      ++faults;
    }
  }
  fmt::print("{} programs: {} nests agreed, {} faults\n", count, agreed, faults);
  return faults == 0 && agreed > 0 ? 0 : 1;
}
