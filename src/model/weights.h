// Written by bench/fit_cost.py: the cycles for one of each Term.
#pragma once

#include "model/cost.h"

namespace plait {

constexpr std::array<double, kTerms> kWeights = {
    1.02,     // busiest unit
    0.0672,   // arithmetic
    0.521,    // loads
    0.325,    // stores
    0.992,    // unaligned vectors
    1.52,     // shuffles
    0.716,    // transposes
    1.35,     // gathers
    4.59,     // scatters
    0.411,    // borders
    0.411,    // latency
    0.577,    // spills
    0.219,    // loop overhead
    8.34,     // short loops
    7.73,     // uneven loops
    2.69,     // sums across lanes
    2.02,     // cache conflicts
    2.96,     // code size
    0.403,    // traffic into L1
    4.15,     // traffic into L2
    0.495,    // traffic into L3
    0.702,    // strided traffic into L1
    9.98,     // strided traffic
    0.271,    // many streams
    0.0512,   // waiting for memory
    12,       // lines that threads fight over
    8,        // traffic between cores
    6.9e+03,  // parallel steps
    5.5e+03,  // starting threads
};

}  // namespace plait
