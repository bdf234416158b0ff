// Written by bench/fit_cost.py: the cycles for one of each Term.
#pragma once

#include "model/cost.h"

namespace plait {

constexpr std::array<double, kTerms> kWeights = {
    0.682,     // busiest unit
    0.0576,    // arithmetic
    0.25,      // loads
    0.335,     // stores
    0.5,       // unaligned vectors
    0.479,     // shuffles
    0.871,     // transposes
    0.629,     // gathers
    2.9,       // scatters
    1.42,      // borders
    0.611,     // latency
    0.217,     // spills
    0.201,     // loop overhead
    12.9,      // short loops
    6.95,      // uneven loops
    2.64,      // sums across lanes
    1.99,      // cache conflicts
    2.97,      // code size
    0.64,      // traffic into L1
    5.55,      // traffic into L2
    0.893,     // traffic into L3
    2,  // strided traffic into L1
    9.82,      // strided traffic
    0.304,     // many streams
    0.0734,    // waiting for memory
    12,        // traffic between cores
    7.65e+03,  // parallel steps
    5.23e+03,  // starting threads
};

}  // namespace plait
