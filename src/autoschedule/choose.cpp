#include "autoschedule/choose.h"

#include <fmt/format.h>

#include <algorithm>

#include "autoschedule/auto.h"
#include "ir/print.h"
#include "lower/gpu/lower.h"
#include "schedule/directives.h"

namespace plait {
namespace {

// An instance's own schedule names stages and arrays as its kernel does; the caller's text must name them in full.
std::string body_text(Directives directives) {
  for (Directive& directive : directives) {
    const auto info = std::ranges::find(directive_table(), directive.name, &DirectiveInfo::name);
    if (info == directive_table().end()) continue;
    std::string_view formals = info->arguments;
    for (Directive::Argument& argument : directive.arguments) {
      auto* word = std::get_if<std::string>(&argument.value);
      if (word != nullptr &&
          (formals.starts_with("stage") || formals.starts_with("name") || formals.starts_with("array")))
        *word = qualified(directive.instance, *word);
      formals.remove_prefix(std::min(formals.find(' '), formals.size() - 1) + 1);
      if (formals.empty()) break;
    }
  }
  return to_string(directives);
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

std::string schedule_text(const std::vector<Variant>& variants, const std::string& name, const std::string& kernel) {
  std::string text;
  std::string choices;
  for (size_t i = 0; i + 1 < variants.size(); ++i) {
    text += fmt::format("schedule {}_{} for {} {{\n{}}}\n\n", name, i + 1, kernel, body_text(variants[i].directives));
    choices += fmt::format("  specialize({}, {}_{})\n", to_string(variants[i].condition), name, i + 1);
  }
  return text +
         fmt::format("schedule {} for {} {{\n{}{}}}\n", name, kernel, choices, body_text(variants.back().directives));
}

}  // namespace plait
