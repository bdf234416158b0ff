// The lowering passes, in the order in which lower() runs them.
#pragma once

#include <set>

#include <string>

#include "ir/facts.h"
#include "ir/nest.h"
#include "lower/lower.h"

namespace plait {

// A loop whose length is data may run this many iterations in vain.
constexpr int64_t kLongestIdleRun = 1 << 16;

// A reduction this short is written out, which lets its loads be shared with its neighbours'.
constexpr int64_t kLongestWrittenOutReduction = 9;

// The copies of a reorderable reduction's steps get partial results of their own, up to this many in all.
constexpr int64_t kMostPartialVectors = 8;

// What a pass works on and may consult.
struct Lowering {
  Nest& nest;
  const Target& target;
  const LowerOptions& options;
  size_t names_made = 0;
  std::set<std::string> index_tables;     // as Lanes has them
  std::set<std::string> loosely_checked;  // likewise
  std::set<std::string> near_arrays;      // likewise

  std::string fresh_name(const std::string& base) { return plain_name(base) + "#l" + std::to_string(++names_made); }
  // Registers a buffer with constant extents, and returns its name.
  std::string add_temporary(const std::string& base, Scalar scalar, const Exprs& extents);
};

// Adds the counters of a profiling build.
void instrument(Lowering& lowering);
// Makes statements of reductions, checks and conditions, and predicates the loads that lazy operators guard.
void expand_expressions(Lowering& lowering);
// Its last step gives each tree_sum its partial sums.
void order_tree_sums(Lowering& lowering);
// Also a part of that pass: ends the loops of any and all early.
void stop_when_decided(Lowering& lowering);
// Scales or widens a copy's cells as it is filled, where reductions would do so at every read.
void convert_in_copies(Lowering& lowering);
// Turns the members of a fused loop into the loop itself.
void collapse_loops(Lowering& lowering);
// Makes every vector and unrolled loop run from 0 to a constant, with a guard inside.
void fix_widths(Lowering& lowering);
// Drops the guards of partial tiles where the extra work lands in padding.
void pad_tiles(Lowering& lowering);
// Keeps the cells that a loop accumulates into in registers.
void promote_accumulators(Lowering& lowering);
// Makes indices of the shifts and lengths that the caller gives, where lanes are compared with them.
void name_steady_data(Lowering& lowering);
// Gives every buffer one dimension, and every allocation its size and memory.
void flatten_storage(Lowering& lowering);
// Fetches the next panel of packed weights while tiles read the present one.
void prefetch_panels(Lowering& lowering);
// Gives the usual case code of its own, in two steps.
void version_loops(Lowering& lowering);
// Arguments get a version for their usual strides, where lanes run across pixels or gather from rows. Returns whether
// there were any.
bool specialize_strides(Lowering& lowering);
// Each innermost loop is cut, so that most iterations need no guard or clamp.
void peel_borders(Lowering& lowering);
void unroll_loops(Lowering& lowering);
// Makes one vector loop of two that are nested. fix_widths() leaves only those for which may_share_lanes().
void merge_lanes(Lowering& lowering);
bool may_share_lanes(const For& outer);
// Joins the narrow integer products that one vector loop adds to each cell.
void match_instructions(Lowering& lowering);
// Its last step gives tiles of bytes of one sign the instruction that takes one of each.
void mix_signs(Lowering& lowering);
// Makes one store of a run of updates to one cell.
void forward_stores(Lowering& lowering);
// Moves the vectors of a long loop so that their stores are aligned, and checks a steady index at the loop's ends.
void align_stores(Lowering& lowering);
// Spells out transcendental functions, and reads tables at constant indices.
void expand_arithmetic(Lowering& lowering);
void vectorize_loops(Lowering& lowering);
// Gives a loop that picks registers by its counter a copy of them in memory.
void shadow_registers(Lowering& lowering);
// Turns strided, interleaved, reversed and overlapping accesses into dense ones and shuffles.
void coalesce_accesses(Lowering& lowering);
// Its last step hints at the rows that an index array will choose.
void prefetch_chosen_rows(Lowering& lowering);
// Does arithmetic on f16 and bf16 in wider types.
void expand_half_floats(Lowering& lowering);
// Gives the arrays on the heap their places in one block, which those whose lives do not overlap share.
void plan_memory(Lowering& lowering);
// Forgets the ranges of opaque indices.
void reveal_indices(Lowering& lowering);
// Its last step makes each Break a flag in its loop's bound. A GPU's host keeps its own.
void settle_exits(Lowering& lowering);

// Simplifies expressions by what the loops and tests around them imply, and removes what then does nothing.
void simplify(Lowering& lowering);
void simplify(Body& body, Facts facts);
// Adds to `facts` what holds inside `stmt`, or after it if it is a Let.
void learn(Facts& facts, const Stmt& stmt);

// The checks and names that come before the body.
void add_entry(Nest& nest, bool can_sort);
// The variable that holds an argument's stride, in elements.
Expr stride_of(const std::string& array, size_t dimension);

// Throws an internal error if a name is used outside its scope, or a form that the nest's phase does not have.
void verify(const Nest& nest, const std::string& after);

}  // namespace plait
