// Statements whose place and loop bounds are settled, and the boxes of cells that they touch.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ir/facts.h"
#include "schedule/plan.h"

namespace plait {

// Adjacent loops that run as one.
struct Collapse {
  Exprs members;
  std::vector<FusedPiece> pieces;
  LoopKind kind = LoopKind::Serial;  // what the proof must take each member to be
};

struct Placed {
  const Stage* stage = nullptr;
  Store store;  // in terms of the loops' counters
  Body hints;   // prefetches, in place of a store
  std::vector<Range> path;
  Exprs guards;
  std::vector<Collapse> collapses;
  size_t attached = 0;  // how many loops of the path belong to its compute level
  double rank = 0;
  Expr pipelined;
  // The same instances in plain loops over its region, if it runs just those. Bounding an index through split loops
  // loses the link between a tile's start and its end, and multiplies out their cases; through these it does not.
  std::shared_ptr<const Placed> unsplit;

  // Calls `action` with each cell of `buffer` that it reads, the loops around the read, and what else holds there.
  using ReadAction = std::function<void(const Exprs& cell, std::span<const Range> loops, const Expr& condition)>;
  void for_each_read(const std::string& buffer, const ReadAction& action) const;
  [[nodiscard]] std::set<std::string> buffers() const;
};
using PlacedList = std::vector<const Placed*>;

// lo <= cell < hi on each dimension; the variables are unused. A bound that cannot be found is absent.
using Box = std::vector<Range>;

enum class Touch : uint8_t { Reads, Writes, Both };

// What `users` touch of `buffer` in one iteration of their first `depth` loops.
Box box_of(const std::string& buffer, const PlacedList& users, size_t depth, Touch touch);
Box simplified(Box box, const Facts& facts);
// A start for `range` that makes it no longer at its longest, and leaves out a clamp: the corner of the tile that a
// triangle cuts. Cells then keep their places in it.
Expr steady_corner(const Range& range, const Facts& facts);
// The loop at `depth`, wide enough for all of `users`. `outside` is what the loops around it give.
Range common_loop(std::span<const Placed* const> users, size_t depth, const Facts& outside);
// The first `depth` of those. They are added to `facts`.
std::vector<Range> common_loops(const PlacedList& users, size_t depth, Facts& facts);
// How many loops they all share.
size_t shared_depth(const PlacedList& users);
bool is_inside(const Placed& placed, const Exprs& loops);

// Expands the fusions of `part`, and gives each of its loops bounds inside `context`.
Placed place(Plan& plan, const Stage& stage, Part part, const std::vector<Range>& context, const ExprSet& levels);

}  // namespace plait
