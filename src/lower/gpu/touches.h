// Which threads of a launch touch which cells, and whether two of them can meet.
#pragma once

#include "layout/layout.h"
#include "lower/gpu/passes.h"
#include "poly/solver.h"

namespace plait {

// A place in a launch.
struct Position {
  Exprs vars;  // of the loops and lets around it, outermost first
  Axes entered;
  Expr reached = boolean(true);
  Facts facts;

  // Inside `stmt`, or after it if it is a Let.
  [[nodiscard]] Position within(const Stmt& stmt) const;
};

struct CellTouch {
  Position position;
  std::string buffer;
  Exprs cell;  // within its rings
  bool writes = false;
  std::optional<Op> atomic;
  bool by_all = false;  // every thread that gets here does it, or one does it for the others
};
using Touches = std::vector<CellTouch>;

// Visits every statement, parents first.
void walk(Body& body, Position position, const std::function<void(Stmt&, const Position&)>& action);

// Those of `stmt` itself, or with all that it holds.
Touches own_touches(const Nest& nest, const Stmt& stmt, const Position& position);
Touches touches_in(const Nest& nest, const Stmt& stmt, const Position& position);
Touches touches_of(const Nest& nest, const Allocate& allocate, const Position& position);

class Meetings {
 public:
  Meetings(const Nest& nest, const Launch& launch);

  struct Meeting {
    const CellTouch* first;
    const CellTouch* second;
    Point point;
    std::array<Expr, kAxes> first_ids;
    std::array<Expr, kAxes> second_ids;
  };
  // Two touches of one cell, not both reads, from places that differ along `axes`, in one iteration of the loops of
  // `scope`. With `later`, the second is in a later iteration of the next loop in.
  [[nodiscard]] std::optional<Meeting> find(const Touches& first, const Touches& second, const Position& scope,
                                            Axes axes, bool later = false) const;
  // An error that shows the meeting.
  [[nodiscard]] Error error(const Meeting& meeting, Axes axes, ErrorKind kind, const std::string& message,
                            const Span& where, const std::string& hint) const;

 private:
  [[nodiscard]] std::optional<Meeting> find(const CellTouch& a, const CellTouch& b, const Position& scope, Axes axes,
                                            bool later) const;

  const Nest& nest_;
  const Launch& launch_;
  Solver solver_;
};

// How a touch spreads its cells, from `scope` inwards, if that is a linear map.
struct Spread {
  Layout layout;
  Exprs cell;
  std::vector<Range> registers;  // the loops that count through them, the fastest first

  [[nodiscard]] Exprs cell_of(uint64_t register_number) const;
};
std::optional<Spread> spread_of(const CellTouch& touch, const Position& scope, const Launch& launch);

// Throws an illegal error unless each cell of a buffer stays with one thread.
void require_one_owner(const GpuLowering& lowering, const Launch& launch, const Allocate& allocate,
                       const Position& position);
// Throws unless a launch's blocks need never wait for each other.
void require_independent_blocks(GpuLowering& lowering, Body& body, const Launch& launch);

}  // namespace plait
