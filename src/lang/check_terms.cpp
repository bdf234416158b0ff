#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "ir/index.h"
#include "lang/built_ins.h"
#include "lang/checker.h"
#include "lang/limits.h"

namespace plait {
namespace {

using syntax::Term;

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

std::string counted(size_t count, const std::string& one, const std::string& many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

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

Scalar Checker::type_of(const View& view) const {
  const Scalar scalar = algorithm_.buffers.at(view.buffer).scalar;
  return view.imag ? complex_type(scalar) : scalar;
}

size_t Checker::rank_of(const View& view) const {
  return algorithm_.buffers.at(view.buffer).rank() - view.prefix.size() - view.suffix.size();
}

Exprs Checker::extents_of(const View& view) const {
  const Buffer& buffer = algorithm_.buffers.at(view.buffer);
  return {buffer.extents.begin() + static_cast<ptrdiff_t>(view.prefix.size() - buffer.leading.size()),
          buffer.extents.end() - std::ssize(view.suffix)};
}

bool Checker::reads_mutable(const Expr& e) const {
  return std::ranges::any_of(reads_in(e),
                             [&](const Read& read) { return algorithm_.buffers.at(read.load->name).is_mutable(); });
}

Expr Checker::index(const Term& term, const Scope& scope, const std::string& role) {
  return indices_.index(value(term, scope).as_integer(role));
}

Exprs Checker::subscripts(const Term& place, size_t rank, const Scope& scope) {
  if (place.operands.size() != rank) {
    type_error(fmt::format("{} has {}, but {} given", place.text, counted(rank, "dimension", "dimensions"),
                           counted(place.operands.size(), "index is", "indices are")),
               place.where, place.operands.empty() ? "operations work on cells, as in o[i] = a[i] * 2" : "");
  }
  Exprs indices;
  for (const Term& operand : place.operands) {
    if (operand.is_bare_name() && find(operand.text, scope) == nullptr)
      resolve(operand, scope, fmt::format("to add over it, write sum(... for {} in 0..N)", operand.text));
    indices.push_back(index(operand, scope, "an index"));
  }
  return indices;
}

Exprs Checker::element(const View& view, const Exprs& indices) const {
  Exprs loads;
  for (const View* part = &view; part != nullptr; part = part->imag.get()) {
    Exprs cell = part->prefix;
    for (const Exprs* more : {&indices, &part->suffix}) cell.insert(cell.end(), more->begin(), more->end());
    loads.push_back(load(part->buffer, algorithm_.buffers.at(part->buffer).scalar, std::move(cell)));
  }
  return loads;
}

Exprs Checker::element(const View& view, const Term& place, const Scope& scope) {
  const Exprs loads = element(view, subscripts(place, rank_of(view), scope));
  for (const Expr& part : loads) algorithm_.places.emplace(part, place.where);
  return loads;
}

Value Checker::read(const Term& term, const Scope& scope) {
  if (term.is_bare_name() && term.text == "nan" && find(term.text, scope) == nullptr)
    return literal_value(std::numeric_limits<double>::quiet_NaN(), term.where);
  const Meaning& meaning = resolve(term, scope);
  if (const auto* view = std::get_if<View>(&meaning)) return value_of_parts(element(*view, term, scope), term.where);
  const auto* known = std::get_if<Value>(&meaning);
  if (known != nullptr && !term.operands.empty()) type_error(term.text + " is not an array", term.where);
  Value result = known != nullptr ? *known : read_local(*std::get<std::shared_ptr<Local>>(meaning), term, scope);
  result.where = term.where;
  return result;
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
    case Term::Kind::Reduction: result = reduction(term, scope).value; break;
    case Term::Kind::Unary: result = unary_operation(term.text, value(term.operands[0], scope), term.where); break;
    case Term::Kind::Binary: result = binary(term, scope); break;
    case Term::Kind::Slice:
      type_error("a slice cannot stand in an expression", term.where,
                 "name it, as in view v = A[1..N], and index that; or pass it to a kernel");
    default: type_error("this cannot stand in an expression", term.where);
  }
  --depth_;
  return result;
}

std::vector<Value> Checker::values(const Term& term, const Scope& scope, size_t count) {
  std::vector<Value> all;
  if (const syntax::Function* function = function_for(term, scope)) {
    count_term(term.where);
    limits::kInlinedHeight.check(++depth_, term.where);
    all = call_function(*function, term, scope);
    --depth_;
  } else if (term.kind == Term::Kind::Several) {
    for (const Term& each : term.operands) all.push_back(value(each, scope));
  } else {
    all.push_back(value(term, scope));
  }
  if (count != 0 && all.size() != count) {
    type_error(
        fmt::format("this gives {}, for {}", counted(all.size(), "value", "values"), counted(count, "place", "places")),
        term.where, "give each value a place of its own, as in a, b = b, a");
  }
  return all;
}

// The casts that release 0.1 had cannot be hidden.
const syntax::Function* Checker::function_for(const Term& term, const Scope& scope) const {
  if (term.kind != Term::Kind::Call || !is_complex(scalar_named(term.text).value_or(Scalar::C64))) return nullptr;
  const auto found = module_.functions.find(term.text);
  return found != module_.functions.end() && found->second.rank < scope.rank ? &found->second : nullptr;
}

Value Checker::call(const Term& term, const Scope& scope) {
  if (const syntax::Function* function = function_for(term, scope)) {
    const std::vector<Value> results = call_function(*function, term, scope);
    if (results.size() > 1) {
      type_error(fmt::format("{} gives {} values, and an expression has room for one", term.text, results.size()),
                 term.where, fmt::format("name them first, as in let p, q = {}(...)", term.text));
    }
    return results[0];
  }
  if (const auto to = scalar_named(term.text)) {
    if (term.operands.size() != 1) type_error("a cast takes one operand", term.where);
    return conversion(*to, value(term.operands[0], scope), term.where);
  }
  if (term.text == "bitcast" || term.text == "saturate") return call_with_type(term, scope);
  if (term.text == "checked") return checked_index(term, scope);
  std::vector<std::string> names = built_in_functions();
  if (std::ranges::count(names, term.text) > 0) {
    std::vector<Value> operands;
    for (const Term& operand : term.operands) {
      const bool is_lazy = term.text == "select" && !operands.empty();
      operands.push_back(is_lazy ? lazy_value(operand, scope, operands[0], operands.size() == 1)
                                 : value(operand, scope));
    }
    return built_in_call(term.text, operands, term.where, term.text == "fmod" ? fresh_name("") : "");
  }
  if (find(term.text, scope) != nullptr)
    type_error(term.text + " is not a function", term.where, "index an array with square brackets");
  if (module_.find_kernel(term.text) != nullptr) {
    type_error(fmt::format("the kernel {} cannot be used here", term.text), term.where,
               fmt::format("an earlier kernel is used in a statement of its own: name: out = {}(...)", term.text));
  }
  if (term.text == "reshape" || term.text == "transpose") {
    type_error(term.text + " makes a view, which cannot stand in an expression", term.where,
               fmt::format("name it, as in view v = {}(...), and index that; or pass it to a kernel", term.text));
  }
  if (term.text == "sum" || term.text == "tree_sum" || term.text == "prod" || term.text == "any" ||
      term.text == "all" || term.text.starts_with("argm")) {
    type_error(term.text + " needs a range", term.where, fmt::format("write {}(a[k] for k in 0..K)", term.text));
  }
  for (const auto& [name, other] : module_.functions) names.push_back(name);
  // The nearest name may well be another function, as sin is to sinc.
  Error error(ErrorKind::Type, fmt::format("no function called {} is defined before this", term.text), term.where,
              "define it before the kernel, as in fn relu(x: f32) -> f32 = max(x, 0)");
  error.notes = {fmt::format("The built-in functions are {}.", fmt::join(built_in_functions(), ", "))};
  if (const std::string closest = suggest(term.text, names, ""); !closest.empty())
    error.hint = closest + " If not, " + error.hint;
  throw std::move(error);
}

Value Checker::checked_index(const Term& term, const Scope& scope) {
  if (term.operands.size() != 2)
    type_error("checked takes an index and an extent", term.where, "write a[checked(i + 1, N)]");
  const Expr last = index(term.operands[1], scope, "an extent") - 1;
  return {.where = term.where, .expr = plain(ensured(index(term.operands[0], scope, "an index"), 0, last, term.where))};
}

Value Checker::call_with_type(const Term& term, const Scope& scope) {
  const auto to =
      term.operands.size() == 2 && term.operands[0].is_bare_name() ? scalar_named(term.operands[0].text) : std::nullopt;
  if (!to) type_error(term.text + " takes a type and a value", term.where, fmt::format("write {}(u32, x)", term.text));
  if (term.text == "saturate") return saturated(*to, value(term.operands[1], scope), term.where);
  const Expr from = plain(value(term.operands[1], scope).settled());
  if (bytes_of(*to) != bytes_of(from.scalar()) || *to == Scalar::Bool || is_complex(*to) ||
      from.scalar() == Scalar::Bool) {
    type_error(
        fmt::format("bitcast needs numbers of one width, not {} and {}", to_string(*to), to_string(from.scalar())),
        term.where);
  }
  return {.where = term.where, .expr = bitcast(*to, from)};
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
  const auto is_literal = [](const std::optional<Value>& part) { return !part || part->literal; };
  if (!declared.scalar &&
      (result.complex ? is_literal(result.complex->real) && is_literal(result.complex->imag) : is_literal(result)))
    return result;
  const Exprs parts = result.parts(declared.scalar.value_or(result.settled_type()));
  if (std::ranges::any_of(parts, [](const Expr& part) { return contains(part, Op::Load); }))
    type_error("a const cannot read an array", statement.value.where, "use let");
  result = value_of_parts(parts, {});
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
  Scalar scalar = Scalar::I64;
  for (const Value& each : cells) {
    if (each.complex || (is_float(each.settled_type()) && scalar == Scalar::I64))
      scalar = each.complex ? Scalar::C64 : Scalar::F32;
  }
  scalar = declared.scalar.value_or(scalar);
  buffer.scalar = part_type(scalar);
  buffer.dimensions.resize(buffer.extents.size());
  const auto table_of_part = [&](size_t part) {
    Buffer own = buffer;
    Exprs values;
    for (const Value& each : cells) {
      values.push_back(plain(each.parts(scalar)[part]));
      if (!values.back().is(Op::Const)) type_error("a table holds only constants", each.where);
      own.table.push_back(values.back()->value);
    }
    own.name = fresh_name(own.name);
    indices_.describe(own.name, values);
    return View{add_buffer(std::move(own)).name};
  };
  View view = table_of_part(0);
  if (is_complex(scalar)) view.imag = std::make_shared<View>(table_of_part(1));
  return view;
}

}  // namespace plait
