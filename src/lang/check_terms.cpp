#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "ir/index.h"
#include "lang/checker.h"
#include "lang/limits.h"

namespace plait {
namespace {

using syntax::Term;

std::string counted(size_t count, const std::string& one, const std::string& many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

void collect_cells(const Term& term, size_t depth, Exprs& shape, std::vector<const Term*>& cells) {
  const bool is_row = term.kind == Term::Kind::List;
  const Expr length = static_cast<int64_t>(term.operands.size());
  if (is_row && depth == shape.size() && cells.empty()) shape.push_back(length);
  if (is_row ? depth >= shape.size() || shape[depth] != length : depth != shape.size()) {
    type_error("the rows of a table must all have one length", term.where);
  }
  if (!is_row) return cells.push_back(&term);
  for (const Term& row : term.operands) collect_cells(row, depth + 1, shape, cells);
}

}  // namespace

Checker::Checker(const Module& module, const Bindings& bindings) : module_(module), bindings_(bindings) {
  for (const syntax::Constant& each : module.constants) {
    constants_.emplace(each.statement.declared.name,
                       std::pair(constant(each.statement, {.rank = each.rank}), each.rank));
  }
}

const Meaning* Checker::find(const std::string& name, const Scope& scope) const {
  for (const Scope* level = &scope; level != nullptr; level = level->parent) {
    if (const auto found = level->names.find(name); found != level->names.end()) return &found->second;
  }
  const auto found = constants_.find(name);
  return found != constants_.end() && found->second.second < scope.rank ? &found->second.first : nullptr;
}

const Meaning& Checker::resolve(const Term& name, const Scope& scope, const std::string& hint) const {
  if (const Meaning* meaning = find(name.text, scope)) return *meaning;
  std::vector<std::string> visible;
  for (const Scope* level = &scope; level != nullptr; level = level->parent) {
    for (const auto& [other, meaning] : level->names) visible.push_back(other);
  }
  std::string advice = suggest(name.text, visible, "");
  if (advice.empty()) advice = hint;
  if (advice.empty()) advice = "a name is defined before it is used, and a let cannot refer to itself";
  type_error(name.text + " is not defined here", name.where, advice);
}

Exprs Checker::extents_of(const View& view) const {
  const Buffer& buffer = algorithm_.buffers.at(view.buffer);
  return {buffer.extents.begin() + static_cast<ptrdiff_t>(view.prefix.size() - buffer.leading.size()),
          buffer.extents.end()};
}

bool Checker::reads_mutable(const Expr& e) const {
  return std::ranges::any_of(reads_in(e),
                             [&](const Read& read) { return algorithm_.buffers.at(read.load->name).is_mutable(); });
}

Expr Checker::index(const Term& term, const Scope& scope, const std::string& role) {
  return indices_.index(value(term, scope).as_integer(role));
}

Exprs Checker::cell(const View& view, const Term& place, const Scope& scope) {
  const size_t rank = algorithm_.buffers.at(view.buffer).rank() - view.prefix.size();
  if (place.operands.size() != rank) {
    type_error(fmt::format("{} has {}, but {} given", place.text, counted(rank, "dimension", "dimensions"),
                           counted(place.operands.size(), "index is", "indices are")),
               place.where, place.operands.empty() ? "operations work on cells, as in o[i] = a[i] * 2" : "");
  }
  Exprs indices = view.prefix;
  for (const Term& operand : place.operands) {
    if (operand.is_bare_name() && find(operand.text, scope) == nullptr)
      resolve(operand, scope, fmt::format("to add over it, write sum(... for {} in 0..N)", operand.text));
    indices.push_back(index(operand, scope, "an index"));
  }
  return indices;
}

Value Checker::read(const Term& term, const Scope& scope) {
  const Meaning& meaning = resolve(term, scope);
  if (const auto* known = std::get_if<Value>(&meaning)) {
    if (!term.operands.empty()) type_error(term.text + " is not an array", term.where);
    Value result = *known;
    result.where = term.where;
    return result;
  }
  const View& view = std::get<View>(meaning);
  const Expr result = load(view.buffer, algorithm_.buffers.at(view.buffer).scalar, cell(view, term, scope));
  algorithm_.places.emplace(result, term.where);
  return {.where = term.where, .expr = result};
}

void Checker::count_term(const Span& where) { limits::kInlinedTerms.check(++terms_seen_, where); }

Value Checker::lazy_value(const Term& term, const Scope& scope, const Value& test, bool wanted) {
  lazy_tests_.emplace_back(test.type() == Scalar::Bool ? test.expr : boolean(wanted), wanted);
  Value result = value(term, scope);
  lazy_tests_.pop_back();
  return result;
}

Expr Checker::where_needed() const {
  Exprs tests;
  for (const auto& [test, wanted] : lazy_tests_) tests.push_back(wanted ? test : negate(test));
  return all_of(tests);
}

Value Checker::binary(const Term& term, const Scope& scope) {
  const Value left = value(term.operands[0], scope);
  try {
    const bool is_lazy = term.text == "and" || term.text == "or";
    const Value right =
        is_lazy ? lazy_value(term.operands[1], scope, left, term.text == "and") : value(term.operands[1], scope);
    return binary_operation(term.text, left, right, term.where, relaxed_);
  } catch (Error& error) {
    if (term.text == "//" && term.operands[1].is_bare_name())
      error.notes.emplace_back("Here // divides. Comments start with #.");
    throw;
  }
}

Value Checker::value(const Term& term, const Scope& scope) {
  count_term(term.where);
  limits::kInlinedHeight.check(++depth_, term.where);
  Value result;
  switch (term.kind) {
    case Term::Kind::Literal: result = literal_value(term.literal, term.where); break;
    case Term::Kind::Name: result = read(term, scope); break;
    case Term::Kind::Call: result = call(term, scope); break;
    case Term::Kind::Reduction: result = nested_reduction(term, scope); break;
    case Term::Kind::Unary: result = unary_operation(term.text, value(term.operands[0], scope), term.where); break;
    case Term::Kind::Binary: result = binary(term, scope); break;
    default: type_error("this cannot stand in an expression", term.where);
  }
  --depth_;
  return result;
}

Value Checker::call(const Term& term, const Scope& scope) {
  const auto function = module_.functions.find(term.text);
  if (const auto to = scalar_named(term.text)) {
    if (term.operands.size() != 1) type_error("a cast takes one operand", term.where);
    return conversion(*to, value(term.operands[0], scope), term.where);
  }
  if (function != module_.functions.end() && function->second.rank < scope.rank)
    return call_function(function->second, term, scope);
  if (term.text == "bitcast") return reinterpret(term, scope);
  std::vector<std::string> names = built_in_functions();
  if (std::ranges::count(names, term.text) > 0) {
    std::vector<Value> operands;
    for (const Term& operand : term.operands) {
      const bool is_lazy = term.text == "select" && !operands.empty();
      operands.push_back(is_lazy ? lazy_value(operand, scope, operands[0], operands.size() == 1)
                                 : value(operand, scope));
    }
    return built_in_call(term.text, operands, term.where);
  }
  if (find(term.text, scope) != nullptr)
    type_error(term.text + " is not a function", term.where, "index an array with square brackets");
  if (module_.find_kernel(term.text) != nullptr) {
    type_error(fmt::format("the kernel {} cannot be used here", term.text), term.where,
               fmt::format("an earlier kernel is used in a statement of its own: name: out = {}(...)", term.text));
  }
  if (term.text == "sum" || term.text == "prod" || term.text.starts_with("argm")) {
    type_error(term.text + " needs a range", term.where, fmt::format("write {}(a[k] for k in 0..K)", term.text));
  }
  for (const auto& [name, other] : module_.functions) names.push_back(name);
  // The nearest name may well be another function, as sqrt is to rsqrt.
  Error error(ErrorKind::Type, fmt::format("no function called {} is defined before this", term.text), term.where,
              "define it before the kernel, as in fn relu(x: f32) -> f32 = max(x, 0)");
  error.notes = {fmt::format("The built-in functions are {}.", fmt::join(built_in_functions(), ", "))};
  if (const std::string closest = suggest(term.text, names, ""); !closest.empty())
    error.hint = closest + " If not, " + error.hint;
  throw std::move(error);
}

Value Checker::call_function(const syntax::Function& function, const Term& term, const Scope& scope) {
  if (term.operands.size() != function.arguments.size()) {
    type_error(fmt::format("{} takes {}, not {}", term.text, counted(function.arguments.size(), "operand", "operands"),
                           term.operands.size()),
               term.where);
  }
  Scope inner{.rank = function.rank};
  for (size_t i = 0; i < term.operands.size(); ++i) {
    const syntax::Declaration& formal = function.arguments[i];
    inner.names[formal.name] = Value{.expr = value(term.operands[i], scope).as(formal.scalar.value_or(Scalar::I64))};
  }
  return {.where = term.where, .expr = value(function.body, inner).as(function.result)};
}

Value Checker::reinterpret(const Term& term, const Scope& scope) {
  const auto to =
      term.operands.size() == 2 && term.operands[0].is_bare_name() ? scalar_named(term.operands[0].text) : std::nullopt;
  if (!to) type_error("bitcast takes a type and a value", term.where, "write bitcast(u32, x)");
  const Expr from = plain(value(term.operands[1], scope).settled());
  if (bytes_of(*to) != bytes_of(from.scalar()) || *to == Scalar::Bool || from.scalar() == Scalar::Bool) {
    type_error(
        fmt::format("bitcast needs numbers of one width, not {} and {}", to_string(*to), to_string(from.scalar())),
        term.where);
  }
  return {.where = term.where, .expr = bitcast(*to, from)};
}

std::function<Expr(const Expr&)> Checker::accumulation(const std::string& op, const Term& term, const Scope& scope,
                                                       std::optional<Scalar>& type) {
  const bool is_product = (op == "+" || op == "-") && term.kind == Term::Kind::Binary && term.text == "*";
  const Value left = is_product ? value(term.operands[0], scope) : Value();
  const Value right = is_product ? value(term.operands[1], scope) : Value();
  const Value whole = is_product ? binary_operation("*", left, right, term.where) : value(term, scope);
  const Scalar scalar = type.value_or(whole.settled_type());
  type = scalar;
  const Expr addend = plain(whole.as(scalar));
  if (is_product && is_float(scalar) && !whole.literal) {
    return [a = op == "-" ? -left.as(scalar) : left.as(scalar), b = right.as(scalar)](const Expr& total) {
      return apply(Op::Fma, {a, b, total});
    };
  }
  return [op, addend, where = term.where](const Expr& total) {
    if (op == "min" || op == "max") return apply(op == "min" ? Op::Min : Op::Max, {total, addend});
    return binary_operation(op, {.where = where, .expr = total}, {.where = where, .expr = addend}, where).expr;
  };
}

Reduction Checker::reduction(const Term& term, const Scope& scope) {
  static const std::map<std::string, std::pair<Op, std::string>> kKinds = {
      {"sum", {Op::Add, "+"}}, {"prod", {Op::Mul, "*"}}, {"min", {Op::Min, "min"}}, {"max", {Op::Max, "max"}}};
  const bool wants_position = term.text == "argmin" || term.text == "argmax";
  const auto kind = kKinds.find(wants_position ? term.text.substr(3) : term.text);
  if (kind == kKinds.end())
    type_error(term.text + " is not a reduction", term.where,
               "the reductions are sum, prod, min, max, argmin and argmax");
  if (wants_position && term.ranges.size() != 1) type_error(term.text + " takes one range", term.where);

  // Each reads its term twice, so the work doubles with every level.
  if (wants_position) limits::kPositionDepth.check(++position_depth_, term.where);
  Reduction result{.combine = kind->second.first};
  Scope inner = scope.child();
  const size_t outside = open_dimensions_.size();
  for (const syntax::Range& range : term.ranges) {
    result.loops.push_back(open_range(range, inner));
    open_dimensions_.push_back(result.loops.back().var);
    limits::kLoops.check(loops_.size() + open_dimensions_.size(), term.where);
  }
  std::optional<Scalar> type;
  result.step = accumulation(kind->second.second, term.operands[0], inner, type);
  open_dimensions_.resize(outside);
  const Scalar scalar = type.value_or(Scalar::I64);
  if (result.combine <= Op::Mul && !is_float(scalar) && bits_of(scalar) <= 16) {
    type_error(fmt::format("a {} of {} values would overflow at once", term.text, to_string(scalar)),
               term.operands[0].where, "cast the term, as in i32(x)");
  }
  result.start = identity_of(result.combine, scalar);
  if (wants_position) {
    find_position(term, result);
    --position_depth_;
  }
  return result;
}

// Turns the search for an extreme into the search for its first position. Both can then run in any order.
void Checker::find_position(const Term& term, Reduction& reduction) {
  const Range loop = reduction.loops[0];
  const Expr candidate = reduction.step(variable("#total", reduction.start.scalar()))[1];
  Reduction search = reduction;
  if (const Expr needed = frozen(where_needed(), term.where); !is_true(needed)) {
    for (Expr* bound : {&search.loops[0].lo, &search.loops[0].hi}) {
      if (!contains(*bound, Op::Load)) continue;
      const Expr lo = extreme_over(*bound, {}, Side::Lowest);
      const Expr hi = extreme_over(*bound, {}, Side::Highest);
      *bound = opaque(select(needed, plain(*bound), plain(0)), lo ? min(lo, 0) : lo, hi ? max(hi, 0) : hi);
    }
    search.step = [combine = search.combine, offered = select(needed, candidate, search.start)](const Expr& total) {
      return apply(combine, {total, offered});
    };
  }
  const Expr best = emit_hidden_let(fresh_variable("extreme")->name, term.where, search);
  const Op first = loop.reversed ? Op::Max : Op::Min;
  const Expr nowhere = identity_of(first, Scalar::I64);
  reduction.combine = first;
  reduction.helper = algorithm_.statements.back().stage;
  reduction.start = select(lt(loop.lo, loop.hi), nowhere, plait::constant(Scalar::I64, -1));
  reduction.step = [=](const Expr& total) {
    return apply(first, {total, select(same_value(candidate, best), plain(loop.var), nowhere)});
  };
}

Value Checker::nested_reduction(const Term& term, const Scope& scope) {
  const Reduction parts = reduction(term, scope);
  const Statement start{.value = parts.start};
  Statement update{.loops = parts.loops, .buffer = "#total", .value = parts.start};
  update.value = parts.step(update.target());
  return {.where = term.where, .expr = as_expression(&start, update, relaxed_)};
}

Meaning Checker::constant(const syntax::Statement& statement, const Scope& scope) {
  const syntax::Declaration& declared = statement.declared;
  const auto bound = bindings_.find(declared.name);
  if (statement.value.kind == Term::Kind::List || !declared.extents.empty()) {
    if (bound != bindings_.end()) type_error(declared.name + " is a table, and cannot be set", declared.where);
    return table(statement, scope);
  }
  Value result = bound == bindings_.end() ? value(statement.value, scope)
                                          : value(parse_term(bound->second, "--set " + declared.name), {});
  if (declared.scalar || !result.literal) result = {.expr = result.as(declared.scalar.value_or(result.settled_type()))};
  if (result.expr && contains(result.expr, Op::Load))
    type_error("a const cannot read an array", statement.value.where, "use let");
  return result;
}

View Checker::table(const syntax::Statement& statement, const Scope& scope) {
  const syntax::Declaration& declared = statement.declared;
  Buffer buffer{.name = declared.name, .kind = BufferKind::Table, .where = declared.where};
  std::vector<const Term*> terms;
  collect_cells(statement.value, 0, buffer.extents, terms);
  Exprs stated;
  for (const Term& extent : declared.extents) stated.push_back(index(extent, scope, "an extent"));
  if (declared.scalar && stated != buffer.extents)
    type_error("the table does not have the shape that its type gives", statement.value.where);
  std::vector<Value> cells;
  for (const Term* term : terms) cells.push_back(value(*term, scope));
  const bool fractional = std::ranges::any_of(cells, [](const Value& cell) { return is_float(cell.settled_type()); });
  buffer.scalar = declared.scalar.value_or(fractional ? Scalar::F32 : Scalar::I64);
  Exprs values;
  for (const Value& each : cells) {
    values.push_back(plain(each.as(buffer.scalar)));
    if (!values.back().is(Op::Const)) type_error("a table holds only constants", each.where);
    buffer.table.push_back(values.back()->value);
  }
  buffer.name += fmt::format("#{}", ++names_made_);
  buffer.dimensions.resize(buffer.extents.size());
  indices_.describe(buffer.name, values);
  return {add_buffer(std::move(buffer)).name};
}

}  // namespace plait
