#include "normalize/form.h"

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

bool is_counter(const Expr& e) { return e.is(Op::Var) && e->name.find('#') != std::string::npos; }

Expr conjuncts_where(const Expr& condition, bool exact) {
  Exprs parts = conjuncts(condition);
  std::erase_if(parts, [&](const Expr& part) { return is_exact(part) != exact; });
  return all_of(parts);
}

class PlacedRewriter {
 public:
  explicit PlacedRewriter(const PlacedRule& rule) : rule_(rule) {}

  Expr whole(const Expr& e, const Surroundings& around, ExprMap<Expr>& done) const {
    if (e->args.empty()) return e;
    if (const auto found = done.find(e); found != done.end()) return found->second;
    Expr result = rule_(e, around);
    if (!result) result = operands(e, around, done);
    return done[e] = result;
  }

  Expr operands(const Expr& e, const Surroundings& around, ExprMap<Expr>& done) const {
    if (e.is(Op::Reduce)) {
      Reduction reduction(e);
      reduction.start = whole(reduction.start, around, done);
      Surroundings inner = around;
      inner.loops.insert(inner.loops.end(), reduction.loops.begin(), reduction.loops.end());
      ExprMap<Expr> apart;
      reduction.step = whole(reduction.step, inner, apart);
      return reduction.expr();
    }
    Exprs args = e->args;
    const bool is_lazy = e.is(Op::Select) || e.is(Op::And) || e.is(Op::Or);
    for (size_t i = 0; i < args.size(); ++i) {
      if (!is_lazy || i == 0 || done.contains(e[i])) {
        args[i] = whole(e[i], around, done);
        continue;
      }
      const Expr test = i == 2 || e.is(Op::Or) ? negate(e[0]) : e[0];
      const Expr known = known_part(test);
      ExprMap<Expr> apart;
      args[i] = whole(e[i], {around.loops, both(around.condition, known), around.is_under_data || !is_exact(test)},
                      is_true(known) && around.is_under_data ? done : apart);
    }
    return rebuild(e, std::move(args));
  }

 private:
  const PlacedRule& rule_;
};

}  // namespace

Reduction::Reduction(const Expr& fold) : total(fold[3]), start(fold[4]), is_relaxed(!fold->numbers.empty()) {
  for (Expr level = fold;; level = step) {
    loops.push_back({level[0], level[1], level[2], level->value != 0});
    total = level[3];
    step = level[5];
    if (!step.is(Op::Reduce) || step[4] != total || step->numbers != fold->numbers) return;
    if (mentions(step[1], total) || mentions(step[2], total) || (step[3] != total && mentions(step[5], total))) return;
  }
}

Reduction::Reduction(std::vector<Range> loops, Expr total, Expr start, Expr step, bool is_relaxed)
    : loops(std::move(loops)),
      total(std::move(total)),
      start(std::move(start)),
      step(std::move(step)),
      is_relaxed(is_relaxed) {}

Expr Reduction::expr() const {
  if (loops.empty()) return substitute(step, total, start);
  // Its bound may read its state.
  if (total.scalar() == Scalar::Tuple) return fold(loops[0], total, start, step);
  Statement update{.loops = loops, .buffer = "#total", .value = step};
  update.value = substitute(step, total, update.target());
  const Statement first{.value = start};
  return as_expression(&first, update, is_relaxed);
}

bool Reduction::is_reorderable() const {
  const auto op = combine();
  return op && may_reorder(*op, total.scalar(), is_relaxed);
}

std::string Form::unique(const std::string& base) { return plain_name(base) + "#n" + std::to_string(++names_made_); }

Statement Form::new_let(const std::string& stage, const Statement& beside, size_t outer, const Exprs& dimensions,
                        const Expr& value, const Expr& defined_where) {
  Statement let{.stage = stage, .where = beside.where, .order = beside.order, .outer = outer, .buffer = unique(stage)};
  let.loops.assign(beside.loops.begin(), beside.loops.begin() + static_cast<ptrdiff_t>(outer));
  Buffer made{.name = let.buffer,
              .scalar = value.scalar(),
              .kind = BufferKind::Let,
              .leading = variables_of(let.loops),
              .where = beside.where};
  ExprMap<Expr> own;
  for (const Expr& dimension : dimensions) {
    let.loops.push_back({own[dimension] = new_loop(dimension)});
    made.dimensions.push_back(plain_name(dimension->name));
  }
  let.pure = let.loops.size();
  let.is_relaxed = beside.is_relaxed;
  let.indices = variables_of(let.loops);
  let.value = plait::substitute(value, own);
  // A test that no dimension changes says whether the let runs at all.
  const Expr around = inside(std::span(let.loops).first(outer));
  Exprs tests;
  for (const Expr& clause : conjuncts(unless_implied(exact_part(around), defined_where)))
    (mentions_any(clause, dimensions) ? made.defined_where : tests).push_back(plait::substitute(clause, own));
  let.condition = all_of(tests);
  algorithm.buffers[let.buffer] = std::move(made);
  return let;
}

void Form::substitute(Statement& statement, const ExprMap<Expr>& replacements) {
  const auto change = [&](const Expr& e) { return plait::substitute(e, replacements); };
  statement.transform(change);
  statement.used_where = change(statement.used_where);
  for (Range& loop : statement.loops) loop.var = change(loop.var);
  if (!is_let(statement)) return;
  Buffer& let = buffer(statement.buffer);
  let.leading = plait::substitute(let.leading, replacements);
  let.defined_where = plait::substitute(let.defined_where, replacements);
}

void Form::recount(const ExprMap<Expr>& values) {
  ExprMap<Expr> back;
  for (const auto& [var, value] : values) back[value] = var;
  const auto change = [&](const Expr& whole) {
    return plait::rewrite(plait::substitute(whole, values), [&](const Expr& e) {
      if (!e.is(Op::Load)) return e;
      Exprs cell = indices_of(e);
      for (Expr& index : std::span(cell).first(buffer(e->name).leading.size())) index = plait::substitute(index, back);
      return load(e->name, e.scalar(), cell);
    });
  };
  for (Statement& statement : statements()) {
    const Exprs own = statement.indices;
    statement.transform(change);
    statement.used_where = change(statement.used_where);
    std::copy_n(own.begin(), buffer(statement.buffer).leading.size(), statement.indices.begin());
  }
  for (auto& [name, array] : algorithm.buffers) {
    for (Expr& e : array.extents) e = change(e);
    for (Expr& e : array.defined_where) e = change(e);
  }
}

void Form::tidy() {
  std::set<std::string> needed;
  Statements kept;
  risky.clear();
  for (const Statement& statement : statements()) {
    if (is_let(statement) && is_risky(statement)) risky.insert(statement.buffer);
    for (const Read& read : reads_in(statement)) {
      if (buffer(read.load->name).kind == BufferKind::Var) needed.insert(read.load->name);
    }
  }
  for (Statement& statement : std::views::reverse(statements())) {
    if (buffer(statement.buffer).is_internal() && !needed.contains(statement.buffer) &&
        (is_let(statement) || !is_risky(statement)))
      continue;
    needed.insert(statement.buffer);
    for (const Read& read : reads_in(statement)) needed.insert(read.load->name);
    kept.push_back(std::move(statement));
  }
  std::ranges::reverse(kept);
  statements() = std::move(kept);
  for (size_t i = 0; i < statements().size(); ++i) statements()[i].order = static_cast<double>(i);
  std::erase_if(algorithm.buffers,
                [&](const auto& entry) { return entry.second.is_internal() && !needed.contains(entry.first); });
}

std::vector<size_t> Form::users(const std::string& name) const {
  std::vector<size_t> positions;
  for (size_t i = 0; i < statements().size(); ++i) {
    if (statements()[i].buffer == name || reads(statements()[i], name)) positions.push_back(i);
  }
  return positions;
}

size_t Form::shared_depth(size_t position) const {
  const Statements& all = statements();
  return std::max(position > 0 ? loops_in_common(all[position - 1], all[position]) : 0,
                  position + 1 < all.size() ? loops_in_common(all[position], all[position + 1]) : 0);
}

std::span<Statement> Form::body_of_loop(size_t position, size_t depth) {
  Statements& all = statements();
  size_t end = position + 1;
  while (position > 0 && loops_in_common(all[position - 1], all[position]) > depth) --position;
  while (end < all.size() && loops_in_common(all[position], all[end]) > depth) ++end;
  return std::span(all).first(end).subspan(position);
}

Expr Form::domain(const Statement& statement) const {
  return all_of({inside(statement.loops), statement.condition, all_of(buffer(statement.buffer).defined_where)});
}

Expr Form::domain(const Statement& statement, const StatementRead& read) const {
  const bool is_in_bounds = read.loops < statement.loops.size();
  return all_of({inside(std::span(statement.loops).first(read.loops)),
                 read.is_in_body ? statement.condition : boolean(true),
                 is_in_bounds ? boolean(true) : all_of(buffer(statement.buffer).defined_where), inside(read.folds),
                 read.condition});
}

bool Form::reads_inside(const Expr& e, const Expr& given) const {
  return std::ranges::all_of(reads_in(e), [&](const Read& read) {
    const Buffer& array = buffer(read.load->name);
    const Exprs cell = indices_of(read.load);
    const Exprs extents = extents_at(array, cell);
    Exprs tests;
    for (size_t d = 0; d < extents.size(); ++d) tests.push_back(within(cell[array.leading.size() + d], 0, extents[d]));
    return is_true(unless_implied(all_of({given, inside(read.folds), read.condition}), exact_part(all_of(tests))));
  });
}

bool Form::is_risky(const Expr& e) const {
  bool found = contains(e, Op::Checked);
  visit(e, [&](const Expr& node) {
    found = found || (node.is(Op::Load) && risky.contains(node->name));
    return !found && contains(node, Op::Load);
  });
  return found;
}

bool Form::is_risky(const Statement& statement) const {
  return is_risky(statement.value) || is_risky(inside(statement.loops)) || is_risky(statement.condition) ||
         std::ranges::any_of(statement.indices, [this](const Expr& index) { return is_risky(index); });
}

bool Form::is_filled_before(const Statement& writer) const {
  const Buffer& array = buffer(writer.buffer);
  const Statement& first = statements()[users(array.name)[0]];
  const auto is_whole = [&](const Expr& index, const Expr& extent) {
    const auto loop = std::ranges::find(first.loops, index, &Range::var);
    return loop != first.loops.end() && loop->lo == 0 && loop->hi == extent &&
           std::ranges::count(first.indices, index) == 1;
  };
  return array.kind == BufferKind::InOut ||
         (first.buffer == array.name && &first != &writer && is_true(first.condition) &&
          first.loops.size() == array.rank() && loops_in_common(first, writer) <= array.leading.size() &&
          std::ranges::equal(std::span(first.indices).subspan(array.leading.size()), array.extents, is_whole));
}

bool Form::reads_mutable(const Expr& e) const {
  bool found = false;
  visit(e, [&](const Expr& node) {
    found = found || (node.is(Op::Load) && buffer(node->name).is_mutable());
    return !found && contains(node, Op::Load);
  });
  return found;
}

bool Form::is_impossible(const Question& question) const {
  return is_false(question.condition) || !solver->possible(question);
}

bool Form::implies(const Expr& given, const Expr& claim) const { return is_true(unless_implied(given, claim)); }

Expr Form::unless_implied(const Expr& given, const Expr& claim) const {
  const Exprs known = conjuncts(given);
  Exprs open = conjuncts(claim);
  std::erase_if(open, [&](const Expr& part) {
    const auto says_as_much = [&](const Expr& fact) {
      return fact == part ||
             (fact.is(Op::NonNeg) && part.is(Op::NonNeg) && constant_difference(part[0], fact[0]).value_or(-1) >= 0);
    };
    return std::ranges::any_of(known, says_as_much) || is_impossible({both(given, negate(part))});
  });
  return all_of(open);
}

Expr Form::projected(const Expr& condition, const Exprs& vars) const {
  Exprs kept;
  Exprs bound;
  for (const Expr& part : conjuncts(condition)) (mentions_any(part, vars) ? bound : kept).push_back(part);
  if (!is_exact(all_of(bound))) return {};
  if (!bound.empty()) kept.push_back(solver->eliminate({vars, all_of(bound)}));
  return all_of(kept);
}

bool is_steady(const Expr& e) {
  bool steady = !contains(e, Op::Load) && !contains(e, Op::Checked);
  visit(e, [&](const Expr& node) { return (steady = steady && !is_counter(node)) && contains(node, Op::Var); });
  return steady;
}

bool is_exact(const Expr& e) {
  if (is_affine(e)) return true;
  ExprMap<Expr> unknowns;
  visit(e, [&](const Expr& node) {
    const bool is_unknown = node.scalar() == Scalar::Index && !node.is(Op::Sum) && is_steady(node);
    if (is_unknown && !node.is(Op::Const)) unknowns[node] = variable(std::to_string(unknowns.size()));
    return !is_unknown;
  });
  return is_affine(substitute(e, unknowns));
}

Expr exact_part(const Expr& condition) { return conjuncts_where(condition, true); }
Expr data_part(const Expr& condition) { return conjuncts_where(condition, false); }
Expr known_part(const Expr& condition) { return both(exact_part(condition), affine_part(data_part(condition))); }

std::optional<Box> box_of(const Expr& condition, const Exprs& vars) {
  Exprs tests = conjuncts(condition);
  std::vector<Range> loops(vars.size());
  for (size_t d = vars.size(); d-- > 0;) {
    Range& loop = loops[d] = {vars[d]};
    std::erase_if(tests, [&](const Expr& test) {
      const bool compares = test.is(Op::NonNeg) || test.is(Op::IsZero);
      const int64_t factor = compares && is_exact(test) ? factor_of(test[0], loop.var).value_or(0) : 0;
      if (std::abs(factor) != 1) return false;
      const Expr limit = (loop.var * factor - test[0]) * factor;
      if (mentions_any(limit, {vars.begin() + static_cast<ptrdiff_t>(d), vars.end()})) return false;
      if (factor > 0 || test.is(Op::IsZero)) loop.lo = loop.lo ? max(loop.lo, limit) : limit;
      if (factor < 0 || test.is(Op::IsZero)) loop.hi = loop.hi ? min(loop.hi, limit + 1) : limit + 1;
      return true;
    });
    if (!loop.lo || !loop.hi) return std::nullopt;
  }
  return Box{loops, all_of(tests)};
}

Exprs extents_at(const Buffer& array, const Exprs& cell) {
  ExprMap<Expr> iteration;
  for (size_t d = 0; d < array.leading.size(); ++d) iteration[array.leading[d]] = cell[d];
  return substitute(array.extents, iteration);
}

std::optional<Op> free_update(const Statement& statement) {
  const Expr total = variable("#total", statement.value.scalar());
  Statement rest = statement;
  rest.value = substitute(statement.value, statement.target(), total);
  if (reads(rest, statement.buffer)) return std::nullopt;
  if (rest.value.is(Op::Reduce)) {
    const Reduction steps(rest.value);
    const bool goes_on = steps.start == total && !mentions(steps.step, total) && !mentions(inside(steps.loops), total);
    return goes_on && steps.is_reorderable() ? steps.combine() : std::nullopt;
  }
  const auto combine = combine_of(rest.value, total);
  return combine && may_reorder(*combine, total.scalar(), statement.is_relaxed) ? combine : std::nullopt;
}

std::vector<StatementRead> accesses_in(const Statement& statement) {
  std::vector<StatementRead> all = reads_in(statement);
  all.push_back({{statement.target(), boolean(true)}, statement.loops.size(), true});
  return all;
}

bool reads(const Statement& statement, const std::string& buffer) {
  const auto has = [&](const Expr& e) { return e && reads(e, buffer); };
  return has(statement.value) || has(statement.condition) || std::ranges::any_of(statement.indices, has) ||
         std::ranges::any_of(statement.loops, [&](const Range& loop) { return has(loop.lo) || has(loop.hi); });
}

void rewrite(Statement& statement, const std::function<Expr(const Expr&)>& rule) {
  statement.transform([&](const Expr& e) { return rewrite(e, rule); });
}

Expr rewrite_in_place(const Expr& e, const Surroundings& around, const PlacedRule& rule) {
  ExprMap<Expr> done;
  return PlacedRewriter(rule).whole(e, around, done);
}

Expr rewrite_operands(const Expr& e, const Surroundings& around, const PlacedRule& rule) {
  ExprMap<Expr> done;
  return PlacedRewriter(rule).operands(e, around, done);
}

Expr element_of(const Statement& let, const Exprs& dimensions) {
  Exprs cell = variables_of(std::span(let.loops).first(let.outer));
  cell.insert(cell.end(), dimensions.begin(), dimensions.end());
  return load(let.buffer, let.value.scalar(), cell);
}

Expr anonymous(const Expr& whole, const Exprs& dimensions) {
  ExprMap<Expr> names;
  for (const Expr& var : dimensions) names.try_emplace(var, variable("#" + std::to_string(names.size())));
  return rewrite(substitute(whole, names), [](const Expr& e) {
    if (!e.is(Op::Reduce)) return e;
    const std::string height = std::to_string(e[5]->height);
    return substitute(e, {{e[0], variable("#counter" + height)}, {e[3], variable("#total" + height, e.scalar())}});
  });
}

}  // namespace plait::normal
