// The passes that only a GPU needs, in the order in which lower_for_gpu() runs them.
//
// Until spread_over_threads(), a launch keeps the meaning that was proved: threads fork at a bound loop and join at its
// end, and what stands outside the loops of an axis runs at 0 on it.
#pragma once

#include <bitset>
#include <set>

#include "lower/gpu/lower.h"
#include "lower/passes.h"

namespace plait {

using Axes = std::bitset<kAxes>;
constexpr Axes kBlockAxes = 0b000111;
constexpr Axes kThreadAxes = 0b111000;
// Tiles in shared memory start where the banks do.
constexpr int64_t kSharedAlignment = 128;
// For each thread. gfx1151 allows nearly twice this, which leaves room for spills.
constexpr int64_t kMostPrivateBytes = 128 << 10;

struct Launch {
  std::array<Expr, kAxes> extents = {1, 1, 1, 1, 1, 1};
  Facts facts;  // what the host knows there
  Span where;

  [[nodiscard]] Axes used() const;
  // `body` in loops over the whole of these axes.
  [[nodiscard]] Body over(Axes axes, Body body) const;
  // A thread's number among those that differ only along `axes`, and how many they are.
  [[nodiscard]] Expr number_along(Axes axes) const;
  [[nodiscard]] Expr count_along(Axes axes) const;
};

struct GpuLowering : Lowering {
  std::map<std::string, Launch> launches;  // by the name of the loop that stands for each
  std::set<std::string> private_buffers;   // each thread has its own
  std::set<std::string> async_buffers;     // copies into these may finish later
  std::map<std::string, int64_t> swizzled_rows;
  std::vector<LayoutNote> layouts;

  void for_each_launch(const std::function<void(Body& body, const Launch& launch)>& action);
  [[nodiscard]] Span place_of(const std::string& name) const;
  // A new buffer around the statements that `use` makes, given its name.
  Stmt temporary(const std::string& base, Scalar scalar, Memory memory, const Exprs& extents,
                 const std::function<Body(const std::string&)>& use);
};

// Makes a reduction atomic where threads meet at cells that an inner loop's start moves from thread to thread.
void guard_moving_reductions(GpuLowering& lowering);
// Clamps each index that is checked as the kernel runs: a thread that finds a bad one reports it and carries on.
void clamp_checked_indices(GpuLowering& lowering);
// Ends a loop whose range is from data once one of its checks must have failed, since no thread leaves it by itself.
void cut_runaway_loops(GpuLowering& lowering);
// Spreads each matrix tile over a warp's lanes, and turns its steps into matrix instructions.
void place_fragments(GpuLowering& lowering);
// Finds the launches and their sizes. Afterwards a bound loop counts its axis_variable() from 0.
void form_launches(GpuLowering& lowering);
// Gives each thread of a reduction a partial result, and combines those.
void reduce_across_threads(GpuLowering& lowering);
// Verifies each conversion between layouts, and spells it out.
void convert_layouts(GpuLowering& lowering);
// Chooses every buffer's memory. Those in shared memory or on the heap move to just outside their launch.
void place_buffers(GpuLowering& lowering);
// Lets a pipeline's copies into shared memory finish while it computes.
void overlap_copies(GpuLowering& lowering);
void insert_barriers(GpuLowering& lowering);
// Moves the bound loops to the top of each launch, and the barriers out of all that only some threads run.
void spread_over_threads(GpuLowering& lowering);
// Makes a pipeline's ring a row of registers that shifts along.
void shift_queues(GpuLowering& lowering);
void limit_shared_memory(GpuLowering& lowering);
// Unrolls vector loops, with their loads and stores made wide where they are aligned.
void widen_accesses(GpuLowering& lowering);
void apply_swizzles(GpuLowering& lowering);
// Drops the unused cells of private buffers, and throws if a thread still has too many.
void compact_registers(GpuLowering& lowering);
// Has a kernel note the checks that fail, and the host report them.
void relay_checks(GpuLowering& lowering);
// Throws an internal error if only some of the threads that a step needs could reach it.
void verify_uniformity(const Body& kernel);

// The axis that a statement is a loop over.
std::optional<size_t> axis_of(const Stmt& stmt);
Binding binding_of(size_t axis);
// Whether it is a loop over one of `axes`, or holds one.
bool spans(const Stmt& stmt, Axes axes);
bool holds(const Stmt& stmt, const std::function<bool(const Stmt&)>& test);
bool is_launch(const Stmt& stmt);
bool is_step(const Stmt& stmt, DeviceStep::Kind kind);
Range range_of(const Let& let);
Stmt bound_loop(const Expr& var, const Expr& extent, Binding binding, Body body);
Stmt counted_loop(const Expr& var, int64_t count, LoopKind kind, Body body);
// Changes the indices of every access to `buffer`.
void reindex(Body& body, const std::string& buffer, const std::function<Exprs(Exprs)>& change);
// Whether `e` is certainly a multiple of `n`. `known` gives, for a variable, something that it is a multiple of.
bool is_multiple(const Expr& e, int64_t n, const ExprMap<Expr>& known = {});
// map(x), for an `x` that has no more bits than the map.
Expr mapped(const LinearMap& map, const Expr& x);
// Of two indices that are less than `limit`, a power of two.
Expr exclusive_or(const Expr& a, const Expr& b, int64_t limit);

}  // namespace plait
