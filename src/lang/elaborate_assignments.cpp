// The part of the Elaborator that writes to arrays.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/facts.h"
#include "ir/index.h"
#include "lang/elaborator.h"

namespace plait {
namespace {

using syntax::Term;

// Whether one iteration of the implicit loops may read what another writes. Different slices never overlap.
bool may_cross_iterations(const Exprs& read, const Exprs& written, const Exprs& counters, size_t sliced) {
  bool crosses = false;
  for (size_t d = 0; d < written.size(); ++d) {
    const bool loops = mentions_any(written[d], counters);
    if (!loops && (d < sliced ? read[d] != written[d] : constant_difference(read[d], written[d]).value_or(0) != 0))
      return false;
    crosses = crosses || (loops && read[d] != written[d]);
  }
  return crosses;
}

// Whether the ranges keep a read away from all that the implicit loops write, as a sum over the earlier rows is.
bool is_elsewhere(const Expr& read, std::vector<Range> around, const Expr& target, const std::vector<Range>& own,
                  Facts facts) {
  ExprMap<Expr> others;
  for (const Range& loop : own) around.push_back({others[loop.var] = variable(loop.var->name + "'"), loop.lo, loop.hi});
  for (const Range& range : around) {
    const bool is_known = range.lo && is_affine(range.lo) && is_affine(range.hi);
    facts.bind(range.var, is_known ? range.lo : Expr(), is_known ? range.hi : Expr());
  }
  for (size_t d = 0; const Expr& written : substitute(indices_of(target), others)) {
    const Expr& index = read[d++];
    if (!is_affine(written) || !is_affine(index)) continue;
    const Linear gap(written - index);
    int64_t period = 0;
    for (const Linear::Term& term : gap.terms) period = std::gcd(period, term.factor);
    if ((period > 1 && gap.offset % period != 0) || facts.proves(lt(index, written)) ||
        facts.proves(lt(written, index)))
      return true;
  }
  return false;
}

}  // namespace

View Elaborator::writable(const Term& place, const Scope& scope) const {
  const std::string hint = "a new stage starts with let, and scratch storage is declared with var";
  if (place.kind != Term::Kind::Name)
    type_error("this cannot be written", place.where, "name it with view, and index that");
  const auto* view = std::get_if<View>(&resolve(place, scope, hint));
  if (view == nullptr || !view->writable)
    type_error(place.text + " cannot be written", place.where, "only outputs, vars and arguments marked inout can");
  return *view;
}

std::string Elaborator::stage_name(const std::string& label, const std::string& array, const Span& where) {
  if (label.empty()) {
    const int number = ++frame_.assignments[array];
    return frame_.prefix + (number == 1 ? array : fmt::format("{}__{}", array, number));
  }
  if (!frame_.labels.insert(label).second) type_error("two statements have the label " + label, where);
  return frame_.prefix + label;
}

// The loops that new names among the indices of `place` stand for.
std::vector<Range> Elaborator::implicit_loops(const Term& place, const Exprs& extents, const Scope& outer,
                                              Scope& inner) {
  std::vector<Range> loops;
  for (size_t d = 0; d < std::min(place.operands.size(), extents.size()); ++d) {
    const Term& name = place.operands[d];
    if (!name.is_bare_name() || find(name.text, outer) != nullptr) continue;
    if (inner.names.contains(name.text))
      type_error(name.text + " cannot loop over two dimensions", name.where, "write the loop with for");
    loops.push_back({fresh_variable(name.text), 0, extents[d]});
    inner.names[name.text] = Value{.expr = loops.back().var};
  }
  return loops;
}

View Elaborator::var(const syntax::Statement& s, const Scope& scope) {
  syntax::Declaration declared = s.declared;
  if (!s.has_value) return declare_array(declared, BufferKind::Var, frame_.prefix + declared.name, scope);
  const Value first = value(s.value, scope);
  declared.scalar = declared.scalar.value_or(first.settled_type());
  const View view = declare_array(declared, BufferKind::Var, frame_.prefix + declared.name, scope);
  std::vector<Range> own;
  for (const Expr& extent : extents_of(view))
    own.push_back({fresh_variable(fmt::format("d{}", own.size())), 0, extent});
  const std::string stage = stage_name("", declared.name, s.where);
  const Exprs targets = element(view, variables_of(own));
  std::vector<Write> writes;
  for (const Expr& part : first.parts(*declared.scalar)) {
    const bool is_costly = !own.empty() && contains(part, Op::Reduce);
    writes.push_back({stage + (writes.empty() ? "" : ".imag"), targets[writes.size()],
                      is_costly ? emit_hidden_let(fresh_name("first"), s.where, part) : plain(part)});
  }
  write_together(own, std::move(writes), s.where);
  return view;
}

void Elaborator::assignment(const syntax::Statement& s, const Scope& scope) {
  if (s.targets.size() > 1 && s.text != "=")
    type_error(s.text + " takes one place", s.where, "write a statement for each");
  std::vector<View> views;
  for (const Term& place : s.targets) views.push_back(writable(place, scope));
  Scope inner = scope.child();
  const std::vector<Range> own = implicit_loops(s.targets[0], extents_of(views[0]), scope, inner);
  open_dimensions_ = variables_of(own);
  const size_t first = algorithm_.statements.size();
  std::vector<Exprs> targets;
  for (const Term& place : s.targets) {
    const auto is_new = [&](const Term& index) { return index.is_bare_name() && find(index.text, inner) == nullptr; };
    const auto is_used = [&](const Expr& counter) { return mentions(targets.back()[0], counter); };
    const bool has_other_loops = std::ranges::any_of(place.operands, is_new) && !targets.empty();
    if (!has_other_loops) targets.push_back(element(views[targets.size()], place, inner));
    if (has_other_loops || !std::ranges::all_of(open_dimensions_, is_used))
      type_error("the places of one assignment have the same implicit loops", place.where, "write the loops with for");
  }
  if (targets.size() + targets[0].size() == 2) {
    assign_one(statement_here(stage_name(s.label, s.targets[0].text, s.where), s.where, own), targets[0][0], s, inner);
  } else {
    assign_several(own, views, targets, s, inner);
  }
  for (size_t i = 0; i < targets.size() && !own.empty(); ++i) {
    for (const Expr& target : targets[i]) forbid_other_cells(first, own, views[i], target, s.targets[i].text);
  }
  open_dimensions_.clear();
}

bool Elaborator::reads_array_of(const Expr& e, const Expr& target) const {
  return reads(through_views(e, algorithm_.buffers), array_behind(target->name));
}

void Elaborator::assign_one(Statement statement, const Expr& target, const syntax::Statement& s, const Scope& scope) {
  statement.buffer = target->name;
  statement.indices = indices_of(target);
  if (s.text == "=" && s.value.kind == Term::Kind::Reduction)
    return assign_reduction(std::move(statement), target, reduction(s.value, scope));
  if (s.text == "=") {
    statement.value = plain(values(s.value, scope, 1)[0].as(target.scalar()));
    note_reduction(statement);
    return emit(std::move(statement));
  }
  const std::string op = s.text.substr(0, 1);
  const Addend term = addend(op, s.value, scope);
  const auto step = [&](const Expr& total) {
    return accumulated(op, {.where = s.value.where, .expr = total}, term, s.value.where).expr;
  };
  statement.value = step(target);
  const bool reads_itself =
      reads_array_of(tuple({step(variable("#total", target.scalar())), tuple(statement.indices)}), target);
  if (op != "/" && !reads_itself) statement.combine = op == "*" ? Op::Mul : Op::Add;
  emit(std::move(statement));
}

// p = max(p, e), p = e + p and their like are reductions, as p += e is.
void Elaborator::note_reduction(Statement& statement) const {
  const Expr target = statement.target();
  Expr& value = statement.value;
  const Expr total = variable("#total", target.scalar());
  const Expr step = substitute(value, target, total);
  if (value.is(Op::Select) || reads_array_of(tuple({step, tuple(statement.indices)}), target)) return;
  statement.combine = combine_of(step, total);
  if (value->op == statement.combine && value[1] == target) value = apply(value->op, {target, value[0]});
}

void Elaborator::assign_reduction(Statement statement, const Expr& target, const Reduced& reduced) {
  Value total = reduced.value;
  if (reduced.parts.size() == 1) {
    const Reduction& whole = reduced.parts[0];
    const Expr step = whole.step(variable("#total", whole.start.scalar()));
    if (whole.start.scalar() == target.scalar() && !reads_array_of(tuple({step, tuple(statement.indices)}), target))
      return emit_reduction(std::move(statement), whole);
    // The target cannot serve as the accumulator.
    total.expr = emit_hidden_let(statement.stage, statement.where, whole);
    statement.stage = fresh_name(statement.stage);
  }
  statement.value = total.as(target.scalar());
  emit(std::move(statement));
}

void Elaborator::assign_several(const std::vector<Range>& own, const std::vector<View>& views,
                                const std::vector<Exprs>& targets, const syntax::Statement& s, const Scope& scope) {
  Reduced reduced;
  std::vector<Value> results;
  if (s.text != "=") {
    const std::string op = s.text.substr(0, 1);
    results = {
        accumulated(op, value_of_parts(targets[0], s.targets[0].where), addend(op, s.value, scope), s.value.where)};
  } else if (s.value.kind == Term::Kind::Reduction && targets.size() == 1) {
    reduced = reduction(s.value, scope);
    results = {reduced.value};
  } else {
    results = values(s.value, scope, targets.size());
  }
  std::vector<Write> writes;
  for (size_t i = 0; i < targets.size(); ++i) {
    const std::string stage = stage_name(i == 0 ? s.label : "", s.targets[i].text, s.where);
    for (size_t part = 0; const Expr& value : results[i].parts(type_of(views[i])))
      writes.push_back({stage + (part == 0 ? "" : ".imag"), targets[i][part++], plain(value)});
  }
  const auto is_in_the_way = [&](const Write& write) {
    return contains(write.value, Op::Tree) ||
           reads_array_of(tuple({write.value, tuple(indices_of(write.target))}), write.target);
  };
  if (reduced.parts.size() != 2 || std::ranges::any_of(writes, is_in_the_way))
    return write_together(own, std::move(writes), s.where);
  // The two parts of a sum take each step together, so that a schedule moves them as one.
  ExprMap<Expr> renamed;
  std::vector<Range> loops = own;
  for (Range& loop : loops) loop.var = renamed[loop.var] = fresh_variable(loop.var->name);
  std::vector<Write> starts;
  for (Write& write : writes) {
    const Reduction& part = reduced.parts[starts.size()];
    starts.push_back({fresh_name(write.stage), substitute(write.target, renamed), part.start});
    write.value = part.step(write.target);
  }
  write_together(loops, std::move(starts), s.where);
  loops = own;
  loops.insert(loops.end(), reduced.parts[0].loops.begin(), reduced.parts[0].loops.end());
  write_together(loops, std::move(writes), s.where);
}

// In each iteration of `loops`, all is read before anything is written.
void Elaborator::write_together(const std::vector<Range>& loops, std::vector<Write> writes, const Span& where) {
  const size_t outside = loops_.size();
  if (writes.size() > 1) loops_.insert(loops_.end(), loops.begin(), loops.end());
  const Exprs dimensions = std::exchange(open_dimensions_, {});
  for (size_t later = 1; later < writes.size(); ++later) {
    const auto is_overwritten = [&](const Read& read) {
      return std::ranges::any_of(std::span(writes).first(later), [&](const Write& earlier) {
        const Expr target = through_views(earlier.target, algorithm_.buffers);
        const auto may_be_equal = [](const Expr& a, const Expr& b) {
          return constant_difference(a, b).value_or(0) == 0;
        };
        return read.load->name == target->name &&
               std::ranges::equal(indices_of(read.load), indices_of(target), may_be_equal);
      });
    };
    const auto kept = [&](const Expr& e) {
      const bool changes = std::ranges::any_of(reads_in(through_views(e, algorithm_.buffers)), is_overwritten);
      return changes ? emit_hidden_let(fresh_name("next"), where, plain(e)) : e;
    };
    Write& write = writes[later];
    write.value = kept(write.value);
    Exprs cell = indices_of(write.target);
    for (Expr& index : cell) {
      if (const Expr old = kept(index); old != index) index = opaque(old, {}, {});
    }
    const Expr target = load(write.target->name, write.target.scalar(), cell);
    if (const auto place = algorithm_.places.find(write.target); place != algorithm_.places.end())
      algorithm_.places.emplace(target, Span(place->second));
    write.target = target;
  }
  for (const auto& [stage, target, value] : writes) {
    Statement statement = statement_here(stage, where, writes.size() > 1 ? std::vector<Range>() : loops);
    statement.buffer = target->name;
    statement.indices = indices_of(target);
    statement.value = value;
    note_reduction(statement);
    emit(std::move(statement));
  }
  open_dimensions_ = dimensions;
  loops_.resize(outside);
}

// The views that an instance is given are known to be apart, so it looks only through those that it has made.
Expr Elaborator::through_own_views(const Expr& e) const {
  return frame_.views.contains(e->name) ? through_own_views(behind_view(e, algorithm_.buffers.at(e->name))) : e;
}

void Elaborator::forbid_other_cells(size_t first, const std::vector<Range>& own, const View& view, const Expr& target,
                                    const std::string& name) const {
  const Expr written = through_own_views(target);
  const Exprs counters = variables_of(own);
  for (const Statement& statement : std::span(algorithm_.statements).subspan(first)) {
    // A let made for this statement has the statement's dimensions under other names.
    ExprMap<Expr> renamed;
    std::vector<Range> loops = statement.loops;
    for (size_t d = 0; d < own.size(); ++d) renamed[std::exchange(loops[loops_.size() + d], own[d]).var] = counters[d];
    for (const StatementRead& read : reads_in(statement)) {
      const Expr spelt = substitute(read.load, renamed);
      const Expr cell = through_own_views(spelt);
      const size_t sliced = cell == spelt && written == target ? view.prefix.size() : 0;
      if (cell->name != written->name || !may_cross_iterations(indices_of(cell), indices_of(written), counters, sliced))
        continue;
      std::vector<Range> around = loops;
      around.insert(around.end(), read.folds.begin(), read.folds.end());
      for (Range& loop : around)
        loop = {loop.var, loop.lo ? substitute(loop.lo, renamed) : loop.lo,
                loop.lo ? substitute(loop.hi, renamed) : loop.hi};
      if (is_elsewhere(cell, around, written, own, algorithm_.signature.facts())) continue;
      const auto place = algorithm_.places.find(spelt);
      type_error(fmt::format("a statement with implicit loops reads another cell of {} that it writes", name),
                 place != algorithm_.places.end() ? place->second : statement.where,
                 "write its loops with for, which fixes their order");
    }
  }
}

}  // namespace plait
