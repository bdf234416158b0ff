#include "autoschedule/choose.h"

#include <fmt/format.h>

#include <algorithm>

#include "autoschedule/auto.h"
#include "ir/print.h"
#include "lower/gpu/lower.h"

namespace plait {
namespace {

std::string definition(const std::string& name, const std::string& kernel, const std::string& body) {
  return fmt::format("schedule {} for {} {{\n{}}}\n", name, kernel, body);
}

// What came from an instance's own schedule goes back into one, in `parts`: its names and its root are the instance's.
std::string body_text(const Directives& directives, const std::string& name, const Algorithm& algorithm,
                      std::string& parts) {
  std::string body;
  size_t count = 0;
  for (auto first = directives.begin(); first != directives.end();) {
    const std::string& instance = first->instance;
    Directives run(
        first, std::find_if(first, directives.end(), [&](const Directive& next) { return next.instance != instance; }));
    first += std::ssize(run);
    if (!instance.empty()) {
      const std::string part = fmt::format("{}_part{}", name, ++count);
      for (Directive& directive : run) directive.instance.clear();
      parts +=
          definition(part, std::ranges::find(algorithm.instances, instance, &Instance::name)->kernel, to_string(run)) +
          "\n";
      run = {{.stage = instance, .name = "use", .arguments = {{part}}}};
    }
    body += to_string(run);
  }
  return body;
}

}  // namespace

Scheduled schedule_kernel(const Module& module, const Algorithm& algorithm, const std::string& name,
                          const Bindings& bindings, const Target& target, PassTimes& times) {
  check_bindings(module, bindings);
  if (name == "auto") return schedule_automatically(algorithm, target, times);
  Scheduled result{.variants = bind_schedule(module, algorithm, name, bindings, target.facts()).variants};
  result.nests = prove_schedule(algorithm, result.variants, times);
  for (const auto& [condition, nest] : result.nests) times.measure("fit", [&] { check_fit(nest, target); });
  return result;
}

std::string schedule_text(const std::vector<Variant>& variants, const std::string& name, const Algorithm& algorithm) {
  std::string text;
  std::string choices;
  for (const Variant& variant : variants) {
    const bool is_last = &variant == &variants.back();
    const std::string own = is_last ? name : fmt::format("{}_{}", name, &variant - variants.data() + 1);
    const std::string body = body_text(variant.directives, own, algorithm, text);
    text += definition(own, algorithm.signature.name, is_last ? choices + body : body) + (is_last ? "" : "\n");
    choices += fmt::format("  specialize({}, {})\n", to_string(variant.condition), own);
  }
  return text;
}

}  // namespace plait
