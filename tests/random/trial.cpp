#include "random/trial.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "autoschedule/choose.h"
#include "compile/calls.h"
#include "compile/counterexamples.h"
#include "compile/lowering_check.h"
#include "compile/samples.h"
#include "ir/index.h"
#include "ir/interpreter.h"
#include "lower/gpu/lower.h"
#include "model/model.h"
#include "model/survey.h"
#include "poly/proof.h"
#include "random/dice.h"
#include "random/walk.h"
#include "schedule/build_nest.h"
#include "schedule/judge.h"
#include "symbolic/steering.h"

namespace plait {
namespace {

constexpr int64_t kMostSymbolicSteps = 15000000;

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

// The input error in which `call` ends; empty if there is none.
std::string failure_of(const std::function<void()>& call) {
  try {
    call();
    return "";
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Input) throw;
    return error.message;
  }
}

bool has_checks(const Algorithm& algorithm) {
  bool found = false;
  for (Statement statement : algorithm.statements)
    statement.transform([&](const Expr& e) { return found = found || contains(e, Op::Checked), e; });
  return found;
}

// With no check to end it, a range that random data gives could have 2^62 steps.
bool has_unbounded_ranges(const Algorithm& algorithm) {
  const auto is_data = [](const Expr& bound) { return bound && contains(bound, Op::Load) && !bound.is(Op::Min); };
  bool found = false;
  for (const Statement& statement : algorithm.statements) {
    found = found || std::ranges::any_of(statement.loops, is_data, &Range::hi);
    visit(statement.value, [&](const Expr& e) { return !(found = found || (e.is(Op::Reduce) && is_data(e[2]))); });
  }
  return found;
}

Arguments patterned(const Algorithm& algorithm, const SizeValues& sizes, const Conditions& conditions, int pattern) {
  const Arguments samples = sample_arguments(algorithm, {}, sizes, pattern);
  Arguments arguments = complete_arguments(algorithm, {}, sizes, {conditions.seed, !conditions.walks});
  const std::set<std::string> steering = has_checks(algorithm) || has_unbounded_ranges(algorithm)
                                             ? symbolic::steering_names(algorithm)
                                             : std::set<std::string>();
  Dice dice(conditions.seed);
  for (auto& [name, array] : arguments.arrays) {
    if (algorithm.buffers.at(name).kind == BufferKind::Output) continue;
    roughen(array, dice, conditions.walks);
    if (steering.contains(name)) std::copy_n(samples.arrays.at(name).data(), array.bytes(), array.data());
  }
  for (auto& [name, value] : arguments.scalars) value = steering.contains(name) ? samples.scalars.at(name) : value;
  return arguments;
}

// Nothing if the kernel is too long for the checker.
std::optional<std::string> symbolic_fault(const LoweringCheck& check, const Algorithm& algorithm,
                                          const Arguments& arguments) {
  try {
    return check.fault({algorithm, arguments.clone(), kMostSymbolicSteps});
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Limit) throw;
    fmt::print("a kernel is too long to run on symbols\n");
    return std::nullopt;
  }
}

int64_t copies_in(const Body& body) {
  int64_t count = 0;
  for (const Stmt& stmt : body) {
    const auto* loop = stmt.as<For>();
    // Lanes around other lanes are unrolled.
    const auto has_lanes = [](const Stmt& inner) {
      return inner.as<For>() != nullptr && inner.as<For>()->kind == LoopKind::Vector;
    };
    const bool is_unrolled = loop != nullptr && (loop->kind == LoopKind::Unrolled ||
                                                 (has_lanes(stmt) && any_statement(loop->body, has_lanes)));
    const int64_t copies = is_unrolled ? loop->width : 1;
    count += stmt.as<Store>() != nullptr ? 1 : 0;
    for_each_body(stmt, [&](const Body& inner) { count += copies * copies_in(inner); });
  }
  return count;
}

// Why the nest is illegal, or nothing. It is made from `form`, which is the algorithm or its normal form.
std::string objection_to(const Algorithm& algorithm, const Algorithm& form, const Directives& directives,
                         const Nest& nest, const Conditions& conditions) {
  Arguments wanted = arguments_for(algorithm, conditions.known(), conditions);
  interpret(algorithm, wanted);
  Arguments got = arguments_for(algorithm, conditions.known(), conditions);
  Arguments spare = arguments_for(algorithm, conditions.known(), conditions);
  const Nest as_written = build_nest(form, {});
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
  const auto normal = normal_form_for(algorithm, directives);
  const Algorithm& form = normal ? *normal : algorithm;
  Nest nest = build_nest(form, directives);
  const std::string objection = objection_to(algorithm, form, directives, nest, conditions);
  try {
    prove(form, nest);
  } catch (const Error& refusal) {
    // A write beside a write copy is refused even where the copy would overwrite that cell unread.
    const bool is_known = refusal.render().find("and the other does not") != std::string::npos;
    if (refusal.kind != ErrorKind::Illegal || !objection.empty() || is_known) throw;
    // The proof may be too strict, as with tiles that overlap, but must then say that it only could not tell.
    const Error tried = tried_refusal(refusal, algorithm, directives);
    if (tried.message.starts_with("would ")) fault("a legal nest is refused: " + tried.render());
    throw;
  }
  if (!objection.empty()) fault("an illegal nest is accepted: " + objection);
  return nest;
}

}  // namespace

Target Conditions::target() const {
  static const Target host = target_named("host", 2);
  static const Target narrow = target_named("x86-64-v3", 2);
  if (gpu != nullptr) return target_named(gpu);
  return is_narrow && narrow.runs_here() ? narrow : host;
}

void limit_work(const Module& module, Conditions& conditions, double most) {
  for (PassTimes times;;) {
    const Algorithm algorithm = checked_algorithm(module, "", conditions.sizes(), {}, times);
    int64_t* largest =
        std::max({&conditions.height, &conditions.width, &conditions.depth}, [](auto* a, auto* b) { return *a < *b; });
    double work = 0;
    for (const auto& [name, buffer] : algorithm.buffers) {
      double cells = buffer.is_argument() ? 0.25 : 0;
      for (const Expr& extent : buffer.extents) cells *= static_cast<double>(extent.integer().value_or(1));
      work += cells;
    }
    const Nest nest = build_nest(algorithm, {});
    for (const SurveyedStore& store : survey(nest).stores) {
      double executions = 1 + (operations_in(store.store->value) / 8);
      for (const SurveyedLoop& loop : store.loops)
        executions *= is_affine(loop.loop->hi) ? std::max(loop.trips, 1.0) : static_cast<double>(*largest) / 4;
      work += executions;
    }
    if (work <= most || *largest <= 2) return;
    // Any but the last size is cut first, so that rows stay long enough to fill vectors.
    if (largest == &conditions.width && std::max(conditions.height, conditions.depth) > 12 && conditions.seed % 3 != 0)
      largest = conditions.height > conditions.depth ? &conditions.height : &conditions.depth;
    *largest = (*largest + 1) / (work > 16 * most && *largest > 40 ? 4 : 2);
  }
}

Arguments arguments_for(const Algorithm& algorithm, const SizeValues& sizes, const Conditions& conditions) {
  // One program in eight gets its first pattern, valid or not.
  const auto first =
      static_cast<int>(conditions.seed % 16 < 2 ? conditions.seed / 16 % kSamplePatterns : conditions.seed / 16 % 2);
  for (int i = 0; i < kSamplePatterns && conditions.seed % 16 >= 2 && has_checks(algorithm); ++i) {
    const int pattern = (first + i) % kSamplePatterns;
    Arguments tried = patterned(algorithm, sizes, conditions, pattern);
    if (failure_of([&] { interpret(algorithm, tried); }).empty())
      return patterned(algorithm, sizes, conditions, pattern);
  }
  return patterned(algorithm, sizes, conditions, first);
}

std::optional<Nest> accepted_nest(const Algorithm& algorithm, const Directives& directives,
                                  const Conditions& conditions, int64_t most_copies) {
  try {
    PassTimes times;
    if (conditions.walks) return walked_and_proved_nest(algorithm, directives, conditions);
    Nest nest = proved_nest(algorithm, directives, times);
    check_fit(nest, conditions.target());
    return copies_in(nest.body) <= most_copies ? std::optional(std::move(nest)) : std::nullopt;
  } catch (const Error& error) {
    if (error.hint.starts_with("this is a fault")) fault(error.hint);
    if (error.kind != ErrorKind::Schedule && error.kind != ErrorKind::Illegal && error.kind != ErrorKind::Limit) throw;
    return std::nullopt;
  }
}

void compare_with_interpreter(const Algorithm& algorithm, ProvedNests nests, const Conditions& conditions) {
  PassTimes times;
  const Target target = conditions.target();
  const LoweringCheck check(
      nests, target, {conditions.sanitizes, static_cast<Measure>(conditions.sanitizes ? conditions.seed / 2 % 4 : 0)});
  const auto executable =
      conditions.is_compiled ? make_executable(std::move(nests), target, {conditions.sanitizes}, times) : nullptr;
  // Code for a named GPU is only compiled. Plain cuda is the device that is present.
  if (target.family == Family::Gpu && !target.cpu.empty() && target.gpu.model.empty()) return;
  std::vector<SizeValues> calls = {conditions.sizes()};
  for (const auto& [height, width, depth] : {std::array<int64_t, 3>{0, 0, 0}, {1, 2, 1}, {5, 17, 3}}) {
    const SizeValues sizes = {{"H", height}, {"W", width}, {"K", depth}};
    if (!conditions.fixes_sizes && is_true(with_sizes(algorithm.signature.preconditions(), sizes)))
      calls.push_back(sizes);
  }
  for (const SizeValues& sizes : calls) {
    const Arguments got = arguments_for(algorithm, sizes, conditions);
    const std::optional<std::string> found = symbolic_fault(check, algorithm, got);
    if (found && !found->empty()) fault(fmt::format("the checker finds a fault: {} ({})", *found, sizes_text(sizes)));
    // A drawn schedule may compute a let again so often that one call takes minutes.
    if (!executable || (!found && !conditions.is_automatic)) continue;
    Arguments wanted = got.clone();
    const std::string meant_failure = failure_of([&] { interpret(algorithm, wanted); });
    const std::string failure = failure_of([&] { PackedArguments(algorithm.signature, got).call(*executable); });
    // A launch may be too large for the sizes of one call.
    if (conditions.gpu != nullptr && !conditions.is_automatic &&
        (failure.starts_with("the extent of") || failure.starts_with("the number of threads")))
      continue;
    if (failure.empty() != meant_failure.empty())
      fault(failure.empty() ? "the call misses an error: " + meant_failure : "the call fails: " + failure);
    if (const std::string difference = failure.empty() ? describe_difference(algorithm, got, wanted) : "";
        !difference.empty())
      fault(fmt::format("a bit is wrong: {} ({})", difference, sizes_text(sizes)));
  }
}

bool run_trial(const std::string& text, const Conditions& conditions) {
  PassTimes times;
  const Module module = parse_module(text);
  const Algorithm algorithm = checked_algorithm(module, "", conditions.known(), {}, times);
  const std::string name = conditions.is_automatic ? "auto" : "drawn";
  if (conditions.walks) {
    accepted_nest(algorithm, bind_schedule(module, algorithm, name, {}, {}).variants[0].directives, conditions);
    return true;
  }
  Scheduled scheduled = schedule_kernel(module, algorithm, name, {}, conditions.target(), times);
  bool is_first_choice = true;
  for (const std::string& note : scheduled.notes) {
    if (note.find("that the algorithm does not") != std::string::npos || note.find("internal") != std::string::npos)
      fault(note);
    if (!note.starts_with("auto's choice failed")) continue;
    fmt::print("{} ({})\n", note, sizes_text(conditions.known()));
    is_first_choice = false;
  }
  compare_with_interpreter(algorithm, std::move(scheduled.nests), conditions);
  return is_first_choice;
}

}  // namespace plait
