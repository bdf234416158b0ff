#include "tune/space.h"

#include <algorithm>
#include <set>
#include <utility>

#include "autoschedule/auto.h"
#include "autoschedule/cuts.h"
#include "schedule/build_nest.h"

namespace plait {
namespace {

constexpr int kMostCaution = 2;
constexpr size_t kMostRemembered = 5000;

// Leaves each knob its distinct values, and the candidate only the choices that made a difference.
void settle(Candidate& candidate, const Choices& choices) {
  for (Knob& knob : candidate.knobs) {
    std::set<int64_t> seen;
    std::erase_if(knob.values, [&](int64_t value) { return !seen.insert(value).second; });
    const auto chosen = choices.find(knob.name);
    if (chosen != choices.end() && chosen->second != knob.values[0]) candidate.trial.choices.insert(*chosen);
  }
}

std::string effect_of(Directives directives, const Model& model) {
  for (Directive& directive : directives) {
    if (directive.name == "split" && directive.arguments.size() == 4) directive.arguments.pop_back();
  }
  std::string text = to_string(directives);
  for (const Model::Loop& loop : model.loops) text += " " + std::to_string(loop.trips);
  return text;
}

void reject(Candidate& candidate, Outcome outcome, const Error& error) {
  candidate.trial.outcome = outcome;
  candidate.trial.detail = error.message;
}

}  // namespace

Space::Space(const Workload& workload, std::string name) : workload_(workload), name_(std::move(name)) {
  automatic_model_ = model_for(workload.automatic);
  PassTimes times;
  if (name_ != "auto") {
    // A mistake in the text is reported as such; another choice of params may mend a refusal.
    const BoundSchedule bound =
        bind_schedule(workload.module, workload.compiled, name_, workload.bindings, workload.target.facts());
    if (bound.params.empty()) prove_schedule(workload.compiled, bound.variants, times);
    return;
  }
  // The rules choose best from the calls' own sizes, if what they then write holds for the sizes that are compiled.
  for (caution_ = 0; caution_ <= kMostCaution; ++caution_) {
    for (const Algorithm* algorithm : {&workload.sized, &workload.compiled}) {
      try {
        search_parts(*algorithm);
        prove_schedule(workload.compiled, from_rules({}).variants, times, false);
        return;
      } catch (const Error&) {
        parts_.clear();
      }
    }
  }
}

Space::Part::Part(std::shared_ptr<const Algorithm> form, const Target& target, int caution)
    : problem(std::move(form), target),
      proofs_for_each(problem.proofs_left),
      searched(search(problem, caution).choices) {}

void Space::search_parts(const Algorithm& algorithm) {
  graph_ = chosen_graph(algorithm, workload_.target);
  if (!graph_) parts_.emplace_back(form_to_schedule(algorithm), workload_.target, caution_);
  for (const size_t i : graph_ ? graph_->distinct() : std::vector<size_t>())
    parts_.emplace_back(form_to_schedule(standalone(graph_->groups[i])), workload_.target, caution_);
}

const Candidate& Space::at(const Choices& choices) {
  if (const auto known = seen_.find(choices); known != seen_.end()) return known->second;
  Candidate candidate;
  try {
    candidate = name_ == "auto" ? from_rules(choices) : from_params(choices);
    candidate.trial.schedule = schedule_text(candidate.variants, kTuned, workload_.compiled);
  } catch (const Error& error) {
    if (choices.empty()) throw;
    candidate = {.knobs = at({}).knobs, .edits = at({}).edits};
    reject(candidate, Outcome::Pruned, error);
    // It has no directives to be known by.
    candidate.trial.schedule = "# " + name_;
    for (const auto& [name, value] : choices) candidate.trial.schedule += " " + name + "=" + std::to_string(value);
  }
  candidate.trial.space = name_;
  settle(candidate, choices);
  return seen_[choices] = std::move(candidate);
}

void Space::tidy() {
  if (seen_.size() > kMostRemembered) seen_.clear();
}

Choices Space::admitted(const Choices& choices) {
  if (seen_.contains(choices)) return choices;
  Choices safe;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const Knob& knob : at(safe).knobs) {
      const auto chosen = choices.find(knob.name);
      if (chosen != choices.end() && std::ranges::count(knob.values, chosen->second) > 0)
        has_grown = safe.insert(*chosen).second || has_grown;
    }
  }
  return safe;
}

Candidate Space::from_rules(const Choices& choices) {
  if (parts_.empty()) return {.variants = workload_.automatic};
  Candidate candidate;
  std::vector<Knob> edits;
  // Groups may have knobs of one name, which then turn together.
  const auto add = [](std::vector<Knob>& knobs, Knob knob) {
    if (std::ranges::count(knobs, knob.name, &Knob::name) == 0) knobs.push_back(std::move(knob));
  };
  Directives directives;
  for (size_t i = 0; Part& part : parts_) {
    part.problem.proofs_left = part.proofs_for_each;
    Choices all = choices;
    all.insert(part.searched.begin(), part.searched.end());
    Proposal proposal = propose(part.problem, all, caution_);
    for (Knob& knob : proposal.knobs) {
      if (part.searched.contains(knob.name)) knob.values.insert(knob.values.begin(), part.searched.at(knob.name));
      add(candidate.knobs, std::move(knob));
    }
    for (Knob& knob : apply_edits(proposal.directives, part.problem, choices)) add(edits, std::move(knob));
    (graph_ ? graph_->groups[graph_->distinct()[i++]].directives : directives) = std::move(proposal.directives);
  }
  candidate.variants = {{.directives = graph_ ? directives_of(*graph_) : std::move(directives)}};
  candidate.knobs.insert(candidate.knobs.end(), edits.begin(), edits.end());
  candidate.edits = edits.size();
  return candidate;
}

Candidate Space::from_params(const Choices& choices) {
  Bindings bindings = workload_.bindings;
  for (const auto& [name, value] : choices) {
    if (value != kDefault) bindings.emplace(name, std::to_string(value));
  }
  const auto facts = workload_.target.facts();
  BoundSchedule bound = bind_schedule(workload_.module, workload_.compiled, name_, bindings, facts);
  Candidate candidate{.variants = std::move(bound.variants)};
  for (auto& [name, values] : bound.choices) {
    if (workload_.bindings.contains(name)) continue;
    values.insert(values.begin(), kDefault);
    candidate.knobs.push_back({name, std::move(values)});
  }
  return candidate;
}

// Of the variant that the calls take.
Model Space::model_for(const std::vector<Variant>& variants) const {
  ExprMap<Expr> sizes;
  for (const Size& size : workload_.sized.signature.sizes) sizes[variable(size.name)] = size.value;
  const auto taken = std::ranges::find_if(
      variants, [&](const Variant& variant) { return is_true(substitute(variant.condition, sizes)); });
  return model_of(build_nest(workload_.sized, taken->directives), workload_.target);
}

void Space::describe(Candidate& candidate) const {
  if (!candidate.is_viable()) return;
  try {
    const Model model = model_for(candidate.variants);
    candidate.trial.features = features_of(candidate, model, automatic_model_, workload_.target);
    if (name_ == "auto") candidate.effect = effect_of(candidate.variants.back().directives, model);
  } catch (const Error& error) {
    reject(candidate, error.kind == ErrorKind::Internal ? Outcome::Failed : Outcome::Refused, error);
  }
}

}  // namespace plait
