// The kinds of fusion that are offered to the grouper, and the candidates for each kind of group. Each looks at
// structure alone, and writes ordinary directives into a draft.
#pragma once

#include <optional>

#include "autoschedule/grouper.h"
#include "autoschedule/tiling.h"

namespace plait {

// inlining.cpp: inlines the lets that are cheap or used once.
void inline_cheap_lets(Draft& draft);
// Whether each step of a reduction has a vector of weights for all rows, and those are too many for the registers.
// Several rows must then share each load, as in a wide depthwise convolution.
bool needs_register_tile(const Sketch& sketch, const Target& target);
// Whether what a let reads changes after it, so that it cannot be computed any later.
bool is_rewritten_later(const Draft& draft, const Sketch& let);

// siblings.cpp: statements over the same range that read the same elements share all their loops.
// Those inside loops of the text take their turn after tiles in time.
void join_siblings(Draft& draft, bool are_in_loops);

// nests.cpp: sweeps in a time loop get tiles that are skewed in time.
void tile_time_loops(Draft& draft);

// shared_rows.cpp: statements that sum along the rows of a large matrix and down its columns read it once.
void fuse_by_shared_rows(Draft& draft);
bool will_share_rows(Draft& draft, const Sketch& sketch);

// bands.cpp: neighbours that work on a large array, each part of it on its own, share bands of it. Lets and inputs take
// their turn after the rules for rows.
void fuse_by_bands(Draft& draft, bool takes_lets);

// nests.cpp: splits the text's loops apart where that frees a reduction, threads those that stay shared, and skews,
// tiles or jams those that carry dependences.
void schedule_shared_loops(Draft& draft);

// row_blocks.cpp: products and the row-wise stages between them share blocks of rows.
void fuse_by_row_blocks(Draft& draft);

// contraction.cpp: a reduction in which loads are reused along two of its cell's loops gets a register tile, cache
// blocks, packing and its epilogue.
bool schedule_contraction(Draft& draft, Sketch& sketch);
// The same inside a block of rows. Panels are packed at `packing`, or at the root if it names no loop.
struct Place {
  std::string stage;
  std::string loop;
};
bool schedule_contraction_in_block(Draft& draft, const Sketch& sketch, size_t from, const Place& packing,
                                   std::optional<size_t> lane_dimension = {});

// grouped_products.cpp: short products with bound weights run inside the sum that scales their results.
void fuse_grouped_products(Draft& draft);

// row_fusion.cpp: computes lets row by row inside the stage that uses them, sliding where rows overlap.
void fuse_by_rows(Draft& draft);

// statements.cpp: order, lanes and threads for each statement that is left.
void schedule_statements(Draft& draft);
// The same for one statement's loops from `from` inwards.
void schedule_statement(Draft& draft, Sketch& sketch, size_t from, bool may_thread);
// Hints at the rows `distance` further on, for each large input that `sketch` reads row by row, or `only` for that one.
bool prefetch_rows(Draft& draft, const Sketch& sketch, const LoopSketch& rows, int64_t distance,
                   const std::string& only = "");

// The same for the loops `inner`, wherever they stand.
void tile_statement(Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner, bool may_thread = false);

// partials.cpp: `parts` has been split from the loop of `sketch` at `position`. Gives it and its siblings partial
// results for each of those, outside the loops `from` inwards, and returns the stage that computes them.
std::string add_partials(Draft& draft, const Sketch& sketch, size_t from, size_t position, const std::string& parts);

// scatters.cpp
// Computes the lets that only `scatter` reads a block at a time. `stage` runs its loops `inner` under `tiling`.
void feed_scatter(Draft& draft, const Sketch& scatter, const std::string& stage, const std::vector<size_t>& inner,
                  const Tiling& tiling);

}  // namespace plait
