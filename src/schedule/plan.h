// The plan: named loops and, for each statement, how its iterations follow from their counters. Directives edit it and
// do not judge it. It holds no loop bounds.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/algorithm.h"
#include "ir/directive.h"
#include "ir/nest.h"

namespace plait {

// A loop as one statement sees it. Statements share the loops whose variables are the same.
struct Axis {
  Expr var;
  std::string name;
  // The counter's range, were no other loop to restrict it.
  Expr lo;
  Expr hi;
};

// Two loops that became one. They stay in the statement's terms until their extents are known.
struct Fusion {
  Axis outer;
  Axis inner;
  Expr counter;  // of the fused loop, in the loops that it has since been split into
  Expr extent;   // a symbol for its number of iterations
};

// A statement in its loops.
struct Part {
  Statement statement;
  std::vector<Axis> axes;
  Exprs iterators;  // the statement's loop variables, then its derived ones, in terms of the axes
  Exprs constraints;
  std::vector<Fusion> fusions;
  Expr pipelined;         // the counter that a pipeline reads ahead along
  bool overruns = false;  // a tail runs past the end of its loop

  void transform(const std::function<Expr(const Expr&)>& change);
  void substitute(const ExprMap<Expr>& replacements);
  void rename(const Expr& from, const Expr& to);
  [[nodiscard]] std::optional<size_t> position_of(const Expr& var) const;
  [[nodiscard]] Exprs variables() const;
  // Whether `e` varies with the axis `var`, even through a fusion.
  [[nodiscard]] bool depends_on(const Expr& e, const Expr& var) const;
  // From the statement's variables to their values.
  [[nodiscard]] ExprMap<Expr> bindings() const { return statement.bindings(iterators); }
};

// Inside a loop of a stage, or with no stage at the root of the kernel or instance.
struct Level {
  std::string stage;
  std::string loop;
  Span where;
  std::string instance;
};

struct PrefetchRequest {
  std::string buffer;
  Level level;
  int64_t distance = 0;
};

struct Stage {
  std::string name;
  Role role = Role::Compute;
  Part body;
  std::optional<Part> start;
  // The same iterations as `body`, a pipeline's depth less one earlier.
  std::optional<Part> ahead;
  int64_t depth = 1;
  Span pipeline_where;

  // Symbols for the bounds of the body's first loops, where those follow from its placement.
  std::vector<Range> region;
  Exprs exists_where;               // a let or copy: conditions on its point that keep its reads inside their arrays
  std::vector<std::string> copies;  // those that it reads and writes through, in the order of their directives
  std::map<std::string, Exprs> copied_along;  // for a copy that serves only the reads that mention these variables
  std::string result;                         // the buffer that it gives values to, whichever copy they go through
  Expr skipped_where = boolean(false);        // a write copy's fill: the iterations in which a start makes it needless
  std::optional<Level> compute;
  std::optional<Span> inlined;
  std::optional<Span> first_loop_directive;
  std::string owner;    // a copy or partial result: the stage that it serves
  std::string partner;  // the stage whose loops it joined
  bool atomic = false;
  std::vector<PrefetchRequest> prefetches;

  // Stages at one level run by rank. Those made for this one rank within `gap` of it.
  double rank = 0;
  double gap = 0.5;
  int helpers = 0;

  [[nodiscard]] std::vector<Part*> parts();
  [[nodiscard]] const std::string& buffer() const { return body.statement.buffer; }
  [[nodiscard]] bool is_copy() const { return role != Role::Compute; }
  [[nodiscard]] bool is_partial() const { return !is_copy() && !owner.empty(); }
};

// How a let, var or copy is to be stored. Dimensions count from its first own one.
struct StoragePlan {
  std::optional<Level> level;
  std::optional<Level> hoist;
  std::map<size_t, int64_t> folds;
  std::vector<StoredDimension> layout;
  Memory memory = Memory::Auto;
  int64_t swizzle = 0;
  bool is_conversion = false;
  Span where;
};

struct LoopMark {
  LoopKind kind = LoopKind::Serial;
  Span where;
  std::string instance;  // the one whose text the loop comes from
  Binding binding = Binding::None;
  bool tests_rows = false;  // threads share it only if a test at run time finds its ragged rows apart
};

class Plan {
 public:
  // The directives are looked through only to learn which stages will be moved.
  Plan(const Algorithm& algorithm, const Directives& directives);

  const Algorithm& algorithm;
  Buffers buffers;
  std::list<Stage> stages;  // in the order in which they run, but for those with a compute level
  std::map<std::string, StoragePlan> storage;
  std::map<std::string, ReadAhead> queues;
  size_t directives_applied = 0;
  ExprMap<LoopMark> marks;
  ExprMap<Expr> stand_ins;  // for a fused loop that runs as its members, the innermost of those

  [[nodiscard]] Stage& stage(const std::string& name, const Span& where);
  [[nodiscard]] std::list<Stage>::iterator position_of(const Stage& stage);
  [[nodiscard]] std::vector<Part*> parts_in(const Expr& loop);
  [[nodiscard]] std::vector<Stage*> stages_in(const Expr& loop);
  [[nodiscard]] bool will_move(const std::string& stage) const { return moved_.contains(stage); }

  // A new loop variable, marked as `like` is if that is given.
  Expr new_loop(const std::string& name, const Expr& like = {});
  // Gives `stages` loops of their own in place of those from `depth` inwards.
  void give_own_loops(const std::vector<Stage*>& stages, size_t depth);
  // Adds the loops of `part`'s statement from the `first`, as the text has them. Those that the stage's region covers
  // get its bounds.
  void add_loops(Stage& stage, size_t first, size_t in_region, bool fresh);
  // Throws unless `name` is free, and gives a stage of that name that ranks just before or after `beside`.
  Stage new_stage(const std::string& name, Stage& beside, bool after, const Span& where);
  Buffer& add_buffer(Buffer buffer);

 private:
  void add_stage(const Statement* start, const Statement& body);

  std::set<std::string> moved_;
  size_t loops_made_ = 0;
};

const Axis& axis_named(const Stage& stage, const std::string& name, const Span& where);
// `part` with only the `kept` iterators, and the loops that they need.
Part projection(const Part& part, const std::vector<size_t>& kept);

}  // namespace plait
