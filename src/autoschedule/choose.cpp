#include "autoschedule/choose.h"

#include <fmt/format.h>

#include "autoschedule/auto.h"
#include "ir/print.h"

namespace plait {

Scheduled schedule_kernel(const Module& module, const Algorithm& algorithm, const std::string& name,
                          const Bindings& bindings, const Target& target, PassTimes& times) {
  check_bindings(module, bindings);
  if (name == "auto") return schedule_automatically(algorithm, target, times);
  Scheduled result{.variants = bind_schedule(module, algorithm, name, bindings, target.facts()).variants};
  result.nests = prove_schedule(algorithm, result.variants, times);
  return result;
}

std::string schedule_text(const std::vector<Variant>& variants, const std::string& name, const std::string& kernel) {
  std::string text;
  std::string choices;
  for (size_t i = 0; i + 1 < variants.size(); ++i) {
    text += fmt::format("schedule {}_{} for {} {{\n{}}}\n\n", name, i + 1, kernel, to_string(variants[i].directives));
    choices += fmt::format("  specialize({}, {}_{})\n", to_string(variants[i].condition), name, i + 1);
  }
  return text +
         fmt::format("schedule {} for {} {{\n{}{}}}\n", name, kernel, choices, to_string(variants.back().directives));
}

}  // namespace plait
