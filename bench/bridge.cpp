// Lets the benchmarks compile a kernel inside their own process, beside its peers.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <string>

#include "autoschedule/auto.h"
#include "model/cost.h"
#include "model/work.h"
#include "runtime/threads.h"
#include "schedule/build_nest.h"

namespace {

using namespace plait;  // NOLINT(google-build-using-namespace)

struct Kernel {
  std::unique_ptr<Executable> executable;
  std::string parameters;
  std::string shapes;  // "name:type" or "name:array", with spaces between
  Algorithm algorithm;
};

}  // namespace

// `sizes` and `settings` are names and values in turn, ending with null. Returns null after printing an error.
extern "C" void* bridge_compile(const char* path, const char* kernel, const char* schedule, const char* target_name,
                                const char* const* sizes, const char* const* settings, int threads) {
  try {
    SizeValues known;
    Bindings bindings;
    for (; *sizes != nullptr; sizes += 2) known[sizes[0]] = std::stoll(sizes[1]);
    for (; *settings != nullptr; settings += 2) bindings[settings[0]] = settings[1];
    PassTimes times;
    const Module module = load_module(path);
    const Target target = target_named(target_name, threads);
    const Algorithm algorithm = checked_algorithm(module, kernel, known, bindings, times);
    Scheduled scheduled = schedule_kernel(module, algorithm, schedule, bindings, target, times);
    auto result = std::make_unique<Kernel>(Kernel{.algorithm = algorithm});
    result->executable = make_executable(std::move(scheduled.nests), target, {}, times);
    for (const Parameter& parameter : algorithm.signature.parameters) {
      const bool is_array = parameter.kind == Parameter::Kind::Array;
      result->parameters += parameter.name + ":" + std::string(is_array ? "array" : to_string(parameter.scalar)) + " ";
    }
    for (const Parameter& parameter : algorithm.signature.parameters) {
      const bool is_array = parameter.kind == Parameter::Kind::Array;
      const bool is_output = is_array && algorithm.buffers.at(parameter.name).kind == BufferKind::Output;
      result->shapes += fmt::format("{} {} {}", parameter.name, to_string(parameter.scalar),
                                    is_output  ? "output"
                                    : is_array ? "input"
                                               : "scalar");
      for (const Expr& extent : is_array ? algorithm.buffers.at(parameter.name).extents : Exprs())
        result->shapes += fmt::format(" {}", extent.integer().value_or(-1));
      result->shapes += "\n";
    }
    return result.release();
  } catch (const Error& error) {
    std::fputs(error.render().c_str(), stderr);
    return nullptr;
  }
}

// auto's choice, and then each schedule that is one knob away from it. Each has a line with the knob and its value, one
// with the terms of its cost, its text, and an empty line.
extern "C" const char* bridge_candidates(const char* path, const char* const* sizes, int threads) {
  static thread_local std::string text;
  SizeValues known;
  for (; *sizes != nullptr; sizes += 2) known[sizes[0]] = std::stoll(sizes[1]);
  PassTimes times;
  const Target target = target_named("host", threads);
  const Algorithm algorithm = checked_algorithm(load_module(path), "", known, {}, times);
  Problem problem(form_to_schedule(algorithm), target);
  const Proposal best = search(problem);
  text.clear();
  const auto add = [&](const std::string& knob, int64_t value) {
    Choices choices = best.choices;
    if (!knob.empty()) choices[knob] = value;
    problem.proofs_left = 100;
    try {
      const Directives directives = propose(problem, choices).directives;
      if (!knob.empty() && to_string(directives) == to_string(best.directives)) return;
      const Cost cost = cost_under(problem, directives);
      text += fmt::format("{} {}\n{}\n{}\n", knob, value, fmt::join(cost.counts, " "),
                          schedule_text({{.directives = directives}}, "candidate", algorithm));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is no candidate
    }
  };
  add("", 0);
  for (const Knob& knob : best.knobs) {
    for (const int64_t value : std::set(knob.values.begin(), knob.values.end())) add(knob.name, value);
  }
  return text.c_str();
}

extern "C" const char* bridge_term_name(int term) {
  return term < int{kTerms} ? name_of(static_cast<Term>(term)) : nullptr;
}

extern "C" const char* bridge_parameters(const void* kernel) {
  return static_cast<const Kernel*>(kernel)->parameters.c_str();
}

// A line for each parameter: its name, type and role, and the extents that are known.
extern "C" const char* bridge_shapes(const void* kernel) { return static_cast<const Kernel*>(kernel)->shapes.c_str(); }

// Of the program as written, whose sizes must be known.
extern "C" double bridge_flops(const void* kernel) {
  return count_flops(build_nest(static_cast<const Kernel*>(kernel)->algorithm, {}));
}

// Returns null, or what went wrong.
extern "C" const char* bridge_call(const void* kernel, void* const* arguments, int threads, int64_t calls) {
  set_thread_count(threads);
  plait_error error{};
  for (int64_t i = 0; i < calls; ++i) {
    if (static_cast<const Kernel*>(kernel)->executable->call(arguments, &error) != PLAIT_OK) return error.message;
  }
  return nullptr;
}
