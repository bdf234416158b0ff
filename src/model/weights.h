// Written by bench/fit_cost.py: the cycles for one of each Term.
#pragma once

#include "model/cost.h"

namespace plait {

constexpr std::array<double, kTerms> kWeights = {
    0.7,   // busiest unit
    0.06,  // arithmetic
    0.1,   // loads
    0.3,   // stores
    0.4,   // shuffles
    0.5,   // transposes
    1.5,   // gathers
    3,     // scatters
    0.3,   // borders
    0.8,   // latency
    0.4,   // spills
    0.2,   // loop overhead
    5,     // short loops
    6,     // uneven loops
    5,     // sums across lanes
    2,     // cache conflicts
    3,     // code size
    0.7,   // traffic into L1
    1.8,   // traffic into L2
    1.5,   // traffic into L3
    3,     // strided traffic
    0.5,   // many streams
    0.2,   // waiting for memory
    8,     // traffic between cores
    6000,  // parallel steps
    5000,  // starting threads
};

}  // namespace plait
