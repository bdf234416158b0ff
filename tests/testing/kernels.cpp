#include "testing/kernels.h"

#include <algorithm>

#include "autoschedule/choose.h"
#include "compile/calls.h"
#include "ir/interpreter.h"

namespace plait {

Proved::Proved(const std::string& text, const SizeValues& known, const Bindings& bindings) {
  PassTimes times;
  const Module module = parse_module(text);
  algorithm = checked_algorithm(module, "", known, bindings, times);
  const bool has_schedule = std::ranges::count(module.schedules_of(algorithm.signature.name), "s") > 0;
  nests = schedule_kernel(module, algorithm, has_schedule ? "s" : "naive", bindings, target_named("host"), times).nests;
}

Nest Proved::lowered(const std::string& target, const std::string& last_pass) const {
  PassTimes times;
  return lower(nests, target_named(target), {.stop_after = last_pass}, times);
}

std::unique_ptr<Executable> Proved::compiled(const LowerOptions& options) const {
  PassTimes times;
  return make_executable(nests, target_named("host"), options, times);
}

std::string Proved::difference(const Executable& executable, const SizeValues& sizes) const {
  const Arguments got = complete_arguments(algorithm, {}, sizes, {.guarded = true});
  Arguments wanted = got.clone();
  interpret(algorithm, wanted);
  PackedArguments(algorithm.signature, got).call(executable);
  return describe_difference(algorithm, got, wanted);
}

int64_t Proved::points_of(const std::string& stage, const SizeValues& sizes) const {
  const auto executable = compiled({.measure = Measure::Points});
  PackedArguments(algorithm.signature, complete_arguments(algorithm, {}, sizes)).call(*executable);
  const std::vector<std::string> stages = profiled_stages(nest());
  const auto found = std::ranges::find(stages, stage);
  return found == stages.end() ? 0 : executable->counters()[(found - stages.begin()) * kCounterSpacing];
}

Error error_of(const std::string& text, const SizeValues& known, const Bindings& bindings) {
  try {
    const Proved proved(text, known, bindings);
    return {ErrorKind::Internal, proved.algorithm.signature.name + " is accepted"};
  } catch (const Error& error) {
    return error;
  }
}

std::string explanation_of(const Error& error) {
  std::string text = error.message;
  for (const std::string& note : error.notes) text += "\n" + note;
  return text + "\n" + error.hint;
}

}  // namespace plait
