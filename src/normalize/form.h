// An algorithm on its way to the normal form, and the questions that the rewrites ask about it.
//
// Meanwhile a reduction is one statement whose value is a Reduce. The last step makes stages of those again.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/algorithm.h"
#include "poly/solver.h"

namespace plait::normal {

using Statements = std::vector<Statement>;

// A nest of Reduce nodes that pass one accumulator along.
struct Reduction {
  explicit Reduction(const Expr& fold);
  Reduction(std::vector<Range> loops, Expr total, Expr start, Expr step, bool is_relaxed);
  [[nodiscard]] Expr expr() const;
  [[nodiscard]] std::optional<Op> combine() const { return combine_of(step, total); }
  [[nodiscard]] bool is_reorderable() const;

  std::vector<Range> loops;
  Expr total;
  Expr start;
  Expr step;
  bool is_relaxed = false;
};

class Form {
 public:
  Form(Algorithm source, const Solver& solver) : algorithm(std::move(source)), solver(&solver) {}

  Algorithm algorithm;
  const Solver* solver;
  // The lets that hold a var's values or stood inside loops, each with the array of the text that it comes from.
  std::map<std::string, std::string> temporaries;
  // The users of these stay in the loops that they share.
  std::set<std::string> pinned;
  // The lets that make a run-time check, themselves or through another.
  std::set<std::string> risky;
  // The stages that hold the edges of a clamped scatter.
  std::set<std::string> edges;

  Statements& statements() { return algorithm.statements; }
  [[nodiscard]] const Statements& statements() const { return algorithm.statements; }
  Buffer& buffer(const std::string& name) { return algorithm.buffers.at(name); }
  [[nodiscard]] const Buffer& buffer(const std::string& name) const { return algorithm.buffers.at(name); }
  [[nodiscard]] bool is_let(const Statement& s) const { return buffer(s.buffer).kind == BufferKind::Let; }

  // `base` with a mark that makes it unique. Stages get plain names at the end.
  std::string unique(const std::string& base);
  Expr new_loop(const Expr& like) { return variable(unique(like->name)); }
  // A let that stands where `beside` does, inside its first `outer` loops. Its dimensions are `dimensions`, which get
  // new variables. The caller puts it among the statements.
  Statement new_let(const std::string& stage, const Statement& beside, size_t outer, const Exprs& dimensions,
                    const Expr& value, const Expr& defined_where);
  // Changes the variables of a statement's loops too, and the conditions of its let.
  void substitute(Statement& statement, const ExprMap<Expr>& replacements);
  // Puts `values` in place of counters everywhere. An array that is local to a loop is still indexed by the loop's own.
  void recount(const ExprMap<Expr>& values);
  // Numbers the statements, and drops the lets and vars that nothing reads.
  void tidy();

  // The positions of the statements that read or write `name`.
  [[nodiscard]] std::vector<size_t> users(const std::string& name) const;
  // How many outer loops the statement at `position` shares with a neighbour.
  [[nodiscard]] size_t shared_depth(size_t position) const;
  // The statements of its loop at `depth`.
  std::span<Statement> body_of_loop(size_t position, size_t depth);
  // Where a statement runs or, for a let, may run.
  [[nodiscard]] Expr domain(const Statement& statement) const;
  [[nodiscard]] Expr domain(const Statement& statement, const StatementRead& read) const;
  // Whether the exact indices in `e` lie within their arrays' extents wherever `given` holds.
  [[nodiscard]] bool reads_inside(const Expr& e, const Expr& given) const;
  // Whether it makes a run-time check, itself or through a let.
  [[nodiscard]] bool is_risky(const Expr& e) const;
  [[nodiscard]] bool is_risky(const Statement& statement) const;
  // Whether every element of the array that `writer` writes has a value before its loops start.
  [[nodiscard]] bool is_filled_before(const Statement& writer) const;
  [[nodiscard]] bool reads_mutable(const Expr& e) const;

  // Neither claims what is false.
  [[nodiscard]] bool is_impossible(const Question& question) const;
  [[nodiscard]] bool implies(const Expr& given, const Expr& claim) const;
  // The conjuncts of `claim` that `given` leaves open.
  [[nodiscard]] Expr unless_implied(const Expr& given, const Expr& claim) const;
  // Where some values of `vars` meet `condition`; absent if that cannot be said exactly.
  [[nodiscard]] Expr projected(const Expr& condition, const Exprs& vars) const;

 private:
  size_t names_made_ = 0;
};

// Whether `e` is the same throughout a call.
bool is_steady(const Expr& e);
// Whether `e` is affine, but for parts that are steady.
bool is_exact(const Expr& e);
// Whether a write this far from its counter fills another part of its array, as the second half of a concatenation
// does.
inline bool is_far(const Expr& shift) { return std::abs(shift.integer().value_or(kUnbounded)) > 16; }
// The conjuncts of `condition` that are exact, and the others.
Expr exact_part(const Expr& condition);
Expr data_part(const Expr& condition);
// All that it implies of counters and sizes, also through an `or` with data.
Expr known_part(const Expr& condition);

// A loop for each of `vars`, bounded by conjuncts of `condition`, and the test that is left.
struct Box {
  std::vector<Range> loops;
  Expr test;
};
std::optional<Box> box_of(const Expr& condition, const Exprs& vars);
// The extents of the dimensions that `array` was declared with, in the iteration that `cell` belongs to.
Exprs extents_at(const Buffer& array, const Exprs& cell);

// A read of what Form::new_let made, at `dimensions` in the current iteration of its outer loops.
Expr element_of(const Statement& let, const Exprs& dimensions);

// Equal for expressions that differ only in the names of `dimensions` and of their reductions' variables.
Expr anonymous(const Expr& whole, const Exprs& dimensions);

// How `statement` takes terms into its element, if it reads its array for nothing else and their order is free.
std::optional<Op> free_update(const Statement& statement);

// Its reads, and last its write.
std::vector<StatementRead> accesses_in(const Statement& statement);
bool reads(const Statement& statement, const std::string& buffer);
// Rewrites each of its expressions from the leaves up.
void rewrite(Statement& statement, const std::function<Expr(const Expr&)>& rule);

// What surrounds a part of a statement's value.
struct Surroundings {
  std::vector<Range> loops;
  Expr condition;
  bool is_under_data = false;
};
// Rewrites a value from the top down. Where `rule` returns nothing, it goes on into the operands.
using PlacedRule = std::function<Expr(const Expr&, const Surroundings&)>;
Expr rewrite_in_place(const Expr& e, const Surroundings& around, const PlacedRule& rule);
// Only the operands of `e`. Those of a Reduce are its start and innermost step.
Expr rewrite_operands(const Expr& e, const Surroundings& around, const PlacedRule& rule);

}  // namespace plait::normal
