#include "random/trial.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "autoschedule/choose.h"
#include "compile/calls.h"
#include "ir/interpreter.h"
#include "lower/gpu/lower.h"
#include "poly/proof.h"
#include "random/dice.h"
#include "random/walk.h"
#include "schedule/build_nest.h"
#include "schedule/judge.h"

namespace plait {
namespace {

// More copies of statements than this only slow the test down.
constexpr int64_t kMostCopies = 24;

[[noreturn]] void fault(const std::string& text) { throw Error(ErrorKind::Internal, text); }

// Integers of every magnitude, and floats that are mostly tame so that NaNs do not hide everything else.
void roughen(Array& array, Dice& dice, bool always) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Scalar scalar = array.scalar();
  const int chance = always ? 100 : is_float(scalar) ? dice.pick({0, 0, 3}) : dice.pick({0, 10, 100});
  for (int64_t i = 0; i < array.count(); ++i) {
    if (!dice.percent(chance)) continue;
    array.set(
        i, is_float(scalar)
               ? encode_float(scalar, dice.pick({0.0, -0.0, kInfinity, -kInfinity, std::nan(""), 1e-40, 3e9, -300.5}))
               : wrap_integer(scalar, static_cast<int64_t>(dice.bits())));
  }
}

Arguments arguments_for(const Algorithm& algorithm, const SizeValues& sizes, const Conditions& conditions) {
  Arguments arguments = complete_arguments(algorithm, {}, sizes, {conditions.seed, !conditions.walks});
  Dice dice(conditions.seed);
  for (auto& [name, array] : arguments.arrays) {
    if (algorithm.buffers.at(name).kind != BufferKind::Output) roughen(array, dice, conditions.walks);
  }
  return arguments;
}

int64_t copies_in(const Body& body) {
  int64_t count = 0;
  for (const Stmt& stmt : body) {
    const auto* loop = stmt.as<For>();
    const int64_t copies = loop != nullptr && loop->kind == LoopKind::Unrolled ? loop->width : 1;
    count += stmt.as<Store>() != nullptr ? 1 : 0;
    for_each_body(stmt, [&](const Body& inner) { count += copies * copies_in(inner); });
  }
  return count;
}

// Why the nest is illegal, or nothing.
std::string objection_to(const Algorithm& algorithm, const Directives& directives, const Nest& nest,
                         const Conditions& conditions) {
  Arguments wanted = arguments_for(algorithm, conditions.known(), conditions);
  interpret(algorithm, wanted);
  Arguments got = arguments_for(algorithm, conditions.known(), conditions);
  Arguments spare = arguments_for(algorithm, conditions.known(), conditions);
  const Nest as_written = build_nest(algorithm, {});
  const Walked plain = walk_nest(as_written, spare);
  const Walked walked = walk_nest(nest, got, &plain);
  if (!walked.offence.empty()) return walked.offence;
  if (std::string difference = describe_difference(algorithm, got, wanted); !difference.empty()) return difference;

  // A value that reaches no output must be right too.
  std::set<std::string> regrouped;
  for (const Directive& directive : directives) {
    if (directive.name == "rfactor") regrouped.insert(directive.stage);
  }
  for (const auto& [instance, value] : walked.values) {
    const auto meant = plain.values.find(instance);
    if (meant != plain.values.end() && meant->second != value && !regrouped.contains(instance.first))
      return fmt::format("{} at ({}) has the wrong value", instance.first, fmt::join(instance.second, ", "));
  }
  return !regrouped.empty() || walked.assignments == plain.assignments ? "" : "it runs other iterations";
}

Nest walked_and_proved_nest(const Algorithm& algorithm, const Directives& directives, const Conditions& conditions) {
  Nest nest = build_nest(algorithm, directives);
  const std::string objection = objection_to(algorithm, directives, nest, conditions);
  try {
    prove(nest);
  } catch (const Error& refusal) {
    // A write beside a write copy is refused even where the copy would overwrite that cell unread.
    const bool is_known = refusal.render().find("and the other does not") != std::string::npos;
    if (refusal.kind == ErrorKind::Illegal && objection.empty() && !is_known)
      fault("a legal nest is refused: " + refusal.render());
    throw;
  }
  if (!objection.empty()) fault("an illegal nest is accepted: " + objection);
  return nest;
}

}  // namespace

SizeValues Conditions::known() const { return fixes_sizes ? SizeValues{{"H", height}, {"W", width}} : SizeValues(); }

Target Conditions::target() const {
  static const Target host = target_named("host", 2);
  static const Target narrow = target_named("x86-64-v3", 2);
  if (gpu != nullptr) return target_named(gpu);
  return is_narrow && narrow.runs_here() ? narrow : host;
}

std::optional<Nest> accepted_nest(const Algorithm& algorithm, const Directives& directives,
                                  const Conditions& conditions) {
  try {
    PassTimes times;
    if (conditions.walks) return walked_and_proved_nest(algorithm, directives, conditions);
    Nest nest = proved_nest(algorithm, directives, times);
    check_fit(nest, conditions.target());
    return copies_in(nest.body) <= kMostCopies ? std::optional(std::move(nest)) : std::nullopt;
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Schedule && error.kind != ErrorKind::Illegal && error.kind != ErrorKind::Limit) throw;
    return std::nullopt;
  }
}

void compare_with_interpreter(const Algorithm& algorithm, ProvedNests nests, const Conditions& conditions) {
  PassTimes times;
  const auto executable = make_executable(std::move(nests), conditions.target(), {conditions.sanitizes}, times);
  // Code for a named GPU is only compiled. Plain cuda is the device that is present.
  if (const Target target = conditions.target();
      target.family == Family::Gpu && !target.cpu.empty() && target.gpu.model.empty())
    return;
  std::vector<SizeValues> calls = {{{"H", conditions.height}, {"W", conditions.width}}};
  if (!conditions.fixes_sizes)
    calls.insert(calls.end(), {{{"H", 0}, {"W", 0}}, {{"H", 1}, {"W", 2}}, {{"H", 6}, {"W", 15}}});
  for (const SizeValues& sizes : calls) {
    Arguments wanted = arguments_for(algorithm, sizes, conditions);
    interpret(algorithm, wanted);
    const Arguments got = arguments_for(algorithm, sizes, conditions);
    try {
      PackedArguments(algorithm.signature, got).call(*executable);
    } catch (const Error& error) {
      // A launch may be too large for the sizes of one call.
      if (conditions.gpu != nullptr && !conditions.is_automatic && error.kind == ErrorKind::Input &&
          (error.message.starts_with("the extent of") || error.message.starts_with("the number of threads")))
        continue;
      fault("the call fails: " + error.message);
    }
    if (const std::string difference = describe_difference(algorithm, got, wanted); !difference.empty())
      fault(fmt::format("a bit is wrong: {} (H={}, W={})", difference, sizes.at("H"), sizes.at("W")));
  }
}

void run_trial(const std::string& text, const Conditions& conditions) {
  PassTimes times;
  const Module module = parse_module(text);
  const Algorithm algorithm = checked_algorithm(module, "", conditions.known(), {}, times);
  const std::string name = conditions.is_automatic ? "auto" : "drawn";
  if (conditions.walks) {
    accepted_nest(algorithm, bind_schedule(module, algorithm, name, {}, {}).variants[0].directives, conditions);
  } else {
    compare_with_interpreter(algorithm, schedule_kernel(module, algorithm, name, {}, conditions.target(), times).nests,
                             conditions);
  }
}

}  // namespace plait
