// Written by bench/fit_cost.py: the cycles for one of each Term.
#pragma once

#include "model/cost.h"

namespace plait {

constexpr std::array<double, kTerms> kWeights = {
    0.774,    // busiest unit
    0.0703,   // arithmetic
    0.296,    // loads
    0.531,    // stores
    0.842,    // unaligned vectors
    0.799,    // shuffles
    0.872,    // transposes
    0.969,    // gathers
    4.78,     // scatters
    0.346,    // borders
    3,        // branches on data
    0.443,    // latency
    0.238,    // spills
    0.313,    // loop overhead
    7.45,     // short loops
    7.83,     // uneven loops
    2.83,     // sums across lanes
    2,        // cache conflicts
    2.95,     // code size
    1,        // traffic into L1
    7.12,     // traffic into L2
    0.454,    // traffic into L3
    0.643,    // strided traffic into L1
    6.66,     // strided traffic
    0.239,    // many streams
    0.0502,   // waiting for memory
    0.576,    // lines that threads fight over
    10.2,     // traffic between cores
    2.5e+03,  // parallel steps
    8.9e+03,  // starting threads
};

}  // namespace plait
