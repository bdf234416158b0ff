// Stored records hold these, so their meaning changes only with the compiler's version.
#include <algorithm>
#include <cmath>

#include "tune/space.h"

namespace plait {
namespace {

constexpr size_t kModelledFeatures = 16;

double log_ratio(double a, double b) { return std::log((a + 1) / (b + 1)); }

// FNV-1a, which unlike std::hash is the same everywhere.
size_t bucket(const std::string& name, size_t first, size_t end) {
  uint32_t hash = 2166136261U;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return first + (hash % (end - first));
}

struct Totals {
  double points = 0;
  double registers = 0;
  double footprint = 0;  // the sum of its logs

  explicit Totals(const Model& model) {
    for (const Model::Stage& stage : model.stages) {
      points += stage.points;
      registers = std::max(registers, stage.registers);
    }
    for (const Model::Loop& loop : model.loops) footprint += std::log1p(loop.footprint);
  }
};

}  // namespace

std::vector<float> features_of(const Candidate& candidate, const Model& model, const Model& automatic,
                               const Target& target) {
  const Totals own(model);
  const Totals usual(automatic);
  const auto traffic = [&](size_t level) {
    const bool is_there = level < model.levels.size() && level < automatic.levels.size();
    return is_there ? log_ratio(model.levels[level].traffic, automatic.levels[level].traffic) : 0;
  };
  const std::array<double, kModelledFeatures> modelled = {
      log_ratio(model.seconds * 1e9, automatic.seconds * 1e9),
      log_ratio(model.flops, automatic.flops),
      log_ratio(model.accessed_bytes, automatic.accessed_bytes),
      traffic(0),
      traffic(1),
      traffic(2),
      log_ratio(model.held_bytes, automatic.held_bytes),
      log_ratio(own.points, usual.points),
      log_ratio(own.registers, usual.registers),
      own.registers / static_cast<double>(target.vector_registers),
      own.footprint - usual.footprint,
      static_cast<double>(std::ssize(model.stages) - std::ssize(automatic.stages)),
      static_cast<double>(candidate.trial.choices.size()),
      std::log1p(automatic.seconds * 1e9),
      std::log1p(automatic.intensity()),
      static_cast<double>(target.threads)};
  std::vector<float> features(kFeatures);
  std::ranges::transform(modelled, features.begin(),
                         [](double x) { return std::isfinite(x) ? static_cast<float>(x) : 0; });
  for (const Knob& knob : candidate.knobs) {
    const auto chosen = candidate.trial.choices.find(knob.name);
    if (chosen == candidate.trial.choices.end()) continue;
    const auto size = [](int64_t value) { return value == kDefault ? 0 : std::abs(static_cast<double>(value)); };
    const auto change = static_cast<float>(log_ratio(size(chosen->second), size(knob.values[0])));
    const std::string kind = kind_of(knob.name);
    features[bucket(kind.substr(0, kind.find('(')), kModelledFeatures, kSharedFeatures)] += change;
    features[bucket(knob.name, kSharedFeatures, kFeatures)] += change;
  }
  return features;
}

}  // namespace plait
