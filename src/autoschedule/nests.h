// What the rules for nests that carry dependences share. Each returns whether it scheduled its statements.
#pragma once

#include "autoschedule/draft.h"

namespace plait {

constexpr int64_t kJammedRows = 8;

// For each outermost loop of the text, its statements that have no loops yet, in order.
std::vector<Sketches> open_nests(Draft& draft);
Sketch& hottest(const Sketches& group);
double work_of(const Sketches& group, size_t from);
// Those of `group` that the text puts in the loop of `sketch` at `depth`.
Sketches sharing_loop(const Sketches& group, const Sketch& sketch, size_t depth);
// Tiles along `outer` and `inner` depend only on earlier ones, so those on one diagonal can run at once.
void add_wavefront(Draft& draft, const std::string& stage, const std::string& outer, const std::string& inner,
                   int64_t slope);

// lockstep.cpp
// Where the inner loops wait on themselves, an independent loop around them takes the lanes, whatever it holds. The
// statements share their first `from` loops with others.
bool run_in_lockstep(Draft& draft, const Sketches& group, size_t from = 0, bool may_thread = true);

// shared_lanes.cpp
// Statements that stand in one innermost loop take their lanes together. Scatters, which cannot, follow the others a
// strip at a time.
void vectorize_shared_loops(Draft& draft, const Sketches& group);

// sweeps.cpp

// Sweeps follow each other a few rows apart, for several time steps, so that rows are reused while they are in L2.
// Where the rows are whole planes, those are cut into slabs in the same way.
bool tile_time(Draft& draft, const Sketches& all);
// A sweep in place waits for the cell before. Several rows, each a little behind the one above, do not wait for each
// other.
bool jam_sweep(Draft& draft, const Sketches& group, bool may_thread = true);

// eliminations.cpp

// Each step of the outer loop reads one row and column of what it updates, as shortest paths do. The cells on either
// side of those do not depend on each other.
bool isolate_pivots(Draft& draft, const Sketches& group);
// A factorisation or a solve is sunk into one nest, which is then tiled or run several rows at once.
bool schedule_solver(Draft& draft, const Sketches& group);

}  // namespace plait
