#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "compile/calls.h"
#include "support/readable.h"
#include "tune/tuner.h"
#include "tune/wire.h"

namespace plait {
namespace {

constexpr size_t kWidestChoices = 90;

std::optional<int64_t> calls_to_pay_back(const TunedShape& shape) {
  const double saved = shape.winner.auto_seconds - shape.winner.seconds;
  return saved > 0 ? std::optional(static_cast<int64_t>(std::ceil(shape.seconds / saved))) : std::nullopt;
}

std::vector<std::pair<std::string, int64_t>> outcomes_of(const TunedShape& shape) {
  std::vector<std::pair<std::string, int64_t>> counts;
  for (const std::string_view name : kOutcomeNames) counts.emplace_back(name, 0);
  for (const Trial& trial : shape.trials) ++counts[static_cast<size_t>(trial.outcome)].second;
  return counts;
}

std::string caption_of(const Trial& trial) {
  if (trial.seconds == trial.auto_seconds) return "auto";
  if (trial.space.empty()) return "an earlier winner";
  const std::string choices = trial.choices.empty() ? "its defaults" : sizes_text(trial.choices);
  const std::string text = fmt::format("{} with {}", trial.space, choices);
  return text.size() > kWidestChoices ? text.substr(0, kWidestChoices - 3) + "..." : text;
}

std::string shape_text(const Tuning& tuning, const TunedShape& shape) {
  std::vector<std::string> counts;
  for (auto [name, count] : outcomes_of(shape)) {
    std::ranges::replace(name, '_', ' ');
    if (count > 0) counts.push_back(fmt::format("{} {}", count, name));
  }
  std::string text = fmt::format("{}{}{}: {} candidates in {}", tuning.kernel, shape.sizes.empty() ? "" : " at ",
                                 sizes_text(shape.sizes), shape.trials.size(), duration_text(shape.seconds));
  if (!counts.empty()) text += fmt::format(" ({})", fmt::join(counts, ", "));
  if (shape.resumed > 0) text += fmt::format(", after {} from earlier runs", shape.resumed);
  text += shape.is_exhausted ? ". The strategy has nothing left to try.\n" : "\n";
  const auto is_timed = [](const Trial& trial) { return trial.is_timed(); };
  if (!shape.trials.empty() && std::ranges::none_of(shape.trials, is_timed))
    text += fmt::format("None could be timed. Of the first: {}\n", shape.trials[0].detail);
  Rows rows = {{"  finalist", "time", "speedup"}};
  for (const Trial& trial : shape.finalists)
    rows.push_back({"  " + caption_of(trial), duration_text(trial.seconds), fmt::format("{:.2f}x", trial.speedup())});
  text += table(rows);
  if (shape.auto_won)
    return text + "Nothing clearly beat auto, which is the winner; the tuning never pays for itself.\n";
  text += fmt::format("The winner runs at {:.2f}x the speed of auto", shape.winner.speedup());
  const auto calls = calls_to_pay_back(shape);
  return text + (calls ? fmt::format(". The tuning has paid for itself after {} calls.\n", *calls)
                       : ", which is ruled out.\n");
}

Json shape_json(const TunedShape& shape) {
  const auto listed = [](const std::vector<Trial>& trials) {
    Json::List list;
    for (const Trial& trial : trials) list.emplace_back(fields_of(trial));
    return list;
  };
  const auto calls = calls_to_pay_back(shape);
  return Json::Object{
      {"sizes", Json::object(shape.sizes)},
      {"time_s", shape.winner.seconds},
      {"auto_time_s", shape.winner.auto_seconds},
      {"speedup", shape.winner.speedup()},
      {"roofline_s", shape.roofline_seconds},
      {"choices", Json::object(shape.winner.choices)},
      {"tuning_s", shape.seconds},
      {"pays_back_after", calls ? Json(*calls) : Json(nullptr)},
      {"resumed", shape.resumed},
      {"exhausted", shape.is_exhausted},
      {"outcomes", Json::object(outcomes_of(shape))},
      {"rank_correlation", Json::Object{{"model", shape.model_correlation}, {"ranker", shape.ranker_correlation}}},
      {"finalists", listed(shape.finalists)},
      {"trials", listed(shape.trials)}};
}

}  // namespace

std::string summary_text(const Tuning& tuning) {
  std::string text;
  for (const TunedShape& shape : tuning.shapes) text += shape_text(tuning, shape);
  if (tuning.was_stopped) text += "The search was stopped early. Run it again to resume.\n";
  for (const std::string& note : tuning.notes) text += "note: " + note + "\n";
  for (const std::string& alarm : tuning.alarms) text += alarm + "\n";
  return text;
}

Json::Object summary_fields(const Tuning& tuning) {
  Json::List shapes;
  for (const TunedShape& shape : tuning.shapes) shapes.push_back(shape_json(shape));
  return {{"kernel", tuning.kernel},
          {"space", tuning.space},
          {"text", tuning.schedule},
          {"stopped", tuning.was_stopped},
          {"stored", tuning.is_stored},
          {"notes", Json::list(tuning.notes)},
          {"alarms", Json::list(tuning.alarms)},
          {"shapes", shapes}};
}

}  // namespace plait
