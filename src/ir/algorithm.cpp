#include "ir/algorithm.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "support/budget.h"

namespace plait {
namespace {

class ReadFinder {
 public:
  std::vector<Read> find(const Expr& e) {
    ExprSet seen;
    walk(e, {.condition = boolean(true)}, seen);
    return std::move(found_);
  }

 private:
  void walk(const Expr& e, const Read& context, ExprSet& seen) {
    if (!contains(e, Op::Load) || !seen.insert(e).second) return;
    WorkBudget::spend();
    if (e.is(Op::Select) || e.is(Op::And) || e.is(Op::Or)) {
      walk(e[0], context, seen);
      const Expr kept = e.is(Op::Select) && is_step_from(e[1], e[2]) ? e[2] : Expr();
      if (kept) walk(kept, context, seen);
      walk_if(e.is(Op::Or) ? negate(e[0]) : e[0], e[1], context, seen, kept);
      if (e.is(Op::Select)) walk_if(negate(e[0]), e[2], context, seen);
    } else if (e.is(Op::Reduce)) {
      for (const size_t operand : {1, 2, 4}) walk(e[operand], context, seen);
      Read inner = context;
      inner.folds.push_back({e[0], e[1], e[2]});
      walk_apart(e[5], inner);
    } else if (e.is(Op::Inlined)) {
      for (size_t operand = 1; operand < e->args.size(); ++operand) walk(e[operand], context, seen);
      Read inner = context;
      inner.inlined = e;
      walk_apart(e[0], inner);
    } else {
      for (const Expr& arg : e->args) walk(arg, context, seen);
      if (e.is(Op::Load)) found_.emplace_back(context).load = e;
    }
  }

  // In select(test, total + term, total) the total is read either way. Walking it for each would double at every step.
  static bool is_step_from(const Expr& step, const Expr& total) {
    return step->op >= Op::Add && step->op <= Op::Pow && !total.is(Op::Load) &&
           std::ranges::count(step->args, total) > 0;
  }

  void walk_if(const Expr& condition, const Expr& e, const Read& context, ExprSet& seen, const Expr& walked = {}) {
    const Expr known = affine_part(condition);
    if (seen.contains(e) || !contains(e, Op::Load)) return;
    Read inner = context;
    inner.is_under_data = context.is_under_data || known != condition;
    if (is_true(known)) return walk(e, inner, seen);
    inner.condition = both(context.condition, known);
    walk_apart(e, inner, walked ? ExprSet{walked} : ExprSet());
  }

  void walk_apart(const Expr& e, const Read& context, ExprSet seen = {}) { walk(e, context, seen); }

  std::vector<Read> found_;
};

}  // namespace

void Buffer::restore_declared_shape() {
  if (declared.empty()) return;
  extents.clear();
  for (const Declared& dimension : declared) extents.push_back(dimension.extent);
  dimensions.resize(extents.size());
  declared.clear();
}

Buffer Buffer::as_passed() const {
  Buffer passed = *this;
  if (!is_complex) return passed;
  passed.scalar = complex_type(scalar);
  passed.extents.pop_back();
  passed.dimensions.pop_back();
  return passed;
}

Expr behind_view(const Expr& read, const Buffer& view) {
  ExprMap<Expr> point;
  for (size_t d = 0; d < view.window->point.size(); ++d) point[view.window->point[d]] = read[d];
  return substitute(view.window->element, point);
}

bool Statement::covers(const Buffer& array) const {
  const auto spans = [](const Range& loop, const Expr& extent) { return loop.lo == 0 && loop.hi == extent; };
  return is_true(condition) && indices == variables_of(loops) &&
         std::ranges::equal(std::span(loops).subspan(array.leading.size()), array.extents, spans);
}

Expr through_views(const Expr& e, const Buffers& buffers) {
  return rewrite(e, [&](const Expr& read) {
    const auto view = read.is(Op::Load) ? buffers.find(read->name) : buffers.end();
    return view != buffers.end() && view->second.window ? through_views(behind_view(read, view->second), buffers)
                                                        : read;
  });
}

Exprs Buffer::declared_cell(const Exprs& cell) const {
  if (declared.empty()) return cell;
  Exprs indices;
  for (size_t d = 0; const Declared& dimension : declared) {
    Expr& index = indices.emplace_back(0);
    for (const size_t end = d + dimension.parts; d < end; ++d) index = index * extents[d] + cell[d];
  }
  return indices;
}

ExprMap<Expr> Statement::bindings(const Exprs& values) const {
  ExprMap<Expr> map;
  for (size_t i = 0; i < values.size(); ++i)
    map[i < loops.size() ? loops[i].var : derived[i - loops.size()]] = values[i];
  return map;
}

void Statement::transform(const std::function<Expr(const Expr&)>& change) {
  for (Range& loop : loops) {
    if (loop.lo) loop.lo = change(loop.lo);
    if (loop.hi) loop.hi = change(loop.hi);
  }
  condition = change(condition);
  for (Expr& index : indices) index = change(index);
  value = change(value);
}

std::vector<Read> reads_in(const Expr& e) { return ReadFinder().find(e); }

std::vector<StatementRead> reads_in(const Statement& statement) {
  std::vector<StatementRead> found;
  const auto add = [&](const Expr& e, const Expr& guard, size_t loops, bool is_in_body = false) {
    if (!e) return;
    for (Read& read : reads_in(e)) {
      read.condition = both(guard, read.condition);
      found.push_back({std::move(read), loops, is_in_body});
    }
  };
  const size_t all = statement.loops.size();
  for (size_t depth = 0; depth < all; ++depth) {
    add(statement.loops[depth].lo, boolean(true), depth);
    add(statement.loops[depth].hi, boolean(true), depth);
  }
  add(statement.condition, boolean(true), all);
  const Expr guard = affine_part(statement.condition);
  for (const Expr& index : statement.indices) add(index, guard, all, true);
  add(statement.value, guard, all, true);
  return found;
}

Expr Signature::preconditions() const {
  Exprs conditions;
  for (const Size& size : sizes) conditions.push_back(non_negative(size.value));
  for (const Requirement& requirement : requirements) {
    if (requirement.loops.empty()) conditions.push_back(requirement.condition);
  }
  return all_of(conditions);
}

bool Signature::has_name(const std::string& wanted) const {
  return std::ranges::count(parameters, wanted, &Parameter::name) + std::ranges::count(sizes, wanted, &Size::name) > 0;
}

Scalar Signature::type_of(const Parameter& parameter) const {
  return &parameter != &parameters.back() && (&parameter)[1].is_imaginary ? complex_type(parameter.scalar)
                                                                          : parameter.scalar;
}

void Signature::require_size(const std::string& size) const {
  std::vector<std::string> names;
  for (const Size& each : sizes) names.push_back(each.name);
  if (std::ranges::count(names, size) == 0)
    throw Error(ErrorKind::Input, name + " has no size called " + size, {}, suggest(size, names, "its sizes are"));
}

Facts Signature::facts() const {
  Facts known;
  for (const Size& size : sizes) {
    if (size.value.is(Op::Var)) known.bind(size.value, {}, {});
  }
  known.assume(preconditions());
  return known;
}

Expr identity_of(Op combine, Scalar scalar) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (combine == Op::Add || combine == Op::Mul) return cast(scalar, combine == Op::Add ? 0 : 1);
  if (is_float(scalar)) return float_constant(scalar, combine == Op::Min ? kInfinity : -kInfinity);
  return constant(scalar, static_cast<int64_t>(combine == Op::Min ? highest_of(scalar) : lowest_of(scalar)));
}

Expr neutral_of(Op combine, Scalar scalar) {
  return combine == Op::Add && is_float(scalar) ? float_constant(scalar, -0.0) : identity_of(combine, scalar);
}

Expr fold(const Range& range, const Expr& accumulator, const Expr& start, const Expr& step, bool is_relaxed) {
  return seal({.op = Op::Reduce,
               .scalar = start.scalar(),
               .value = range.reversed ? 1 : 0,
               .args = {range.var, range.lo, range.hi, accumulator, start, step},
               .numbers = std::vector<int64_t>(is_relaxed ? 1 : 0)});
}

std::optional<Op> combine_of(const Expr& step, const Expr& total) {
  if (step.is(Op::Select) && !mentions(step[0], total) && (step[1] == total) != (step[2] == total))
    return combine_of(step[step[1] == total ? 2 : 1], total);
  const Op combine = step.is(Op::Sub) || step.is(Op::Fma) ? Op::Add : step->op;
  if (combine != Op::Add && combine != Op::Mul && combine != Op::Min && combine != Op::Max) return std::nullopt;
  for (Expr part = step; part != total;) {
    const auto has_total = [&](const Expr& operand) { return mentions(operand, total); };
    const auto next = std::ranges::find_if(part->args, has_total);
    const auto position = next - part->args.begin();
    const bool adds =
        combine == Op::Add && ((part.is(Op::Sub) && position == 0) || (part.is(Op::Fma) && position == 2));
    if (std::ranges::count_if(part->args, has_total) != 1 || (!part.is(combine) && !adds)) return std::nullopt;
    part = Expr(*next);
  }
  return combine;
}

Expr as_expression(const Statement* start, const Statement& update, bool is_relaxed) {
  if (start == nullptr) return update.value;
  const auto total_at = [&](size_t depth) {
    return variable("total#" + update.loops[depth].var->name, update.value.scalar());
  };
  Expr result = substitute(update.value, update.target(), total_at(update.loops.size() - 1));
  for (size_t depth = update.loops.size(); depth-- > update.pure;) {
    result = fold(update.loops[depth], total_at(depth), depth == update.pure ? start->value : total_at(depth - 1),
                  result, is_relaxed);
  }
  return result;
}

Expr inline_read(const Expr& read, const Statement* start, const Statement& update, const Buffers& buffers,
                 const std::string& suffix) {
  const Expr definition = as_expression(start, update);
  ExprMap<Expr> bindings;
  bool is_timeless = true;
  visit(definition, [&](const Expr& node) {
    if (node.is(Op::Reduce)) {
      for (const Expr& var : {node[0], node[3]}) bindings[var] = variable(var->name + suffix, var.scalar());
    }
    if (node.is(Op::Load) && buffers.at(node->name).is_mutable()) is_timeless = false;
    return true;
  });
  Exprs args = indices_of(read);
  for (size_t d = 0; d < args.size(); ++d) bindings[update.loops[d].var] = args[d];
  Expr value = substitute(definition, bindings);
  if (is_timeless) return value;
  args.insert(args.begin(), value);
  return seal({.op = Op::Inlined, .scalar = value.scalar(), .name = read->name, .args = std::move(args)});
}

}  // namespace plait
