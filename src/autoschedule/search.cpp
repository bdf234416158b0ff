#include "autoschedule/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "autoschedule/grouper.h"
#include "schedule/build_nest.h"

namespace plait {
namespace {

// Each trial builds the whole nest again, so a long one gets fewer.
constexpr size_t kMostTrials = 14;
constexpr size_t kMostStatementsInTrials = 300;
// As a logarithm. Partial tiles explain up to this much.
constexpr double kLargestMiscount = 0.3;

constexpr double kShareOfBinding = 0.01;

std::string in_words(const Knob& knob, int64_t value) {
  if (std::ranges::max(knob.values) == 1) return value == 0 ? "no" : "yes";
  return value == 0 ? "none" : std::to_string(value);
}

Alternative judged(const Problem& problem, Proposal& proposal, std::string description) {
  try {
    const Cost cost = cost_under(problem, proposal.directives);
    return {std::move(description), proposal.cycles = cost.cycles(), cost.limit()};
  } catch (const Error&) {
    return {std::move(description), proposal.cycles = std::numeric_limits<double>::infinity(), "", true};
  }
}

}  // namespace

Cost cost_under(const Problem& problem, const Directives& directives) {
  return cost_under(problem, directives, build_nest(problem.algorithm, directives));
}

Cost cost_under(const Problem& problem, const Directives& directives, const Nest& nest) {
  Survey found = survey(nest, problem.typical);
  // One iteration of a skewed or triangular nest says little of the others, but an assignment runs as often as ever.
  for (auto first = found.stores.begin(); first != found.stores.end();) {
    const auto is_apart = [&](const SurveyedStore& other) {
      return other.loops.empty() || first->loops.empty() || other.loops[0].loop != first->loops[0].loop;
    };
    const std::span stores(first, std::find_if(first + 1, found.stores.end(), is_apart));
    first += std::ssize(stores);
    // A bound kernel has done this before any call.
    const auto is_done = [&](const SurveyedStore& store) {
      const auto is_ahead = [&](const std::string& name) {
        const auto found = problem.algorithm.buffers.find(name);
        return found != problem.algorithm.buffers.end() && found->second.is_known_ahead;
      };
      const Expr& value = store.store->value;
      return store.store->origin->role == Role::CopyIn ? value.is(Op::Load) && is_ahead(value->name)
                                                       : is_ahead(store.store->origin->statement.buffer);
    };
    if (!stores[0].loops.empty() && std::ranges::all_of(stores, is_done)) {
      for (SurveyedStore& store : stores) store.loops[0].trips *= kShareOfBinding;
      continue;
    }
    double meant = 0;
    double counted = 0;
    for (const SurveyedStore& store : stores) {
      const Origin& origin = *store.store->origin;
      const auto sketch = std::ranges::find(problem.sketches, origin.statement.stage, &Sketch::name);
      if (origin.role != Role::Compute || origin.statement.is_start || sketch == problem.sketches.end() ||
          sketch->is_let)
        continue;
      const auto is_factored = [&](const Directive& each) {
        return each.name == "rfactor" && each.stage == sketch->name;
      };
      if (std::ranges::any_of(directives, is_factored)) continue;
      meant += sketch->points();
      counted += store.executions();
    }
    if (counted == 0 || stores[0].loops.empty() || std::abs(std::log(meant / counted)) < kLargestMiscount) continue;
    for (SurveyedStore& store : stores) store.loops[0].trips *= meant / counted;
  }
  return cost_of(found, problem.target);
}

Proposal propose(Problem& problem, const Choices& choices, int caution) {
  Draft draft(problem, choices, caution);
  write_schedule(draft);
  return {std::move(draft.directives), std::move(draft.knobs), std::move(draft.decisions), choices};
}

Proposal search(Problem& problem, int caution) {
  Proposal best = propose(problem, {}, caution);
  if (problem.target.family == Family::Gpu) return best;
  Alternative standing = judged(problem, best, "");
  std::vector<Decision> decisions;
  size_t trials = std::min(kMostTrials, kMostStatementsInTrials / (problem.sketches.size() + 1));
  const auto is_open = [&](const Knob& knob) {
    return knob.gain > 0 && std::ranges::count(decisions, knob.name, &Decision::knob) == 0;
  };
  // The choices between kinds of code come first, for a poor kind makes the others' costs mean little.
  const auto next_knob = [&] {
    auto open = best.knobs | std::views::filter(is_open);
    return std::ranges::min_element(open, {}, [](const Knob& knob) { return knob.gain > kLargeGain; }).base();
  };
  // Turning one knob may bring others.
  for (auto next = next_knob(); next != best.knobs.end() && trials > 0; next = next_knob()) {
    const Knob knob = *next;  // NOLINT(performance-unnecessary-copy-initialization): `best` may be replaced
    Decision& decision = decisions.emplace_back(Decision{knob.name, {standing}});
    decision.alternatives[0].description = in_words(knob, knob.values[0]);
    std::set<int64_t> seen = {knob.values[0]};
    for (const int64_t value : knob.values) {
      if (!seen.insert(value).second || trials == 0 || problem.proofs_left <= 0) continue;
      Choices changed = best.choices;
      changed[knob.name] = value;
      Proposal other = propose(problem, changed, caution);
      if (to_string(other.directives) == to_string(best.directives) || problem.proofs_left < 0) continue;
      --trials;
      decision.alternatives.push_back(judged(problem, other, in_words(knob, value)));
      if (other.cycles >= best.cycles * knob.gain) continue;
      decision.chosen = decision.alternatives.size() - 1;
      standing = decision.alternatives.back();
      best = std::move(other);
    }
    problem.proofs_left = std::max(problem.proofs_left, 0);
  }
  std::erase_if(decisions, [](const Decision& each) { return each.alternatives.size() < 2; });
  best.decisions.insert(best.decisions.begin(), decisions.begin(), decisions.end());
  return best;
}

}  // namespace plait
