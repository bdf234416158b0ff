// The schedules that a search may try. A point is named by the choices that differ from the defaults.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "autoschedule/draft.h"
#include "lang/module.h"
#include "model/model.h"
#include "schedule/groups.h"
#include "tune/trial.h"

namespace plait {

// The first value of a param's knob. Its default may depend on other params, and so has no one value.
constexpr int64_t kDefault = INT64_MIN;

struct Candidate {
  Trial trial;  // already pruned or refused, if it cannot be built
  std::vector<Variant> variants;
  // Which knobs there are may depend on the values of earlier ones. The last `edits` change directives directly.
  std::vector<Knob> knobs;
  size_t edits = 0;
  // The same for two whose splits differ only beyond the ends of their loops; empty if that is not known.
  std::string effect;

  [[nodiscard]] bool is_viable() const { return trial.outcome == Outcome::Measured; }
};

// What is being tuned.
struct Workload {
  const Module& module;
  const Bindings& bindings;
  const Target& target;
  const Algorithm& compiled;  // with the sizes that the compiler knows
  const Algorithm& sized;     // with those of the calls
  std::vector<Variant> automatic;
};

class Space {
 public:
  // The params of a schedule, or with "auto" the knobs of the rules. Throws if the schedule's defaults make no sense.
  Space(const Workload& workload, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] double roofline_seconds() const { return automatic_model_.roofline_seconds; }
  const Candidate& at(const Choices& choices);
  // Bounds the memory that at() holds, and so may end the life of what it has returned.
  void tidy();
  // Those of `choices` that the knobs offer. Stored ones may be anything, and the rules trust what they are given.
  Choices admitted(const Choices& choices);
  // Adds the features and the effect, which takes building the nest; or refuses the candidate if that fails.
  void describe(Candidate& candidate) const;

 private:
  // The kernel, or one of its distinct groups.
  struct Part {
    Part(std::shared_ptr<const Algorithm> form, const Target& target, int caution);

    Problem problem;
    int proofs_for_each;
    Choices searched;  // what auto's search arrived at, which are the defaults
  };

  void search_parts(const Algorithm& algorithm);
  Candidate from_rules(const Choices& choices);
  Candidate from_params(const Choices& choices);
  [[nodiscard]] Model model_for(const std::vector<Variant>& variants) const;

  const Workload& workload_;
  std::string name_;
  std::optional<Graph> graph_;
  std::deque<Part> parts_;
  int caution_ = 0;
  Model automatic_model_;
  std::map<Choices, Candidate> seen_;
};

// edits.cpp: applies the chosen edits to a proposal's directives, and returns the knobs of all that could be made.
std::vector<Knob> apply_edits(Directives& directives, const Problem& problem, const Choices& choices);

// What a knob has in common with those of other stages: "lanes" for "out.lanes".
inline std::string kind_of(const std::string& knob) { return knob.substr(knob.rfind('.') + 1); }

// features.cpp. The first is the log of the modelled time over auto's. The first kSharedFeatures mean the same for
// every kernel; the rest tell one kernel's knobs apart.
constexpr size_t kSharedFeatures = 40;
constexpr size_t kFeatures = 128;
std::vector<float> features_of(const Candidate& candidate, const Model& model, const Model& automatic,
                               const Target& target);

}  // namespace plait
