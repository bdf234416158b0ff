// The part of the Checker that adds loops, buffers and statements to the algorithm.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/index.h"
#include "lang/checker.h"
#include "lang/limits.h"

namespace plait {
namespace {

constexpr int64_t kFar = kUnbounded / 4;
constexpr int64_t kLongestAffineStep = 1 << 24;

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

std::string Checker::fresh_name(const std::string& name) {
  return fmt::format("{}#{}", plain_name(name), ++names_made_);
}

void Checker::require(const Expr& condition, const std::string& message, const Span& where, const std::string& hint) {
  const Expr needed = either(negate(affine_part(both(condition_, where_needed()))), condition);
  if (is_true(needed)) return;
  if (is_false(needed) && loops_.empty()) {
    std::map<std::string, int64_t> known;
    for (const Size& size : algorithm_.signature.sizes) {
      if (size.value.is(Op::Const)) known[size.name] = size.value->value;
    }
    std::vector<std::string> sizes;
    for (const auto& [name, size] : known) sizes.push_back(fmt::format("{}={}", name, size));
    throw Error(ErrorKind::Input, sizes.empty() ? message : fmt::format("{} ({})", message, fmt::join(sizes, ", ")),
                where, hint);
  }
  // A repeated one could never be the first to fail.
  if (loops_.empty() && !required_.insert(needed).second) return;
  limits::kRequirements.check(algorithm_.signature.requirements.size() + 1, where);
  algorithm_.signature.requirements.push_back({needed, message, where, loops_, hint});
}

Expr Checker::ensured(const Expr& index, const Expr& lo, const Expr& hi, const Span& where) {
  return seal({.op = Op::Checked,
               .value = 1,
               .name = fmt::format("{} on line {} is out of range", where.text(), where.line()),
               .args = {index, lo, hi}});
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
  return reads_mutable(e) && open_folds_ == 0 ? emit_hidden_let(fresh_name("test"), where, plain(e)) : e;
}

Expr Checker::range_bound(const syntax::Term& term, const Scope& scope, int64_t idle) {
  return bound_of(value(term, scope).as_integer("a loop's bound"), term.where, idle);
}

Expr Checker::bound_of(Expr limit, const Span& where, int64_t idle) {
  const Expr otherwise = plait::constant(plain(limit).scalar(), idle);
  if (reads_mutable(limit)) limit = frozen(select(where_needed(), plain(limit), otherwise), where);
  // A loop's bounds are worked out before the conditions of its statements, so they carry those with them.
  if (contains(limit, Op::Load)) limit = select(condition_, plain(limit), otherwise);
  return indices_.index(limit);
}

Expr Checker::through_lets(const Expr& index) {
  const Expr whole = rewrite(index, [&](const Expr& e) {
    const auto let = e.is(Op::Load) ? index_lets_.find(e->name) : index_lets_.end();
    if (e.is(Op::Opaque)) return indices_.index(e[0]);
    if (let == index_lets_.end()) return e;
    const Expr value = through_lets(indices_.index(let->second));
    return is_affine(value) || indices_.mentions_only_sizes(value) ? plain(value) : e;
  });
  return is_affine(whole) || indices_.mentions_only_sizes(whole) ? whole : index;
}

Checker::Steps Checker::steps_of(const syntax::Range& range, const Expr& lo, const Expr& hi, const Scope& scope) {
  const Expr step = range.step ? range_bound(*range.step, scope, 1) : Expr(1);
  const Span where = range.step ? range.step->where : Span();
  if (step.integer().value_or(1) <= 0 && value(*range.step, scope).literal)
    type_error("a step is positive", where, "to count down, write reversed(lo..hi)");
  if (const auto known = step.integer(); known > 0 && known <= kLongestAffineStep)
    return {divide_up(hi - lo, *known), [lo, step](const Expr& number) { return lo + number * step; }};
  Expr positive = step;
  if (indices_.mentions_only_sizes(step) && open_dimensions_.empty() && open_folds_ == 0) {
    require(lt(0, step), fmt::format("the step {} is not positive", where.text()), where);
  } else if (Facts().lowest(step).value_or(0) <= 0) {
    const Expr guarded = is_true(condition_) ? step : opaque(select(condition_, plain(step), plain(1)), {}, {});
    positive = ensured(guarded, 1, kUnbounded, where);
  }
  return {indices_.index(plain(hi - lo - 1) / plain(positive) + plain(1)),
          [lo, step](const Expr& number) { return plain(lo) + plain(number) * plain(step); }};
}

Range Checker::open_range(const syntax::Range& range, Scope& scope, Counting counting) {
  Range loop{.lo = range_bound(range.lo, scope), .hi = range_bound(range.hi, scope), .reversed = range.reversed};
  bring_within_reach(loop);
  const bool turns_round = range.reversed && counting != Counting::AsWritten;
  if (!range.step && !turns_round && (counting != Counting::FromZero || loop.lo == 0)) {
    loop.var = fresh_variable(range.name);
    scope.names[range.name] = Value{.expr = loop.var};
    return loop;
  }
  const Steps steps = steps_of(range, loop.lo, loop.hi, scope);
  const Expr number = fresh_variable(range.name);
  scope.names[range.name] = Value{.expr = steps.value(turns_round ? steps.count - 1 - number : number)};
  return {number, 0, steps.count, range.reversed && !turns_round};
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
  statement.reorderable = statement.combine && !statement.value.is(Op::Tree) &&
                          may_reorder(*statement.combine, statement.value.scalar(), relaxed_);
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
    if (dimensions.empty() && scalar == Scalar::I64 && !contains(statement.value, Op::Reduce))
      index_lets_[statement.buffer] = statement.value;
    emit(std::move(statement));
  }
  return view;
}

View Checker::emit_let_apart(const std::string& stage, const Span& where, std::variant<Expr, Reduction> value) {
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
  return emit_let(stage, where, dimensions, value);
}

Expr Checker::emit_hidden_let(const std::string& stage, const Span& where, std::variant<Expr, Reduction> value) {
  return element(emit_let_apart(stage, where, std::move(value)), open_dimensions_)[0];
}

}  // namespace plait
