#include "autoschedule/decision.h"

#include <fmt/format.h>

namespace plait {
namespace {

constexpr size_t kMostListed = 5;

std::string verdict_on(const Alternative& loser, const Alternative& winner) {
  if (loser.is_refused) return "refused by the proof";
  if (loser.cycles < winner.cycles) return "not clearly faster";
  return fmt::format("{:.2f} times as slow, limited by {}", loser.cycles / std::max(winner.cycles, 1.0), loser.limit);
}

}  // namespace

std::string decisions_text(const std::vector<Decision>& decisions, const Target& target) {
  std::string text;
  for (const Decision& decision : decisions) {
    if (decision.alternatives.size() < 2 || decision.chosen >= decision.alternatives.size()) continue;
    const Alternative& winner = decision.alternatives[decision.chosen];
    text += fmt::format("{}: {} ({:.3g} us, limited by {})\n", decision.knob, winner.description,
                        winner.cycles / target.gigahertz / 1e3, winner.limit);
    for (size_t i = 0; i < std::min(decision.alternatives.size(), kMostListed); ++i) {
      const Alternative& each = decision.alternatives[i];
      if (i != decision.chosen) text += fmt::format("  not {}: {}\n", each.description, verdict_on(each, winner));
    }
  }
  return text.empty() ? "No choice was made by cost. Only auto for a CPU makes such choices.\n" : text;
}

}  // namespace plait
