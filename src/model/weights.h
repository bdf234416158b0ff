// Written by bench/fit_cost.py: the cycles for one of each Term.
#pragma once

#include "model/cost.h"

namespace plait {

constexpr std::array<double, kTerms> kWeights = {
    0.65,  // busiest unit
    0.0608,  // arithmetic
    0.111,  // loads
    0.695,  // stores
    1.1,  // shuffles
    1,  // transposes
    0.449,  // gathers
    4.24,  // scatters
    1,  // borders
    0.787,  // latency
    0.2,  // spills
    0.156,  // loop overhead
    18.6,  // short loops
    6.05,  // uneven loops
    4.83,  // sums across lanes
    1.55,  // cache conflicts
    1,  // code size
    1.06,  // traffic into L1
    2.54,  // traffic into L2
    0.792,  // traffic into L3
    2.05,  // strided traffic
    0.322,  // many streams
    0.0338,  // waiting for memory
    6.08,  // traffic between cores
    6.37e+03,  // parallel steps
    4.39e+03,  // starting threads
};

}  // namespace plait
