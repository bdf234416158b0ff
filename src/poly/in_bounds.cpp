#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "ir/index.h"
#include "ir/print.h"
#include "poly/check_algorithm.h"
#include "poly/named_tests.h"
#include "poly/snapshots.h"
#include "poly/used_checks.h"
#include "poly/witness.h"
#include "support/budget.h"

namespace plait {
namespace {

// A let that data can index this far out is not computed ahead over that whole range.
constexpr int64_t kWidestDataRegion = 1 << 24;

// Adds a clause, unless one that differs only by a constant says more.
void add_clause(Exprs& clauses, const Expr& clause) {
  for (Expr& other : clauses) {
    if (other == clause) return;
    if (const auto gap =
            other.is(Op::NonNeg) && clause.is(Op::NonNeg) ? constant_difference(clause[0], other[0]) : std::nullopt) {
      if (*gap < 0) other = clause;
      return;
    }
  }
  clauses.push_back(clause);
}

// Whether 64-bit data is negated or scaled in `index`, which a let that is evaluated on the spot can bring about. The
// proof takes an index not to overflow.
bool may_wrap(const Expr& index) {
  bool found = false;
  visit(index, [&](const Expr& e) {
    for (size_t i = 0; e.is(Op::Sum) && i < e->args.size(); ++i) {
      found = found || (e->numbers[i] != 1 && e[i].is(Op::Opaque) && contains(e[i], Op::Load) &&
                        !stated_bound(e[i], false) && !stated_bound(e[i], true));
    }
    return !found && !e.is(Op::Opaque);
  });
  return found;
}

class BoundsProof {
 public:
  explicit BoundsProof(Algorithm& algorithm)
      : algorithm_(algorithm),
        solver_(algorithm.signature),
        given_(algorithm.signature.facts()),
        snapshots_(algorithm) {}

  void run() {
    for (Statement& statement : algorithm_.statements) {
      placing_errors(statement.where, [&] {
        do {
          while (guard_data_indices(statement)) {
          }
          check(statement);
        } while (look_through_views(statement));
      });
    }
    if (has_views_)
      std::erase_if(algorithm_.buffers, [](const auto& entry) { return entry.second.window.has_value(); });
    count_checks_where_used(algorithm_, solver_, snapshots_);
    snapshots_.finish();
  }

  void check(const Statement& statement) {
    const bool is_let = buffer(statement.buffer).kind == BufferKind::Let;
    for (const StatementRead& access : accesses(statement))
      is_let ? restrict_let(statement, access) : prove(statement, access);
    if (is_let) definitions_[statement.buffer] = &statement;
  }

 private:
  [[nodiscard]] const Buffer& buffer(const std::string& name) const { return algorithm_.buffers.at(name); }

  [[nodiscard]] std::vector<StatementRead> accesses(const Statement& statement) const {
    std::vector<StatementRead> all = reads_in(statement);
    if (buffer(statement.buffer).kind == BufferKind::Let) {
      std::erase_if(all, [&](const Read& read) { return read.load->name == statement.buffer; });
    } else {
      all.push_back({{statement.target(), affine_part(statement.condition)}, statement.loops.size()});
    }
    return all;
  }

  // Puts the element behind each view in its place. Returns whether there were any.
  bool look_through_views(Statement& statement) {
    if (!has_views_) return false;
    const auto behind = [&](const Expr& read, const Expr& spelt) {
      const Expr element = behind_view(read, buffer(read->name));
      if (const auto place = algorithm_.places.find(spelt); place != algorithm_.places.end())
        algorithm_.places.emplace(element, Span(place->second));
      return element;
    };
    bool has_changed = false;
    const auto resolved = [&](const Expr& whole) {
      return rewrite(whole, [&](const Expr& e) {
        if (!e.is(Op::Load) || !buffer(e->name).window) return e;
        has_changed = true;
        return behind(e, e);
      });
    };
    Expr target = statement.target();
    if (const Buffer& view = buffer(statement.buffer); view.window) {
      const bool covers = view.leading.empty() && statement.covers(view);
      statement.writes_all = view.window->is_whole && (statement.writes_all || covers);
      // The proofs know how to take a check off a written index only if it is all of that index.
      Exprs cell = statement.indices;
      for (Expr& index : cell) {
        const bool stays_whole = std::ranges::count(behind_view(target, buffer(target->name))->args, index) > 0;
        if (index.is(Op::Checked) && !stays_whole) index = opaque(cast(Scalar::I64, index), {}, {});
      }
      const Expr hidden = load(target->name, target.scalar(), cell);
      behind(hidden, target);
      statement.value = substitute(statement.value, target, hidden);
      target = hidden;
    }
    statement.transform(resolved);
    target = resolved(target);
    statement.buffer = target->name;
    statement.indices = indices_of(target);
    return has_changed;
  }

  static std::vector<Range> loops_around(const Statement& statement, const StatementRead& access) {
    std::vector<Range> loops(statement.loops.begin(), statement.loops.begin() + static_cast<ptrdiff_t>(access.loops));
    loops.insert(loops.end(), access.folds.begin(), access.folds.end());
    return loops;
  }

  [[nodiscard]] bool holds(const Expr& claim, const std::vector<Range>& loops, const Expr& condition) const {
    Facts facts = given_;
    for (const Range& loop : loops) facts.bind(loop.var, loop.lo, loop.hi);
    facts.assume(condition);
    return facts.proves(claim) || !solver_.possible({all_of({inside(loops), condition, negate(claim)})});
  }

  // What must hold for a read to stay inside arrays, its own or those that its let reads.
  [[nodiscard]] Exprs clauses_of(const Expr& read) const {
    const Buffer& source = buffer(read->name);
    const Exprs cell = indices_of(read);
    ExprMap<Expr> point;
    Exprs clauses;
    if (source.kind == BufferKind::Let) {
      for (size_t d = 0; d < cell.size(); ++d) point[definitions_.at(source.name)->loops[d].var] = cell[d];
      return substitute(source.defined_where, point);
    }
    for (size_t d = 0; d < source.extents.size(); ++d) {
      const Expr& index = cell[source.leading.size() + d];
      if (!index.is(Op::Checked))
        clauses.insert(clauses.end(), {non_negative(index), lt(index, extent_at(source, d, cell))});
    }
    return clauses;
  }

  static Expr extent_at(const Buffer& array, size_t dimension, const Exprs& cell) {
    ExprMap<Expr> iteration;
    for (size_t d = 0; d < array.leading.size(); ++d) iteration[array.leading[d]] = cell[d];
    return substitute(array.extents[dimension], iteration);
  }

  // Whether `e` depends on more than affine arithmetic, itself or through the bounds of a loop.
  static bool is_opaque(const Expr& e, const std::vector<Range>& loops) {
    return !is_affine(e) || std::ranges::any_of(loops, [&](const Range& loop) {
      return loop.lo && mentions(e, loop.var) && (is_opaque(loop.lo, loops) || is_opaque(loop.hi, loops));
    });
  }

  [[nodiscard]] Expr checked(const Expr& index, const Expr& lo, const Expr& hi, const Expr& read,
                             size_t dimension) const {
    const auto place = algorithm_.places.find(read);
    const std::string access = place == algorithm_.places.end()
                                   ? "an index of " + plain_name(read->name)
                                   : fmt::format("{} on line {}", place->second.text(), place->second.line());
    return seal({.op = Op::Checked,
                 .value = buffer(read->name).window ? 1 : 0,
                 .name = fmt::format("{} is out of range in dimension {}", access, dimension),
                 .args = {index, lo ? lo : Expr(-kUnbounded), hi ? hi : Expr(kUnbounded)}});
  }

  // The box on one dimension inside which a let is defined.
  [[nodiscard]] std::pair<Expr, Expr> defined_range(const Buffer& let, size_t dimension) const {
    const Exprs point = definitions_.at(let.name)->indices;
    std::pair<Expr, Expr> range;
    for (const Expr& clause : let.defined_where) {
      Exprs tests = disjuncts(clause);
      std::erase_if(tests, [&](const Expr& test) { return !mentions_any(test, point); });
      // A clause that the point can meet in several ways is not the side of a box.
      for (const Expr& test : tests.size() == 1 ? tests : Exprs()) {
        const int64_t factor = test.is(Op::NonNeg) ? factor_of(test[0], point[dimension]).value_or(0) : 0;
        const Expr rest = factor == 0 ? Expr() : test[0] - point[dimension] * factor;
        if (!rest || mentions_any(rest, point)) continue;
        if (factor > 0) range.first = range.first ? max(range.first, -(rest / factor)) : -(rest / factor);
        if (factor < 0) range.second = range.second ? min(range.second, rest / -factor) : rest / -factor;
      }
    }
    return range;
  }

  // How many values `index` is sure to range over; nothing if it has no bounds, or too many.
  [[nodiscard]] std::optional<int64_t> least_width(const Expr& index, std::vector<Range> loops) const {
    // The reader's own region is not known yet, and one point stands for it.
    for (Range& loop : loops) {
      if (const Expr point = variable(loop.var->name + "'point"); !loop.lo) loop = {loop.var, point, point + 1};
    }
    const Expr lo = extreme_over(index, loops, Side::Lowest);
    const Expr hi = extreme_over(index, loops, Side::Highest);
    if (!lo || !hi || given_.proves(le(kWidestDataRegion, hi - lo))) return std::nullopt;
    return std::clamp<int64_t>(given_.lowest(hi - lo).value_or(0), 0, kWidestDataRegion) + 1;
  }

  // The read with run-time checks where they are needed. A let that cannot be given a region is evaluated on the spot.
  [[nodiscard]] Expr secured(const Statement& statement, const StatementRead& access, const std::vector<Range>& loops) {
    const Expr& read = access.load;
    const Expr& condition = access.condition;
    const Buffer& source = buffer(read->name);
    const bool is_let = source.kind == BufferKind::Let;
    Exprs cell = indices_of(read);
    bool computable = true;
    int64_t points = 1;
    for (size_t d = source.leading.size(); d < cell.size(); ++d) {
      const size_t own = d - source.leading.size();
      const auto [lo, hi] = is_let ? defined_range(source, d) : std::pair(Expr(0), extent_at(source, own, cell) - 1);
      if (!is_opaque(cell[d], loops) && (is_let || is_affine(hi))) continue;
      const Expr inside_range = both(lo ? le(lo, cell[d]) : boolean(true), hi ? le(cell[d], hi) : boolean(true));
      // A check that the text asks for may have a wider range than the array.
      if (cell[d].is(Op::Checked) && !is_let && cell[d][2] != hi && !holds(inside_range, loops, condition))
        cell[d] = opaque(cast(Scalar::I64, cell[d]), {}, {});
      if (!cell[d].is(Op::Checked) && ((!is_let && may_wrap(cell[d])) || !holds(inside_range, loops, condition))) {
        cell[d] = checked(cell[d], lo, hi, read, own);
      }
      if (!is_let || !computable) continue;
      // A checked index ranges over no more than an array that exists.
      const auto width = least_width(cell[d], loops);
      if (width && !cell[d].is(Op::Checked)) points *= *width;
      computable = width && points <= kWidestDataRegion;
    }
    Expr result = load(read->name, read.scalar(), cell);
    if (is_let && computable) {
      computable = std::ranges::all_of(clauses_of(result), [&](const Expr& clause) {
        return !is_opaque(clause, loops) || holds(clause, loops, condition);
      });
    }
    return computable ? result : inlined(statement, access);
  }

  Expr inlined(const Statement& reader, const StatementRead& access) {
    // All statements of a loop must get the same range.
    const bool is_in_range = access.loops < reader.outer;
    if (const auto found = in_ranges_.find(access.load); is_in_range && found != in_ranges_.end()) return found->second;
    Statement let = *definitions_.at(access.load->name);
    std::optional<Statement> start = let.combine ? std::optional(*(definitions_.at(let.buffer) - 1)) : std::nullopt;
    if (snapshots_.are_needed(let, reader, access) || (start && snapshots_.are_needed(*start, reader, access))) {
      let = snapshots_.redirected(std::move(let));
      if (start) start = snapshots_.redirected(*std::move(start));
    }
    const Expr result =
        inline_read(access.load, start ? &*start : nullptr, let, algorithm_.buffers, "'" + std::to_string(++copies_));
    return is_in_range ? in_ranges_[access.load] = result : result;
  }

  // Returns whether anything changed. Inner reads come first, and a change hides the reads around it until next time.
  bool guard_data_indices(Statement& statement) {
    ExprMap<Expr> changes;
    for (const StatementRead& access : accesses(statement)) {
      bool waits = false;
      visit(access.load, [&](const Expr& e) { return !(waits = waits || changes.contains(e)); });
      const std::vector<Range> loops = loops_around(statement, access);
      // A change to a loop's bound must reach the indices that are judged by it.
      waits = waits || substitute(inside(loops), changes) != inside(loops);
      if (waits) continue;
      const Expr result = secured(statement, access, loops);
      if (result == access.load) continue;
      changes[access.load] = result;
      if (const auto place = algorithm_.places.find(access.load); place != algorithm_.places.end())
        algorithm_.places.emplace(result, Span(place->second));
    }
    if (changes.empty()) return false;
    const Exprs indices = indices_of(substitute(statement.target(), changes));
    statement.transform([&](const Expr& e) { return substitute(e, changes); });
    statement.indices = indices;
    return true;
  }

  void restrict_let(const Statement& statement, const StatementRead& access) {
    const std::vector<Range> loops = loops_around(statement, access);
    const std::vector<Range> inner(loops.begin() + static_cast<ptrdiff_t>(std::min(statement.pure, loops.size())),
                                   loops.end());
    Exprs& known = algorithm_.buffers.at(statement.buffer).defined_where;
    for (const Expr& clause : clauses_of(access.load)) {
      if (is_opaque(clause, loops)) continue;
      const Expr failure = all_of({affine_part(inside(inner)), access.condition, negate(clause)});
      const bool plain = failure.is(Op::NonNeg) && failure->height <= 2 && inner.empty() &&
                         mentions_any(clause, {statement.indices.begin() + static_cast<ptrdiff_t>(statement.outer),
                                               statement.indices.end()});
      if (!plain && holds(clause, loops, access.condition)) continue;
      const Expr needed = negate(inner.empty() ? failure : solver_.eliminate({variables_of(inner), failure}));
      for (const Expr& part : conjuncts(given_.simplify(expand_extremes(needed)))) add_clause(known, part);
    }
  }

  void prove(const Statement& statement, const StatementRead& access) const {
    const std::vector<Range> loops = loops_around(statement, access);
    for (const Expr& clause : clauses_of(access.load)) {
      if (holds(clause, loops, access.condition)) continue;
      const Exists failure{variables_of(loops), all_of({inside(loops), access.condition, negate(clause)})};
      if (const auto point = solver_.example({failure.condition})) reject(statement, access, *point, failure);
    }
  }

  // Follows a read of a let, at a known point, down to the read that leaves an array.
  [[nodiscard]] std::pair<Expr, Point> culprit(const Statement& reader, const Read& use, const Point& point,
                                               std::vector<std::string>& through, bool& is_under_data) const {
    const Expr& read = use.load;
    is_under_data = is_under_data || use.is_under_data || !is_affine(reader.condition);
    if (buffer(read->name).kind != BufferKind::Let) return {read, point};
    const Statement& let = *definitions_.at(read->name);
    through.push_back(describe_cell(witness_at(point, algorithm_.signature, buffer(read->name), indices_of(read))));
    Exprs fixed;
    for (size_t d = 0; d < let.indices.size(); ++d) fixed.push_back(eq(let.indices[d], point(read[d])));
    for (const Size& size : algorithm_.signature.sizes) fixed.push_back(eq(size.value, point(size.value)));
    for (const StatementRead& access : accesses(let)) {
      const Expr failure = all_of({all_of(fixed), inside(loops_around(let, access)), access.condition,
                                   negate(all_of(clauses_of(access.load)))});
      if (const auto inner = solver_.example({failure})) return culprit(let, access, *inner, through, is_under_data);
    }
    return {read, point};
  }

  [[noreturn]] void reject(const Statement& statement, const Read& access, const Point& point,
                           const Exists& failure) const {
    std::vector<std::string> through;
    bool is_under_data = false;
    const auto [read, inner] = culprit(statement, access, point, through, is_under_data);
    const Buffer& array = buffer(read->name);
    Witness witness = witness_at(inner, algorithm_.signature, array, indices_of(read));
    witness.iterations = {iteration_at(point, statement, variables_of(statement.loops))};
    const auto place = algorithm_.places.find(read);
    const Span where = place == algorithm_.places.end() ? statement.where : place->second;
    Error error(ErrorKind::Bounds,
                fmt::format("{} can fall outside {}", place == algorithm_.places.end() ? to_string(read) : where.text(),
                            witness.array),
                where);
    error.notes = {fmt::format("{} reaches {}{}, and the shape of {} is [{}]{}.", describe(witness.iterations[0]),
                               describe_cell(witness),
                               through.empty() ? "" : fmt::format(" through {}", fmt::join(through, " and ")),
                               witness.array, fmt::join(inner(array.extents), ", "), describe_sizes(witness))};
    if (is_under_data)
      error.notes.emplace_back(
          "A test on data may skip that read, but only tests on counters and sizes count as guards.");
    // That a while has not yet run for ever is nothing to require.
    Exprs faults = conjuncts(solver_.eliminate(failure));
    std::erase_if(faults, [](const Expr& test) { return contains(test, Op::Opaque) && !contains(test, Op::Var); });
    const Expr mend = negate(all_of(faults));
    const bool leaves_work = solver_.possible({both(mend, statement.domain())});
    error.hint = leaves_work ? fmt::format("require {} would mend it", to_string(mend))
                             : "shorten the loop, clamp the index, or guard the read with select";
    if (!leaves_work && !is_false(mend))
      error.hint += fmt::format("; require {} would only leave it nothing to do", to_string(mend));
    error.witness = std::move(witness);
    throw std::move(error);
  }

  Algorithm& algorithm_;
  Solver solver_;
  Facts given_;
  Snapshots snapshots_;
  std::map<std::string, const Statement*> definitions_;
  ExprMap<Expr> in_ranges_;
  size_t copies_ = 0;
  bool has_views_ =
      std::ranges::any_of(algorithm_.buffers, [](const auto& entry) { return entry.second.window.has_value(); });
};

// A requirement inside loops becomes one on the sizes for which those loops would break it.
void lift_requirements(Signature& signature) {
  const Solver solver(signature);
  for (Requirement& requirement : signature.requirements) {
    const std::vector<Range> loops = std::exchange(requirement.loops, {});
    if (!mentions_any(requirement.condition, variables_of(loops)) && !is_false(requirement.condition)) continue;
    requirement.condition = negate(
        solver.eliminate({variables_of(loops), both(affine_part(inside(loops)), negate(requirement.condition))}));
    if (is_false(requirement.condition))
      throw Error(ErrorKind::Input, requirement.message, requirement.where, requirement.hint);
  }
}

}  // namespace

void prove_still_in_bounds(Algorithm& algorithm) {
  const WorkBudget budget(steps_for_phase(algorithm.statements.size()));
  BoundsProof proof(algorithm);
  for (const Statement& statement : algorithm.statements)
    placing_errors(statement.where, [&] { proof.check(statement); });
}

void prove_in_bounds(Algorithm& algorithm) {
  const WorkBudget budget(steps_for_phase(algorithm.statements.size()));
  lift_requirements(algorithm.signature);
  Algorithm written = algorithm;
  try {
    BoundsProof(algorithm).run();
  } catch (const Error& refusal) {
    // Otherwise such a let stays a stage, which a schedule may name.
    if (refusal.kind != ErrorKind::Bounds || !put_in_named_tests(written)) throw;
    algorithm = std::move(written);
    BoundsProof(algorithm).run();
  }
}

}  // namespace plait
