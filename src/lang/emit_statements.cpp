// The part of the Checker that adds loops, buffers and statements to the algorithm.
#include <fmt/format.h>

#include "ir/index.h"
#include "lang/checker.h"
#include "lang/limits.h"

namespace plait {
namespace {

constexpr int64_t kFar = kUnbounded / 4;

bool is_bounded(const Expr& bound, bool above) {
  return !bound.is(Op::Opaque) || bits_of(bound[0].scalar()) < 64 || stated_bound(bound, above);
}

Expr clamped(const Expr& bound, bool above) {
  if (is_bounded(bound, above)) return bound;
  const Expr far = constant(Scalar::I64, above ? kFar : -kFar);
  return opaque(apply(above ? Op::Min : Op::Max, {cast(Scalar::I64, bound[0]), far}), bound[1], bound[2]);
}

// Bounds that data takes far apart would make a schedule's index arithmetic wrap. Bringing them closer leaves an empty
// loop empty, and an endless one endless.
void bring_within_reach(Range& loop) {
  if (is_bounded(loop.hi, true) || is_bounded(loop.lo, true)) {
    for (const bool above : {false, true})
      loop = {loop.var, clamped(loop.lo, above), clamped(loop.hi, above), loop.reversed};
    return;
  }
  const Expr lo = cast(Scalar::I64, loop.lo[0]);
  const Expr hi = cast(Scalar::I64, loop.hi[0]);
  const Expr length = cast(Scalar::I64, min(cast(Scalar::U64, hi - lo), constant(Scalar::U64, kFar)));
  loop.hi = opaque(select(lt(lo, hi), lo + length, lo), loop.lo[1], {});
}

}  // namespace

Expr Checker::fresh_variable(const std::string& name) {
  return variable(fmt::format("{}#{}", plain_name(name), ++names_made_));
}

Buffer& Checker::add_buffer(Buffer buffer) {
  limits::kRank.check(buffer.rank(), buffer.where);
  limits::kArrays.check(algorithm_.buffers.size() + 1, buffer.where);
  if (algorithm_.buffers.contains(buffer.name) || (buffer.is_internal() && algorithm_.signature.has_name(buffer.name)))
    buffer.name += fmt::format("#{}", ++names_made_);
  for (size_t d = 0; d < buffer.dimensions.size(); ++d) {
    if (buffer.dimensions[d].empty()) buffer.dimensions[d] = fmt::format("d{}", d);
  }
  const std::string name = buffer.name;
  return algorithm_.buffers[name] = std::move(buffer);
}

Expr Checker::frozen(const Expr& e, const Span& where) {
  return reads_mutable(e) ? emit_hidden_let(fresh_variable("test")->name, where, plain(e)) : e;
}

Range Checker::open_range(const syntax::Range& range, Scope& scope) {
  const auto bound = [&](const syntax::Term& term) {
    Expr limit = value(term, scope).as_integer("a loop's bound");
    if (reads_mutable(limit))
      limit = frozen(select(where_needed(), plain(limit), plait::constant(plain(limit).scalar(), 0)), term.where);
    // A loop's bounds are worked out before the conditions of its statements, so they carry those with them.
    if (contains(limit, Op::Load)) limit = select(condition_, plain(limit), plait::constant(plain(limit).scalar(), 0));
    return indices_.index(limit);
  };
  Range loop{.lo = bound(range.lo), .hi = bound(range.hi), .reversed = range.reversed};
  bring_within_reach(loop);
  loop.var = fresh_variable(range.name);
  scope.names[range.name] = Value{.expr = loop.var};
  return loop;
}

Statement Checker::statement_here(const std::string& stage, const Span& where, const std::vector<Range>& own) const {
  Statement statement{.stage = stage, .where = where, .loops = loops_, .outer = loops_.size(), .condition = condition_};
  statement.loops.insert(statement.loops.end(), own.begin(), own.end());
  statement.pure = statement.loops.size();
  return statement;
}

void Checker::emit(Statement statement) {
  limits::kLoops.check(statement.loops.size(), statement.where);
  limits::kStatements.check(algorithm_.statements.size() + 1, statement.where);
  statement.order = static_cast<double>(algorithm_.statements.size());
  statement.is_relaxed = relaxed_;
  statement.reorderable = statement.combine && may_reorder(*statement.combine, statement.value.scalar(), relaxed_);
  algorithm_.statements.push_back(std::move(statement));
}

void Checker::emit_reduction(Statement statement, const Reduction& reduction) {
  statement.value = reduction.start;
  Statement start = statement;
  start.is_start = true;
  emit(std::move(start));
  statement.loops.insert(statement.loops.end(), reduction.loops.begin(), reduction.loops.end());
  statement.value = reduction.step(statement.target());
  statement.combine = reduction.combine;
  statement.helper = reduction.helper;
  statement.has_start = true;
  emit(std::move(statement));
}

View Checker::emit_let(const std::string& stage, const Span& where, const Exprs& dimensions,
                       const std::variant<Expr, Reduction>& value) {
  const auto* reduction = std::get_if<Reduction>(&value);
  const Scalar scalar = (reduction != nullptr ? reduction->start : std::get<Expr>(value)).scalar();
  Buffer buffer{
      .name = stage, .scalar = scalar, .kind = BufferKind::Let, .leading = variables_of(loops_), .where = where};
  std::vector<Range> own;
  for (const Expr& dimension : dimensions) {
    own.push_back({dimension});
    buffer.dimensions.push_back(plain_name(dimension->name));
  }
  Statement statement = statement_here(stage, where, own);
  statement.buffer = add_buffer(std::move(buffer)).name;
  statement.indices = variables_of(statement.loops);
  View view{statement.buffer, variables_of(loops_)};
  if (reduction != nullptr) {
    emit_reduction(std::move(statement), *reduction);
  } else {
    statement.value = std::get<Expr>(value);
    indices_.describe(statement.buffer, {statement.value});
    emit(std::move(statement));
  }
  return view;
}

Expr Checker::emit_hidden_let(const std::string& stage, const Span& where, std::variant<Expr, Reduction> value) {
  // The let must share no loop with the statement that it serves.
  ExprMap<Expr> renamed;
  Exprs dimensions;
  for (const Expr& open : open_dimensions_) dimensions.push_back(renamed[open] = fresh_variable(open->name));
  if (auto* reduction = std::get_if<Reduction>(&value)) {
    for (Range& loop : reduction->loops) {
      const Expr var = fresh_variable(loop.var->name);
      renamed[loop.var] = var;
      loop = {var, substitute(loop.lo, renamed), substitute(loop.hi, renamed), loop.reversed};
    }
    reduction->start = substitute(reduction->start, renamed);
    reduction->step = [step = reduction->step, renamed](const Expr& total) { return substitute(step(total), renamed); };
  } else {
    value = substitute(std::get<Expr>(value), renamed);
  }
  View view = emit_let(stage, where, dimensions, value);
  view.prefix.insert(view.prefix.end(), open_dimensions_.begin(), open_dimensions_.end());
  return load(view.buffer, algorithm_.buffers.at(view.buffer).scalar, view.prefix);
}

}  // namespace plait
