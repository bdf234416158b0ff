// Which stage needs how much of a cache.
#pragma once

#include <vector>

#include "model/model.h"

namespace plait {

struct StageLocality {
  const SurveyedStore* store = nullptr;
  bool is_tiled = false;
  // The most that is touched between one use of a line and the next, within a tile if there are tiles.
  double working_set = 0;
  std::vector<double> traffic;  // into each of the model's levels, were the stage alone
};

// One for each of the model's stages.
std::vector<StageLocality> locality_of(const Survey& survey, const Model& model, const Target& target);

}  // namespace plait
