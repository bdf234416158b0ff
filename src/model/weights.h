// Written by bench/fit_cost.py: the cycles for one of each Term.
#pragma once

#include "model/cost.h"

namespace plait {

constexpr std::array<double, kTerms> kWeights = {
    0.8, 0.1, 0.1, 0.2, 0.15, 1.2, 2, 1, 0.7, 0.3, 3, 6, 8, 2, 1, 0.5, 1.2, 3, 3, 0.7, 1200, 4000,
};

}  // namespace plait
