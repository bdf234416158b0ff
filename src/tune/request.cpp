// A request's options as text, which the command and the C interface share.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tune/tuner.h"

namespace plait {
namespace {

constexpr double kLongestBudget = 1e7;

Budget budget_from(const std::string& text) {
  if (const auto trials = number_from<int32_t>(text); trials > 0) return {0, *trials};
  for (const auto& [unit, seconds] : std::map<std::string, double>{{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}}) {
    const auto count = text.ends_with(unit) ? number_from<double>(text.substr(0, text.size() - unit.size())) : 0.0;
    if (count > 0 && *count * seconds < kLongestBudget) return {*count * seconds};
  }
  throw Error(ErrorKind::Input,
              fmt::format("a budget is a time such as 30s or 2m, or a number of trials, not '{}'", text));
}

Strategy strategy_from(const std::string& text) {
  const std::vector<std::string> names = {"heuristic", "grid", "random", "ranked"};
  const auto named = std::ranges::find(names, text);
  if (named == names.end())
    throw Error(ErrorKind::Input, fmt::format("a strategy is one of {}, not '{}'", fmt::join(names, ", "), text));
  return static_cast<Strategy>(named - names.begin());
}

}  // namespace

bool TuneRequest::set(const std::string& option, const std::string& value) {
  if (option == "budget") {
    budget = budget_from(value);
  } else if (option == "strategy") {
    strategy = strategy_from(value);
  } else if (option == "seed") {
    const auto number = number_from<uint64_t>(value);
    if (!number) throw Error(ErrorKind::Input, fmt::format("a seed is a whole number from 0 up, not '{}'", value));
    seed = *number;
  } else if (option == "at_most" || option == "at_least") {
    for (const auto& [name, bound] : numbers_in(value))
      (option == "at_most" ? limits.most : limits.least)[name] = bound;
  } else {
    return false;
  }
  return true;
}

}  // namespace plait
