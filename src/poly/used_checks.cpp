#include "poly/used_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "poly/order.h"
#include "poly/products.h"

namespace plait {
namespace {

// A let of more nodes is read by a repeated check, and not computed again for it.
constexpr size_t kLargestRepeatedValue = 200;
constexpr int64_t kFewSteps = 1 << 16;
constexpr int kDeepestRowLet = 4;

// Whether the solver can remove `vars` from `e` and lose nothing. What stays the same all through a call is an unknown.
bool is_exact(const Expr& e, const Exprs& vars) {
  ExprMap<Expr> unknowns;
  visit(e, [&](const Expr& node) {
    const bool is_steady = (node.is(Op::Opaque) || node.is(Op::Mul)) && node.scalar() == Scalar::Index &&
                           !contains(node, Op::Load) && !contains(node, Op::Checked) && !mentions_any(node, vars);
    if (is_steady) unknowns[node] = variable(fmt::format("#{}", unknowns.size()));
    return !is_steady;
  });
  return is_affine(substitute(e, unknowns));
}

// Whether `check` is of an index that moves with `counter` in steps too short to wrap, between bounds that stand still.
bool is_steady_check(const Expr& check, const Expr& counter) {
  if (!check.is(Op::Checked) || mentions(check[1], counter) || mentions(check[2], counter)) return false;
  const int64_t step = factor_of(check[0], counter).value_or(0);
  return step != 0 && std::abs(step) <= 4 && !mentions(check[0] - counter * step, counter);
}

// Where a reduction's value is not used, no check ends it, and its range may be rubbish. It can stop at the step that
// must have failed one.
void cut_runaway_steps(Statement& let) {
  for (size_t i = let.pure; i < let.loops.size(); ++i) {
    Range& steps = let.loops[i];
    if (is_affine(steps.hi - steps.lo) || Facts().highest(steps.hi - steps.lo).value_or(kUnbounded) <= kFewSteps ||
        mentions(inside(std::span(let.loops).subspan(i + 1)), steps.var))
      continue;
    for (const Read& read : reads_in(let.value)) {
      const auto check = std::ranges::find_if(read.load->args, [&](const Expr& e) {
        return is_steady_check(e, steps.var) && stated_bound(e, false) && stated_bound(e, true) &&
               !mentions_any(e[2] - e[1], variables_of(std::span(let.loops).subspan(i)));
      });
      if (check == read.load->args.end() || !is_true(read.condition) || read.is_under_data || !read.folds.empty())
        continue;
      const Expr lo = cast(Scalar::I64, steps.lo);
      const Expr hi = cast(Scalar::I64, steps.hi);
      const Expr most = cast(Scalar::I64, max((*check)[2] - (*check)[1] + 2, 1));
      steps.hi = min(steps.hi, opaque(select(both(lt(lo, hi), lt(most, hi - lo)), lo + most, hi), {}, {}));
      break;
    }
  }
}

class UsedChecks {
 public:
  UsedChecks(Algorithm& algorithm, const Solver& solver, Snapshots& snapshots)
      : algorithm_(algorithm), solver_(solver), snapshots_(snapshots) {}

  void run() {
    for (Statement& statement : algorithm_.statements) note(statement);
    for (const Statement& statement : std::views::reverse(algorithm_.statements)) {
      if (is_risky(statement.buffer) && !statement.is_start)
        placing_errors(statement.where, [&] { find_demand(lets_.at(statement.buffer)); });
    }
    const auto with_checks = [&](const Expr& e) { return with_repeated_checks(e); };
    // The checks come from the values as they were, so none changes until all are made.
    std::vector<Statement> changed = algorithm_.statements;
    for (Statement& statement : changed) {
      placing_errors(statement.where, [&] {
        statement.transform(with_checks);
        if (!uncertain_reads_.empty()) drop_repeats(statement);
      });
      if (!is_risky(statement.buffer)) continue;
      const Definition& let = lets_.at(statement.buffer);
      statement.used_where = both(affine_part(inside(std::span(statement.loops).first(statement.outer))), let.certain);
      if (let.possible != let.certain) cut_runaway_steps(statement);
    }
    algorithm_.statements = std::move(changed);
  }

 private:
  struct Use {
    const Statement* reader;
    StatementRead read;
  };
  struct Definition {
    const Statement* statement = nullptr;
    bool is_risky = false;  // it has a check, or reads a let that is risky
    std::vector<Use> uses;
    // Its points that are used whatever the data, and those that may be, where its own loops and test let it run.
    Expr certain;
    Expr possible;
    Expr checks;  // always true, but it makes its checks again, unless `certain` covers them
    Expr value;   // absent if it is too costly to compute again
    bool has_value = false;
  };

  [[nodiscard]] bool is_risky(const std::string& name) const {
    const auto found = lets_.find(name);
    return found != lets_.end() && found->second.is_risky;
  }

  void note(Statement& statement) {
    // Any schedule may make loop bounds of the tests on counters, so a check in another test counts only under them.
    const auto reads_risky = [&](const Read& read) { return is_risky(read.load->name); };
    if (contains(statement.condition, Op::Checked) || std::ranges::any_of(reads_in(statement.condition), reads_risky)) {
      Exprs tests = conjuncts(statement.condition);
      std::ranges::stable_partition(tests, [](const Expr& e) {
        const bool compares_indices = is_affine(e) || e.is(Op::NonNeg) || e.is(Op::IsZero);
        return compares_indices && !contains(e, Op::Load) && !contains(e, Op::Checked);
      });
      statement.condition = all_of(tests);
    }
    bool has_risk = false;
    statement.transform([&](const Expr& e) { return has_risk = has_risk || contains(e, Op::Checked), e; });
    for (const StatementRead& read : reads_in(statement)) {
      if (read.load->name == statement.buffer || !is_risky(read.load->name)) continue;
      has_risk = true;
      lets_.at(read.load->name).uses.push_back({&statement, read});
    }
    if (algorithm_.buffers.at(statement.buffer).kind != BufferKind::Let) return;
    Definition& let = lets_[statement.buffer];
    let.statement = &statement;
    let.is_risky = let.is_risky || has_risk;
  }

  // Whether every check that `whole` makes, through at most `depth` lets, lies in a reduction over `row`.
  bool checks_only_within(const Expr& whole, const Range& row, int depth) {
    bool holds = true;
    visit(whole, [&](const Expr& e) {
      if (e.is(Op::Reduce) && e[1] == row.lo && e[2] == row.hi) {
        holds = holds && checks_only_within(e[4], row, depth);
        return false;
      }
      holds = holds && !e.is(Op::Checked);
      if (holds && e.is(Op::Load) && is_risky(e->name)) {
        const Statement& let = *lets_.at(e->name).statement;
        holds =
            depth > 0 && is_true(let.condition) && checks_only_within(at_point(whole_value(let), e), row, depth - 1);
      }
      return holds;
    });
    return holds;
  }

  // The reader's iterations that read the let's point, in variables that the let does not share.
  Exists demand(const Statement& let, const Use& use, const Expr& of_reader) {
    const Statement& reader = *use.reader;
    const size_t shared = std::min(loops_in_common(let, reader), use.read.loops);
    std::vector<Range> loops(reader.loops.begin() + static_cast<ptrdiff_t>(shared), reader.loops.end());
    for (size_t i = use.read.loops; i < reader.loops.size(); ++i) loops[i - shared] = {reader.loops[i].var};
    loops.insert(loops.end(), use.read.folds.begin(), use.read.folds.end());
    Exprs parts = {use.read.condition, of_reader};
    const Exprs around = conjuncts(let.condition);
    for (const Expr& test : use.read.is_in_body ? conjuncts(reader.condition) : Exprs()) {
      if (std::ranges::count(around, test) == 0) parts.push_back(test);
    }
    // A ragged row that is empty reads nothing, but then its own maximum or total has made no check either.
    for (size_t i = loops.size(); i-- > 0;) {
      const Range& row = loops[i];
      const auto is_timeless = [&](const Read& read) { return algorithm_.buffers.at(read.load->name).is_timeless(); };
      const Expr is_run = row.lo ? lt(row.lo, row.hi) : boolean(true);
      if (!is_affine(is_run) && std::ranges::all_of(reads_in(is_run), is_timeless) &&
          !mentions(use.read.load, row.var) &&
          !mentions(both(all_of(parts), inside(std::span(loops).subspan(i + 1))), row.var) &&
          checks_only_within(use.read.load, row, kDeepestRowLet))
        loops.erase(loops.begin() + static_cast<ptrdiff_t>(i));
    }
    parts.insert(parts.begin(), inside(loops));
    // A fold's counter may be that of a let which was evaluated on the spot.
    ExprMap<Expr> names;
    for (const Range& loop : loops) names[loop.var] = variable(loop.var->name + "'use");
    const Exprs cell = substitute(indices_of(use.read.load), names);
    return {substitute(variables_of(loops), names),
            both(substitute(all_of(parts), names), all_equal(cell, let.indices))};
  }

  [[nodiscard]] Expr eliminated(const Exists& exists) const {
    try {
      return solver_.eliminate(exists);
    } catch (const Error& error) {
      if (error.kind != ErrorKind::Limit) throw;
      return {};
    }
  }

  void find_demand(Definition& let) {
    Exprs certain;
    Exprs possible;
    for (const Use& use : let.uses) {
      const auto reader = lets_.find(use.reader->buffer);
      const bool is_let = reader != lets_.end();
      const Exists sure = demand(*let.statement, use, is_let ? reader->second.certain : boolean(true));
      const bool can_tell = !use.read.is_under_data && is_exact(sure.condition, sure.vars);
      const Expr points = can_tell ? eliminated(sure) : Expr();
      if (!points) uncertain_reads_.insert(use.read.load);
      if (points && std::ranges::count(certain, points) == 0) certain.push_back(points);
      Expr more = points;
      if (!points || (is_let && reader->second.possible != reader->second.certain)) {
        const Exists unsure = demand(*let.statement, use, is_let ? reader->second.possible : boolean(true));
        more = eliminated({unsure.vars, affine_part(unsure.condition)});
      }
      if (!more || std::ranges::count(possible, more) == 0) possible.push_back(more ? more : boolean(true));
    }
    let.certain = any_of(certain);
    let.possible = any_of(possible);
    const Expr exists =
        both(all_of(algorithm_.buffers.at(let.statement->buffer).defined_where), let.statement->domain());
    if (let.possible != let.certain && !solver_.possible({all_of({exists, let.possible, negate(let.certain)})}))
      let.possible = let.certain;
  }

  Expr with_repeated_checks(const Expr& e) {
    if (uncertain_reads_.empty() || !contains(e, Op::Load)) return e;
    if (const auto found = wrapped_.find(e); found != wrapped_.end()) return found->second;
    Exprs args = e->args;
    for (Expr& arg : args) arg = with_repeated_checks(arg);
    Expr result = args == e->args ? e : rebuild(e, std::move(args));
    if (uncertain_reads_.contains(e))
      result = *checked_reads_.insert(select(checks_at(result), result, constant(e.scalar(), 0))).first;
    return wrapped_[e] = result;
  }

  // A whole loop of checks in each step of a reduction would make a softmax quadratic.
  void drop_repeats(Statement& statement) {
    const bool has_steps = statement.pure < statement.loops.size();
    if (has_steps && is_risky(statement.buffer) && wrapped_.contains(statement.target()))
      statement.value = substitute(statement.value, wrapped_.at(statement.target()), statement.target());
    // The loops in each of whose iterations it runs alike, and is used alike.
    const auto let = lets_.find(statement.buffer);
    std::vector<Range> loops;
    for (size_t i = 0; i < statement.loops.size(); ++i) {
      const Range& loop = statement.loops[i];
      const bool is_used_alike = let == lets_.end() || i >= statement.pure ||
                                 (let->second.is_risky && let->second.possible == let->second.certain &&
                                  !mentions(let->second.certain, loop.var));
      const auto is_bounded_by_it = [&](const Range& inner) {
        return inner.lo && (mentions(inner.lo, loop.var) || mentions(inner.hi, loop.var));
      };
      if (loop.lo && is_used_alike && !mentions(statement.condition, loop.var) &&
          !mentions(all_of(algorithm_.buffers.at(statement.buffer).defined_where), loop.var) &&
          std::ranges::none_of(statement.loops, is_bounded_by_it))
        loops.push_back(loop);
    }
    ExprMap<Expr> done;
    statement.value = in_first_step(statement.value, loops, done);
  }

  // `e` is evaluated in each iteration of `loops`. The loops of checks that those share run in the first.
  Expr in_first_step(const Expr& e, const std::vector<Range>& loops, ExprMap<Expr>& done) {
    if (!contains(e, Op::Reduce) || !contains(e, Op::Checked) || e.scalar() == Scalar::Index) return e;
    if (const auto found = done.find(e); found != done.end()) return found->second;
    Exprs args = e->args;
    if (e.is(Op::Reduce)) {
      ExprMap<Expr> inside;
      std::vector<Range> deeper = loops;
      std::erase_if(deeper, [&](const Range& loop) { return mentions(e[1], loop.var) || mentions(e[2], loop.var); });
      deeper.push_back({e[0], e[1], e[2]});
      args[5] = in_first_step(e[5], deeper, inside);
    } else if (e.is(Op::Select) && checked_reads_.contains(e)) {
      Exprs parts = conjuncts(e[0]);
      for (Expr& part : parts) {
        Exprs is_later;
        for (const Range& loop : contains(part, Op::Reduce) ? loops : std::vector<Range>()) {
          if (!contains(loop.lo, Op::Checked) && !mentions(part, loop.var)) is_later.push_back(lt(loop.lo, loop.var));
        }
        part = either(any_of(is_later), part);
      }
      args[0] = all_of(parts);
    } else if (!e.is(Op::Select) && !e.is(Op::And) && !e.is(Op::Or) && !e.is(Op::Load)) {
      for (Expr& arg : args) arg = in_first_step(arg, loops, done);
    }
    return done[e] = rebuild(e, std::move(args));
  }

  // `e`, which is in the variables of the let that `read` names, at the point that is read. Its folds get counters that
  // the point cannot mention.
  Expr at_point(const Expr& e, const Expr& read) {
    ExprMap<Expr> names = lets_.at(read->name).statement->bindings(indices_of(read));
    const std::string suffix = fmt::format("'check{}", ++copies_);
    visit(e, [&](const Expr& node) {
      for (size_t i = 0; i < 4 && node.is(Op::Reduce); i += 3)
        names[node[i]] = variable(node[i]->name + suffix, node[i].scalar());
      return contains(node, Op::Reduce);
    });
    return substitute(e, names);
  }

  [[nodiscard]] static Expr whole_value(const Statement& let) {
    return as_expression(let.combine ? &let - 1 : nullptr, let);
  }

  // `e` on the arrays as they are where `let` stands. Cheap lets are put in, for a schedule may have placed them.
  Expr as_seen_by(Statement let, const Expr& e) {
    let.value = rewrite(e, [&](const Expr& node) {
      const Expr value = node.is(Op::Load) && lets_.contains(node->name) ? value_of(lets_.at(node->name)) : Expr();
      return value ? at_point(value, node) : node;
    });
    return snapshots_.redirected(std::move(let)).value;
  }

  Expr value_of(Definition& let) {
    if (std::exchange(let.has_value, true)) return let.value;
    const Expr own = whole_value(*let.statement);
    if (contains(own, Op::Reduce)) return {};
    const Expr value = as_seen_by(*let.statement, own);
    size_t nodes = 0;
    visit(value, [&](const Expr&) { return ++nodes <= kLargestRepeatedValue; });
    return nodes <= kLargestRepeatedValue ? let.value = value : Expr();
  }

  Expr checks_at(const Expr& read) {
    Definition& let = lets_.at(read->name);
    if (!let.checks) {
      // A let that is used wherever it may be makes all of its checks by itself.
      ExprMap<Expr> done;
      let.checks = let.possible == let.certain
                       ? boolean(true)
                       : as_seen_by(*let.statement, checks_in(whole_value(*let.statement), done));
    }
    return is_true(let.checks) ? let.checks : at_point(let.checks, read);
  }

  // A test with no loop, under which none of `checks` fails anywhere in `loops`, whatever guards it. Besides scalar
  // lets, it reads only what `known` does.
  Expr cannot_fail(const Expr& checks, std::vector<Range> loops, const Expr& known) const {
    const auto is_safe = [&](const Expr& e) {
      const auto exists = [&](const Read& read) {
        const Buffer& array = algorithm_.buffers.at(read.load->name);
        return (array.kind == BufferKind::Let && array.dimensions.empty()) ||
               std::ranges::count(reads_in(known), read.load, &Read::load) > 0;
      };
      return e && !contains(e, Op::Checked) && !contains(e, Op::Reduce) && !mentions_any(e, variables_of(loops)) &&
             std::ranges::all_of(reads_in(e), exists);
    };
    const auto of = [&](size_t operand) { return cannot_fail(checks[operand], loops, known); };
    const auto wide = [](const Expr& index) { return cast(Scalar::I64, index); };
    if (!contains(checks, Op::Checked)) return boolean(true);
    if (checks.is(Op::And)) return both(of(0), of(1));
    // The checks of a test stand before the select too.
    if (checks.is(Op::Select)) return both(of(1), of(2));
    if (checks.is(Op::Or) && !contains(checks[0], Op::Checked)) return of(1);
    if (checks.is(Op::Reduce) && is_safe(checks[1]) && is_safe(checks[2])) {
      loops.push_back({checks[0], checks[1], checks[2]});
      // No index wraps all the way round in so few steps.
      return both(le(wide(checks[2] - checks[1]), wide(int64_t{1} << 32)), cannot_fail(checks[5], loops, known));
    }
    if (!checks.is(Op::Eq) || !checks[0].is(Op::Cast) || !checks[0][0].is(Op::Checked)) return boolean(false);
    const Expr& check = checks[0][0];
    Expr first = as_unwrapped(check[0]);
    Expr last = first;
    for (const Range& loop : loops) {
      const bool rises = factor_of(first, loop.var).value_or(0) >= 0;
      if (!factor_of(first, loop.var)) return boolean(false);
      first = substitute(first, loop.var, rises ? loop.lo : loop.hi - 1);
      last = substitute(last, loop.var, rises ? loop.hi - 1 : loop.lo);
    }
    if (contains(check[0], Op::Checked) ||
        !std::ranges::all_of(Exprs{first, last, stated_bound(check, false), stated_bound(check, true)}, is_safe))
      return boolean(false);
    return all_of({le(wide(check[1]), wide(first)), le(wide(first), wide(last)), le(wide(last), wide(check[2]))});
  }

  // A value that is true, and whose evaluation makes the checks that evaluating `e` would.
  Expr checks_in(const Expr& e, ExprMap<Expr>& done) {
    if (!contains(e, Op::Load) && !contains(e, Op::Checked)) return boolean(true);
    if (const auto found = done.find(e); found != done.end()) return found->second;
    const auto of = [&](size_t operand) { return checks_in(e[operand], done); };
    Exprs parts;
    const auto add = [&](const Expr& checks) {
      for (const Expr& part : conjuncts(checks)) {
        if (std::ranges::count(parts, part) == 0) parts.push_back(part);
      }
    };
    if (e.is(Op::Select) || e.is(Op::And) || e.is(Op::Or)) {
      add(of(0));
      add(select(e.is(Op::Or) ? negate(e[0]) : e[0], of(1), e.is(Op::Select) ? of(2) : boolean(true)));
    } else if (e.is(Op::Reduce) && !is_true(of(5)) && (mentions(of(5), e[3]) || mentions(e[2], e[3]))) {
      // Its own values say which checks it makes, so all of it runs.
      const Expr result = e.scalar() == Scalar::Tuple ? member(e, 0, e[4][0].scalar()) : e;
      const Expr whole = cast(Scalar::I64, result);
      add(eq(whole, whole));
    } else if (e.is(Op::Reduce)) {
      for (const size_t operand : {1, 2, 4}) add(of(operand));
      for (const Expr& each : conjuncts(of(5))) {
        const Expr so_far = variable(e[3]->name + "'checked", Scalar::Bool);
        // An index that moves steadily is inside its range if it is at both ends.
        const bool is_steady =
            each.is(Op::Eq) && each[0] == each[1] && each[0].is(Op::Cast) && is_steady_check(each[0][0], e[0]);
        const Expr at_ends = is_steady ? both(substitute(each, e[0], e[1]), substitute(each, e[0], e[2] - 1)) : each;
        if (!mentions(at_ends, e[0])) {
          add(select(lt(e[1], e[2]), at_ends, boolean(true)));
          continue;
        }
        const Expr all = fold({e[0], e[1], e[2]}, so_far, boolean(true), both(each, so_far));
        add(either(cannot_fail(all, {}, lt(e[1], e[2])), all));
      }
    } else {
      for (size_t operand = 0; operand < e->args.size(); ++operand) add(of(operand));
      if (e.is(Op::Checked)) add(eq(cast(Scalar::I64, e), cast(Scalar::I64, e)));
      if (e.is(Op::Load) && is_risky(e->name)) add(checks_at(e));
    }
    return done[e] = all_of(parts);
  }

  Algorithm& algorithm_;
  const Solver& solver_;
  Snapshots& snapshots_;
  std::map<std::string, Definition> lets_;
  ExprSet uncertain_reads_;
  ExprSet checked_reads_;  // what those become
  ExprMap<Expr> wrapped_;
  size_t copies_ = 0;
};

}  // namespace

void count_checks_where_used(Algorithm& algorithm, const Solver& solver, Snapshots& snapshots) {
  UsedChecks(algorithm, solver, snapshots).run();
}

}  // namespace plait
