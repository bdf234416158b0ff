#include "autoschedule/auto.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/cuts.h"
#include "autoschedule/size_classes.h"
#include "compile/native.h"
#include "lower/gpu/lower.h"
#include "model/model.h"
#include "normalize/form.h"
#include "normalize/normalize.h"
#include "poly/proof.h"
#include "schedule/build_nest.h"
#include "schedule/groups.h"
#include "schedule/judge.h"
#include "support/budget.h"
#include "support/parallel.h"

namespace plait {
namespace {

// How much peeled borders, tails, versions and the definitions of functions may multiply a nest's code.
constexpr double kMostGrowth = 32;
// Its lanes may each have an address and a mask to work out.
constexpr double kSizeOfADividedRead = 128;
constexpr int kProofsOfTheWrittenForm = 8;
// Each distinct group is compiled for each class of sizes.
constexpr size_t kMostGroupsInClasses = 24;
constexpr size_t kCostOfOtherBackEnds = 2;

// Whether the arrays that the normal form adds outgrow the cache.
bool has_expanded_locals(const Algorithm& written, const Problem& normal, const Directives& directives) {
  double bytes = 0;
  for (const auto& [name, buffer] : normal.algorithm.buffers) {
    const bool is_new = !written.buffers.contains(name) || !written.buffers.at(name).leading.empty();
    const auto inlines = [&](const Directive& each) { return each.stage == buffer.name && each.name == "inline"; };
    if (buffer.is_internal() && is_new && std::ranges::none_of(directives, inlines) &&
        normal.arrays.strides.contains(name))
      bytes += normal.arrays.strides.at(name).back() * bytes_of(buffer.scalar);
  }
  return bytes > static_cast<double>(normal.target.l2_bytes);
}

// How many lets give an index or the end of a loop. The cost can only guess their values, and it guesses kindly.
size_t steering_lets(const Algorithm& algorithm) {
  std::set<std::string> names;
  for (Statement statement : algorithm.statements) {
    normal::rewrite(statement, [&](const Expr& e) {
      for (const Read& read : e.is(Op::Opaque) ? reads_in(e) : std::vector<Read>()) {
        if (algorithm.buffers.at(read.load->name).kind == BufferKind::Let) names.insert(read.load->name);
      }
      return e;
    });
  }
  return names.size();
}

// The threads may each have a copy of the totals that a loop shares.
void try_private_totals(std::unique_ptr<Problem>& problem, Proposal& best, const Algorithm& written, int caution) {
  const Target& target = problem->target;
  if (problem->algorithm.parts != 1 || target.threads == 1 || problem->work < kLeastParallelInstructions) return;
  auto form = normalized(written, std::min(target.threads, kMostParts));
  if (!form) return;
  auto parted = std::make_unique<Problem>(std::make_shared<Algorithm>(*std::move(form)), target, problem->typical);
  Proposal other = search(*parted, caution);
  if (parted->proofs_left < 0 || other.cycles >= best.cycles * kClearGain) return;
  problem = std::move(parted);
  best = std::move(other);
}

// The normal form takes a loop apart, and gives its temporaries an element for each iteration. The kernel may be better
// off as it is written, with lanes and threads across that loop. `problem` becomes that of the form that wins.
Proposal search_forms(std::unique_ptr<Problem>& problem, const Algorithm& written, int caution) {
  Proposal best = search(*problem, caution);
  const Target& target = problem->target;
  if (target.family != Family::Gpu) try_private_totals(problem, best, written, caution);
  const auto is_local = [](const auto& entry) { return !entry.second.leading.empty(); };
  const auto is_product = [&](const Sketch& sketch) {
    return !contraction_shapes(sketch, sketch.statement->outer, target).empty();
  };
  const auto has_guessed_fold = [](const Statement& each) {
    return std::ranges::any_of(reads_in(each.value),
                               [](const Read& read) { return contains(inside(read.folds), Op::Load); });
  };
  if (target.family == Family::Gpu || !problem->algorithm.is_normal ||
      std::ranges::any_of(written.statements, has_guessed_fold) ||
      steering_lets(written) > steering_lets(problem->algorithm) || std::ranges::none_of(written.buffers, is_local) ||
      std::ranges::any_of(problem->sketches, is_product))
    return best;
  const bool has_grown = has_expanded_locals(written, *problem, best.directives);
  auto plain = std::make_unique<Problem>(std::make_shared<Algorithm>(written), target, problem->typical);
  plain->proofs_left = std::min(plain->proofs_left, kProofsOfTheWrittenForm);
  Proposal other;
  try {
    other = search(*plain, caution);
  } catch (const Error& error) {
    // The text may give two stages one name.
    if (error.kind == ErrorKind::Internal) throw;
    return best;
  }
  const bool is_other_kind = has_grown || (has_threads(other.directives) && !has_threads(best.directives));
  if (plain->proofs_left < 0 || other.cycles >= best.cycles * (is_other_kind ? 1 : kLargeGain)) return best;
  problem = std::move(plain);
  return other;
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
    if (const auto* store = stmt.as<Store>()) {
      inner = operations_in(store->value);
      for (const Read& read : reads_in(store->value))
        inner += contains(read.load, Op::Div) || contains(read.load, Op::Mod) ? kSizeOfADividedRead : 1;
    }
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
  std::unique_ptr<Problem> problem;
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
        if (!problem) problem = std::make_unique<Problem>(form, target, calls.typical);
        Proposal best = search_forms(problem, algorithm, static_cast<int>(caution));
        result.decisions = std::move(best.decisions);
        return best.directives;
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

Scheduled schedule_whole(const Algorithm& algorithm, const Target& target, PassTimes& times) {
  const auto form = times.measure("auto", [&] { return form_to_schedule(algorithm); });
  Scheduled result;
  Algorithm rest = algorithm;
  for (const SizeClass& calls : times.measure("auto", [&] { return size_classes(algorithm, form, target); })) {
    const Algorithm own = narrowed(rest, calls.condition);
    add_variant(result, own, times.measure("auto", [&] { return form_for_calls(own, form); }), calls, target, times);
    rest = narrowed(std::move(rest), negate(calls.condition));
  }
  return result;
}

struct CheckedGroup {
  Algorithm algorithm;
  std::shared_ptr<const Algorithm> form;
};

// The group with the most work stands for the kernel. The narrowest classes go first if there are too many.
std::vector<SizeClass> classes_of_groups(const Algorithm& kernel, const std::vector<CheckedGroup>& groups, size_t calls,
                                         const Target& target) {
  if (std::ranges::any_of(kernel.buffers, [](const auto& entry) { return entry.second.is_known_ahead; }))
    return {{boolean(true), sizes_of_a_model(kernel)}};
  const size_t compiled = is_llvm_cpu(target) ? groups.size() : calls * kCostOfOtherBackEnds;
  const CheckedGroup& heaviest =
      *std::ranges::max_element(groups, {}, [](const CheckedGroup& each) { return guessed_work(each.algorithm); });
  std::vector<SizeClass> classes = size_classes(heaviest.algorithm, heaviest.form, target);
  while (classes.size() > std::max<size_t>(kMostGroupsInClasses / compiled, 2)) {
    const auto narrow = std::find_if_not(classes.begin(), classes.end() - 1, std::mem_fn(&SizeClass::is_small));
    classes.erase(narrow + 1 != classes.end() ? narrow : classes.begin());
  }
  return classes;
}

Scheduled schedule_groups(Graph graph, const Algorithm& kernel, const Target& target, PassTimes& times) {
  const std::vector<size_t> distinct = graph.distinct();
  std::vector<CheckedGroup> groups(distinct.size());
  run_in_parallel(groups.size(), times, [&](size_t i, PassTimes& own) {
    groups[i].algorithm = own.measure("check", [&] { return standalone(graph.groups[distinct[i]]); });
    groups[i].form = own.measure("auto", [&] { return form_to_schedule(groups[i].algorithm); });
  });
  Scheduled result;
  Signature assumed = kernel.signature;
  for (const SizeClass& calls :
       times.measure("auto", [&] { return classes_of_groups(kernel, groups, graph.groups.size(), target); })) {
    assumed.requirements.push_back({calls.condition});
    std::vector<Scheduled> parts(groups.size());
    run_in_parallel(groups.size(), times, [&](size_t i, PassTimes& own) {
      const Algorithm group = with_assumptions(groups[i].algorithm, assumed);
      const auto form = own.measure("auto", [&] { return form_for_calls(group, groups[i].form); });
      add_variant(parts[i], group, form, calls, target, own);
    });
    std::vector<std::shared_ptr<const Nest>> nests(graph.groups.size());
    result.decisions.clear();
    for (size_t i = 0; Scheduled& part : parts) {
      Group& group = graph.groups[distinct[i]];
      nests[distinct[i++]] = std::make_shared<Nest>(std::move(part.nests[0].second));
      group.directives = std::move(part.variants[0].directives);
      std::ranges::move(part.decisions, std::back_inserter(result.decisions));
      for (const std::string& note : part.notes)
        result.notes.push_back(fmt::format("in the group of {}, {}", plain_name(group.first_stage()), note));
    }
    result.nests.emplace_back(calls.condition,
                              times.measure("groups", [&] { return link_groups(graph, assumed, nests); }));
    result.variants.push_back({calls.condition, directives_of(graph)});
    assumed.requirements.back().condition = negate(calls.condition);
  }
  return result;
}

}  // namespace

Scheduled schedule_automatically(const Algorithm& algorithm, const Target& target, PassTimes& times) {
  try {
    if (auto graph = times.measure("groups", [&] { return chosen_graph(algorithm, target); }))
      return schedule_groups(*std::move(graph), algorithm, target, times);
  } catch (const Error& error) {
    Scheduled result = schedule_whole(algorithm, target, times);
    result.notes.push_back(
        fmt::format("auto's choice failed ({}), so the kernel is not cut into groups", error.message));
    return result;
  }
  return schedule_whole(algorithm, target, times);
}

}  // namespace plait
