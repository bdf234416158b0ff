#include "autoschedule/auto.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "autoschedule/gpu_rules.h"
#include "autoschedule/rules.h"
#include "autoschedule/size_classes.h"
#include "lower/gpu/lower.h"
#include "model/model.h"
#include "poly/proof.h"
#include "schedule/build_nest.h"
#include "schedule/judge.h"
#include "support/budget.h"

namespace plait {
namespace {

// The model is rough, so it overrules a rule only by a clear margin.
constexpr double kClearGain = 0.85;
constexpr size_t kMostModelled = 12;
// Each choice models the whole kernel again, so a long one gets fewer.
constexpr size_t kMostModelledStatements = 400;
// How much peeled borders, tails, versions and the definitions of functions may multiply a nest's code.
constexpr double kMostGrowth = 32;

double modelled_seconds(const Problem& problem, const Directives& directives) {
  try {
    return model_of(build_nest(problem.algorithm, directives), problem.target, problem.typical).seconds;
  } catch (const Error&) {
    return std::numeric_limits<double>::infinity();
  }
}

// Turns each modelled knob in turn, and keeps what helps.
Directives best_modelled(Problem& problem, int caution) {
  Choices choices;
  Proposal best = propose(problem, choices, caution);
  std::optional<double> least;
  size_t tried = 0;
  const size_t most = std::min(kMostModelled, kMostModelledStatements / (problem.sketches.size() + 1));
  for (const Knob& knob : std::vector(best.knobs)) {
    for (const int64_t value : knob.is_modelled ? knob.values : std::vector<int64_t>()) {
      if (value == knob.values[0] || ++tried > most) continue;
      if (!least) least = modelled_seconds(problem, best.directives);
      Choices changed = choices;
      changed[knob.name] = value;
      Proposal other = propose(problem, changed, caution);
      if (const double seconds = modelled_seconds(problem, other.directives); seconds < *least * kClearGain) {
        least = seconds;
        best = std::move(other);
        choices = std::move(changed);
      }
    }
  }
  return best.directives;
}

// Roughly how many operations `body` holds once its lanes and unrolled loops are written out.
double written_out_size(const Body& body, const Target& target) {
  const auto copies = [&](LoopKind kind, int64_t width) {
    const int64_t lanes = kind == LoopKind::Vector ? std::max<int64_t>(target.vector_bytes / 8, 1) : 1;
    return kind >= LoopKind::Vector ? std::ceil(static_cast<double>(width) / static_cast<double>(lanes)) : 1;
  };
  double size = 0;
  for (const Stmt& stmt : body) {
    double inner = 0;
    for_each_body(stmt, [&](const Body& each) { inner += written_out_size(each, target); });
    if (const auto* store = stmt.as<Store>())
      inner = operations_in(store->value) + static_cast<double>(reads_in(store->value).size());
    if (const auto* loop = stmt.as<For>()) {
      inner *= loop->members == 1 ? std::max(copies(loop->kind, loop->width), 1.0) : 1;
      for (size_t i = 1; i < loop->pieces.size(); ++i)
        inner *= copies(loop->pieces[i].kind, loop->pieces[i - 1].stride / loop->pieces[i].stride);
    }
    size += inner;
  }
  return size;
}

// Throws what lowering would, if the nest is large enough for that to be likely.
void check_code_size(const Nest& nest, size_t statements, const Target& target) {
  PassTimes ignored;
  if (target.family != Family::Gpu &&
      written_out_size(nest.body, target) > static_cast<double>(most_operations(statements)) / kMostGrowth)
    lower({{boolean(true), nest}}, target, {}, ignored);
}

// `form` is what form_to_schedule() makes of `algorithm`.
void add_variant(Scheduled& result, const Algorithm& algorithm, std::shared_ptr<const Algorithm> form,
                 const SizeClass& calls, const Target& target, PassTimes& times) {
  static constexpr std::array kFallbacks = {"stages are not fused", "nothing is inlined or copied",
                                            "the kernel runs as written"};
  std::optional<Problem> problem;
  const auto nest_under = [&](const Directives& directives) {
    const Algorithm& subject = problem && !directives.empty() ? problem->algorithm : algorithm;
    const bool is_proved = problem && problem->is_known_legal(directives);
    Nest nest = is_proved ? build_nest(subject, directives) : proved_nest(subject, directives, times);
    is_proved ? times.measure("proof", [&] { prove_statements(subject, nest); }) : check_fit(nest, target);
    return nest;
  };
  for (size_t caution = 0;; ++caution) {
    try {
      std::optional<WorkBudget> budget(steps_for_phase(algorithm.statements.size()));
      Directives directives = caution == kFallbacks.size() ? Directives() : times.measure("auto", [&] {
        if (!problem) problem.emplace(form, target, calls.typical);
        return best_modelled(*problem, static_cast<int>(caution));
      });
      Nest nest = nest_under(directives);
      budget.reset();
      try {
        if (!directives.empty())
          times.measure("auto", [&] { check_code_size(nest, algorithm.statements.size(), target); });
      } catch (const Error& error) {
        const auto unrolls = [](const Directive& directive) { return directive.name == "unroll"; };
        if (error.kind != ErrorKind::Limit || std::erase_if(directives, unrolls) == 0) throw;
        nest = nest_under(directives);
        check_code_size(nest, algorithm.statements.size(), target);
        result.notes.push_back(fmt::format("auto's choice failed ({}), so no loop is unrolled", error.message));
      }
      result.nests.emplace_back(calls.condition, std::move(nest));
      result.variants.push_back({calls.condition, directives});
      if (problem && problem->proofs_left < 0)
        result.notes.emplace_back("auto ran out of proofs, and left some loops as they are written");
      return;
    } catch (const Error& error) {
      if (caution == kFallbacks.size()) throw;
      // One statement's schedule is usually at fault, and a proof of each finds which.
      if (problem && error.kind != ErrorKind::Limit && !std::exchange(problem->is_wary, true)) {
        --caution;
        continue;
      }
      if (form->is_normal) {
        form = std::make_shared<Algorithm>(algorithm);
        result.notes.push_back(
            fmt::format("auto's choice failed ({}), so the kernel is not normalized", error.message));
        problem.reset();
        --caution;
        continue;
      }
      result.notes.push_back(fmt::format("auto's choice failed ({}), so {}", error.message, kFallbacks.at(caution)));
    }
  }
}

}  // namespace

void write_schedule(Draft& draft) {
  if (draft.caution < 2) inline_cheap_lets(draft);
  if (draft.caution < 1) fuse_by_bands(draft);
  schedule_shared_loops(draft);
  if (draft.caution < 1) fuse_by_row_blocks(draft);
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_open()) schedule_contraction(draft, sketch);
  }
  if (draft.caution < 1) fuse_by_rows(draft);
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_open()) schedule_statement(draft, sketch, draft.shared_depth(sketch), !draft.is_threaded(sketch));
  }
}

Proposal propose(Problem& problem, const Choices& choices, int caution) {
  Draft draft(problem, choices, caution);
  problem.target.family == Family::Gpu ? write_gpu_schedule(draft) : write_schedule(draft);
  return {std::move(draft.directives), std::move(draft.knobs)};
}

Scheduled schedule_automatically(const Algorithm& algorithm, const Target& target, PassTimes& times) {
  const auto form = times.measure("auto", [&] { return form_to_schedule(algorithm); });
  Scheduled result;
  Algorithm rest = algorithm;
  for (const SizeClass& calls : times.measure("auto", [&] { return size_classes(algorithm, form, target); })) {
    const Algorithm own = narrowed(rest, calls.condition);
    auto own_form = std::make_shared<Algorithm>(*form);
    own_form->signature = own.signature;
    const bool fixes_sizes = contains(calls.condition, Op::IsZero);
    add_variant(result, own, fixes_sizes ? times.measure("auto", [&] { return form_to_schedule(own); }) : own_form,
                calls, target, times);
    rest = narrowed(std::move(rest), negate(calls.condition));
  }
  return result;
}

}  // namespace plait
