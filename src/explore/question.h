// What the page asks about: a text, and choices within it.
#pragma once

#include <optional>
#include <string>

#include "autoschedule/choose.h"
#include "model/scratchpad.h"
#include "support/json.h"

namespace plait {

// The text can change under the page's choices, so each choice that no longer fits gives way to a default.
class Subject {
 public:
  // Adds to `catalog` what can be chosen and what was, as far as it gets before any error.
  Subject(const std::string& file, const Json& question, Json::Object& catalog);

  [[nodiscard]] Algorithm algorithm_for(const SizeValues& known);
  [[nodiscard]] Scheduled scheduled();
  // Empty for auto.
  [[nodiscard]] BoundSchedule bound() const;

  Module module;
  std::string kernel;
  std::string schedule;
  Target target;
  std::optional<Scratchpad> scratchpad;
  bool is_description = false;  // the target has a model and no back end
  Bindings bindings;
  SizeValues sizes;
  Algorithm algorithm;
  PassTimes times;

 private:
  void choose_target(const std::string& name);
  void choose_sizes(const Json& given);
  [[nodiscard]] Json params() const;
};

// The question's "ask" is view, code, sweep, measure or visits.
Json::Object answer(const std::string& file, const Json& question);

// The order in which a small version of the kernel visits one stage's points, and the dependences between them.
Json::Object visits(Subject& subject, const Json& question);

}  // namespace plait
