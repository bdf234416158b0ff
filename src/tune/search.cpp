#include "tune/search.h"

#include <algorithm>
#include <ranges>
#include <span>

namespace plait {
namespace {

// After this many draws in a row that are nothing new, what is left of the space is taken in order.
constexpr int kMostRepeats = 300;
// The ranked search models this many candidates for each that it measures, and more before the first.
constexpr size_t kModelledForEach = 3;
constexpr size_t kSmallestPool = 12;
constexpr size_t kLargestPool = 200;
// What a value that no stage has tried is worth, in the log of the time.
constexpr float kWorthOfNovelty = 0.06F;

std::span<const Knob> own_knobs(const Candidate& candidate) {
  return std::span(candidate.knobs).first(candidate.knobs.size() - candidate.edits);
}

size_t position_of(const Knob& knob, const Choices& choices) {
  const auto chosen = choices.find(knob.name);
  return chosen == choices.end() ? 0 : std::ranges::find(knob.values, chosen->second) - knob.values.begin();
}

void set_position(const Knob& knob, size_t position, Choices& choices) {
  choices.erase(knob.name);
  if (position > 0 && position < knob.values.size()) choices[knob.name] = knob.values[position];
}

}  // namespace

Search::Search(Space& space, Strategy strategy, uint64_t seed, const std::vector<Record>& others)
    : space_(space), strategy_(strategy), random_(seed) {
  if (strategy == Strategy::Ranked) ranker_.emplace(others);
}

void Search::learn(const Trial& trial) {
  known_.insert(trial.schedule);
  if (trial.space != space_.name()) return;
  std::erase_if(pool_, [&](const Trial& waiting) { return waiting.schedule == trial.schedule; });
  if (ranker_) ranker_->learn(trial);
  std::erase_if(by_speedup_, [&](const auto& earlier) { return earlier.second == trial.choices; });
  if (!trial.is_timed()) return;
  by_speedup_.emplace(trial.speedup(), trial.choices);
  // In a slow trial, any one of several values may be to blame.
  if (trial.outcome == Outcome::Slow && trial.choices.size() > 2) return;
  for (const auto& [name, value] : trial.choices) tried_values_.insert({{name, value}, {kind_of(name), value}});
}

std::optional<Candidate> Search::take(const Choices& choices) {
  const Candidate& seen = space_.at(choices);
  const bool is_new = known_.insert(seen.trial.schedule).second;
  // The defaults are usually known already, as auto, but their effect is not.
  if (!is_new && (has_started_ || !choices.empty())) return std::nullopt;
  Candidate candidate = seen;
  space_.describe(candidate);
  if ((!candidate.effect.empty() && !known_.insert(candidate.effect).second) || !is_new) return std::nullopt;
  return candidate;
}

// An odometer, in which turning one knob may change those after it.
std::optional<Choices> Search::next_in_grid() {
  std::optional<Choices> current = grid_;
  if (!current) return std::nullopt;
  const std::span<const Knob> knobs = own_knobs(space_.at(*current));
  for (const Knob& knob : std::views::reverse(knobs)) {
    const size_t position = position_of(knob, *current) + 1;
    set_position(knob, position, *grid_);
    if (position < knob.values.size()) return current;
  }
  grid_.reset();
  return current;
}

// Each knob takes any of its values. Most edits do harm, so there is only one on average.
Choices Search::draw() {
  Choices choices;
  const auto turn = [&](const Knob& knob) { set_position(knob, below(knob.values.size()), choices); };
  const Candidate& usual = space_.at({});
  std::ranges::for_each(own_knobs(usual), turn);
  const Candidate& drawn = space_.at(choices);
  for (const Knob& knob : own_knobs(drawn)) {
    if (std::ranges::count(usual.knobs, knob.name, &Knob::name) == 0) turn(knob);
  }
  for (const Knob& edit : std::span(drawn.knobs).last(drawn.edits)) {
    if (below(drawn.edits) == 0) turn(edit);
  }
  return choices;
}

// The best half the time, the second best a quarter, and so on.
Choices Search::good_choices() {
  auto good = by_speedup_.begin();
  while (good != by_speedup_.end() && below(2) == 0) ++good;
  return good == by_speedup_.end() ? Choices() : space_.admitted(good->second);
}

void Search::turn_a_knob(const Candidate& from, Choices& choices) {
  // A kind of knob that every stage has should not crowd out one that is rare.
  std::map<std::string, std::vector<const Knob*>> kinds;
  const bool may_edit = below(2) == 0 || from.edits == from.knobs.size();
  for (const Knob& knob : may_edit ? std::span(from.knobs) : own_knobs(from)) {
    if (knob.values.size() > 1) kinds[kind_of(knob.name)].push_back(&knob);
  }
  if (kinds.empty()) return;
  const std::vector<const Knob*>& knobs = std::next(kinds.begin(), static_cast<ptrdiff_t>(below(kinds.size())))->second;
  const Knob& knob = *knobs[below(knobs.size())];
  const size_t position = (position_of(knob, choices) + 1 + below(knob.values.size() - 1)) % knob.values.size();
  // What helps one stage of many is lost in the noise, and often helps the others too.
  const bool turns_all = below(2) == 0;
  for (const Knob* other : knobs) {
    if (other == &knob || turns_all) set_position(*other, position, choices);
  }
}

Choices Search::neighbour() {
  const size_t way = below(10);
  if (way == 0) return draw();
  const Candidate& parent = space_.at(good_choices());
  Choices choices = parent.trial.choices;
  if (way <= 2) {
    for (const auto& [name, value] : good_choices()) {
      if (!choices.contains(name) || below(2) == 0) choices[name] = value;
    }
    return choices;
  }
  do {
    turn_a_knob(parent, choices);
  } while (below(3) == 0);
  return choices;
}

Search::Pick Search::best_in_pool() {
  std::vector<const Trial*> waiting;
  for (const Trial& trial : pool_) waiting.push_back(&trial);
  const std::vector<float> predicted = ranker_->predict(waiting);
  std::vector<float> scores = predicted;
  for (size_t i = 0; i < pool_.size(); ++i) {
    float novelty = 0;
    for (const auto& [name, value] : pool_[i].choices) {
      if (!tried_values_.contains({name, value}))
        novelty = std::max(novelty, tried_values_.contains({kind_of(name), value}) ? 0.4F : 1);
    }
    scores[i] -= kWorthOfNovelty * novelty;
  }
  const auto best = std::ranges::min_element(scores) - scores.begin();
  const auto worst = std::ranges::max_element(scores) - scores.begin();
  Pick pick{std::move(pool_[best]), predicted[best]};
  const bool drops_worst = pool_.size() > kLargestPool && worst != best;
  pool_.erase(pool_.begin() + (drops_worst ? std::max(best, worst) : best));
  if (drops_worst) pool_.erase(pool_.begin() + std::min(best, worst));
  return pick;
}

std::optional<Search::Pick> Search::next(const std::function<bool()>& is_out_of_time) {
  space_.tidy();
  std::optional<Candidate> usual = take({});
  has_started_ = true;
  if (usual) return Pick{std::move(usual->trial)};
  const size_t wanted = std::max(kSmallestPool, pool_.size() + kModelledForEach);
  for (int repeats = 0; strategy_ != Strategy::Heuristic && pool_.size() < wanted;) {
    if (is_out_of_time()) return std::nullopt;
    const bool is_in_order = strategy_ == Strategy::Grid || repeats >= kMostRepeats;
    const std::optional<Choices> choices = is_in_order ? next_in_grid() : ranker_ ? neighbour() : draw();
    if (!choices) break;
    std::optional<Candidate> candidate = take(*choices);
    if (!candidate) {
      ++repeats;
    } else if (ranker_ && candidate->is_viable()) {
      pool_.push_back(std::move(candidate->trial));
    } else {
      return Pick{std::move(candidate->trial)};
    }
  }
  return pool_.empty() ? std::nullopt : std::optional(best_in_pool());
}

}  // namespace plait
