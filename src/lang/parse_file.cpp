#include <algorithm>
#include <array>
#include <utility>

#include "lang/limits.h"
#include "lang/parser.h"

namespace plait {

using syntax::Declaration;
using syntax::ScheduleItem;
using syntax::Term;

FileParser::Definition FileParser::definition() {
  if (skip("import")) {
    if (peek().kind != Token::Kind::String) expected("a path in double quotes");
    const Span where = here();
    const std::string quoted = take();
    return Import{quoted.substr(1, quoted.size() - 2), where};
  }
  if (peek().text == "const") return syntax::Constant{statement()};
  if (skip("fn")) return function();
  if (skip("kernel")) return kernel();
  if (skip("schedule")) return schedule();
  expected("kernel, schedule, fn, const or import");
}

FileParser::NamedFunction FileParser::function() {
  NamedFunction named{.where = here()};
  named.name = name();
  syntax::Function& function = named.function;
  function.arguments = arguments(true);
  for (const Declaration& argument : function.arguments) {
    if ((!argument.scalar && !argument.is_untyped) || !argument.extents.empty() || argument.inout ||
        argument.is_const) {
      throw Error(ErrorKind::Type, "a fn takes only scalars", argument.where,
                  "use a kernel for arrays, and i64 for a size");
    }
  }
  if (skip("->")) {
    const bool has_brackets = skip("(");
    while (function.results.empty() || skip(",")) function.results.push_back(scalar());
    if (has_brackets) expect(")");
  }
  if (skip("=")) {
    function.value = expressions();
  } else {
    function_body(function);
  }
  return named;
}

void FileParser::function_body(syntax::Function& function) {
  if (!skip("{")) expected("'=' or '{'");
  in_function_ = true;
  while (!skip_word("return")) {
    if (peek().text == "}") expected("return", "a fn's body ends in return and its results");
    function.body.push_back(statement());
  }
  in_function_ = false;
  function.value = expressions();
  if (!skip("}")) expected("'}'", "return is the last statement of a fn");
}

syntax::Kernel FileParser::kernel() {
  syntax::Kernel result{.where = here()};
  result.name = name();
  result.inputs = arguments();
  if (skip("->")) {
    if (peek().text != "(") expected("'('", "outputs have names and stand in brackets, as in -> (o: f32[N])");
    result.outputs = arguments();
  }
  result.body = block();
  return result;
}

std::vector<Declaration> FileParser::arguments(bool may_be_untyped) {
  expect("(");
  std::vector<Declaration> found;
  listed(")", [&] {
    limits::kArguments.check(found.size() + 1, here());
    if (may_be_untyped && (peek(1).text == "," || peek(1).text == ")")) {
      const Span where = here();
      return found.push_back({.name = name(), .where = where, .is_untyped = true});
    }
    const bool is_const = skip("const");
    const bool inout = peek(1).text != ":" && skip("inout");
    if (inout && (is_const || peek().text == "const"))
      throw Error(ErrorKind::Type, "a const argument cannot be written", here(), "take away either const or inout");
    found.push_back(declaration(!inout));
    found.back().inout = inout;
    found.back().is_const = is_const;
  });
  return found;
}

Scalar FileParser::scalar() {
  if (peek().kind != Token::Kind::Name) expected("a type");
  const auto found = scalar_named(peek().text);
  if (!found) {
    throw Error(ErrorKind::Type, "there is no type called " + std::string(peek().text), here(),
                "the types are bool, i8 to i64, u8 to u64, f16, bf16, f32, f64, c64 and c128");
  }
  take();
  return *found;
}

Declaration FileParser::declaration(bool may_be_size) {
  Declaration declared{.where = here()};
  declared.name = name();
  expect(":");
  if (may_be_size && skip("size")) return declared;
  declared.scalar = scalar();
  declared.extents = subscripts();
  return declared;
}

std::vector<syntax::Statement> FileParser::block() {
  const Nesting nesting(*this);
  expect("{");
  std::vector<syntax::Statement> statements;
  while (!skip("}")) statements.push_back(statement());
  return statements;
}

syntax::Statement FileParser::statement() {
  limits::kFileItems.check(++items_, here());
  syntax::Statement result;
  const size_t begin = peek().begin;
  if (peek(1).kind == Token::Kind::Name && skip("numerics")) {
    if (peek().text != "exact" && peek().text != "relaxed") expected("exact or relaxed");
    result.kind = syntax::Statement::Kind::Numerics;
    result.text = take();
  } else if (skip("require")) {
    result.kind = syntax::Statement::Kind::Require;
    result.value = expression();
  } else if (skip_word("assert")) {
    result.kind = syntax::Statement::Kind::Assert;
    result.value = expression();
  } else if (skip("const")) {
    constant(result);
  } else if (skip("let")) {
    let(result);
  } else if (skip("var")) {
    var(result);
  } else if (peek(1).kind == Token::Kind::Name && skip("view")) {
    result.kind = syntax::Statement::Kind::View;
    result.declared.where = here();
    result.declared.name = name();
    expect("=");
    result.value = expression();
  } else if (skip_word("while")) {
    result.kind = syntax::Statement::Kind::While;
    result.value = expression();
    result.body = block();
  } else if (skip_word("break")) {
    result.kind = syntax::Statement::Kind::Break;
  } else if (skip_word("continue")) {
    throw Error(ErrorKind::Syntax, "there is no continue", since(begin), "put the rest of the loop's body under an if");
  } else if (skip_word("return")) {
    throw Error(ErrorKind::Syntax, in_function_ ? "return is the last statement of a fn" : "a kernel has no return",
                since(begin), in_function_ ? "set a var in each branch, and return that" : "assign to its outputs");
  } else if (skip("for")) {
    result.kind = syntax::Statement::Kind::For;
    result.ranges = ranges();
    result.body = block();
  } else if (skip("if")) {
    branch(result);
  } else {
    assignment(result);
  }
  result.where = since(begin);
  return result;
}

void FileParser::constant(syntax::Statement& statement) {
  statement.kind = syntax::Statement::Kind::Const;
  if (peek(1).text == ":") {
    statement.declared = declaration(false);
  } else {
    statement.declared.where = here();
    statement.declared.name = name();
  }
  expect("=");
  statement.value = table();
}

bool FileParser::skip_word(std::string_view word) {
  static constexpr std::array<std::string_view, 8> kAfterAName = {"=", "+=", "-=", "*=", "/=", "[", ":", ","};
  return std::ranges::find(kAfterAName, peek(1).text) == kAfterAName.end() && skip(word);
}

Term FileParser::place() {
  const size_t begin = peek().begin;
  std::string target = name();
  return node(Term::Kind::Name, std::move(target), begin, subscripts());
}

void FileParser::let(syntax::Statement& statement) {
  statement.kind = syntax::Statement::Kind::Let;
  while (statement.targets.empty() || skip(",")) {
    limits::kOperands.check(statement.targets.size() + 1, here());
    statement.targets.push_back(place());
  }
  for (const Term& target : statement.targets) {
    const auto index = std::ranges::find_if_not(target.operands, &Term::is_bare_name);
    if (index != target.operands.end()) {
      throw Error(ErrorKind::Syntax, "a let's indices are plain names", index->where,
                  "a let is defined at every point; shift the reads instead");
    }
    if (!std::ranges::equal(target.operands, statement.targets[0].operands, {}, &Term::text, &Term::text)) {
      throw Error(ErrorKind::Syntax, "the names of one let have the same indices", target.where,
                  "write let p[i], q[i] = ..., or a let for each");
    }
  }
  expect("=");
  statement.value = expressions();
}

void FileParser::var(syntax::Statement& statement) {
  statement.kind = syntax::Statement::Kind::Var;
  if (peek(1).text == "=") {
    statement.declared = {.where = here(), .is_untyped = true};
    statement.declared.name = name();
  } else {
    if (peek(1).text == ",") throw Error(ErrorKind::Syntax, "a var has one name", here(), "write a var for each");
    if (peek(1).text != ":")
      throw Error(ErrorKind::Syntax, "a var needs a type or a first value", here(), "write var s: f32, or var s = 0.0");
    statement.declared = declaration(false);
  }
  statement.has_value = skip("=");
  if (statement.has_value) statement.value = expression();
}

void FileParser::branch(syntax::Statement& statement) {
  statement.kind = syntax::Statement::Kind::If;
  statement.value = expression();
  statement.body = block();
  if (!skip("else")) return;
  if (peek().text == "if") {
    const Nesting nesting(*this);
    statement.otherwise.push_back(this->statement());
  } else {
    statement.otherwise = block();
  }
}

void FileParser::assignment(syntax::Statement& statement) {
  static constexpr std::array<std::string_view, 5> kOperators = {"=", "+=", "-=", "*=", "/="};
  if (peek().kind != Token::Kind::Name) expected("a statement or '}'");
  if (peek(1).text == ":") {
    statement.label = name();
    take();
  }
  const bool starts_with_a_call = peek(1).text == "(";
  while (statement.targets.empty() || skip(",")) {
    limits::kArguments.check(statement.targets.size() + 1, here());
    statement.targets.push_back(peek(1).text == "(" ? atom() : place());
  }
  if (starts_with_a_call && statement.targets.size() == 1 && peek().text != "=") {
    statement.kind = syntax::Statement::Kind::Instance;
    statement.value = std::move(std::exchange(statement.targets, {})[0]);
    return;
  }
  if (std::ranges::find(kOperators, peek().text) == kOperators.end()) expected("=, +=, -=, *= or /=");
  statement.text = take();
  statement.value = expressions();
}

syntax::Schedule FileParser::schedule() {
  syntax::Schedule result{.where = here()};
  result.name = name();
  if (!skip("for")) expected("'for'", "a schedule names its kernel, as in schedule " + result.name + " for matmul");
  result.kernel = name();
  expect("{");
  in_schedule_ = true;
  while (!skip("}")) schedule_item(result.items);
  in_schedule_ = false;
  return result;
}

void FileParser::schedule_item(std::vector<ScheduleItem>& items) {
  limits::kFileItems.check(++items_, here());
  const size_t begin = peek().begin;
  if (peek(1).kind == Token::Kind::Name && skip("param")) {
    ScheduleItem& param = items.emplace_back(ScheduleItem{.kind = ScheduleItem::Kind::Param, .where = here()});
    param.name = name();
    expect("in");
    expect("{");
    listed("}", [&] { param.choices.push_back(expression()); });
    expect("=");
    param.value = expression();
  } else if (skip("require")) {
    Term condition = expression();
    items.push_back({.kind = ScheduleItem::Kind::Require, .where = since(begin), .value = std::move(condition)});
  } else if (peek().text == "specialize" && peek(1).text == "(") {
    Term call = directive_call();
    items.push_back({.kind = ScheduleItem::Kind::Specialize, .where = since(begin), .value = std::move(call)});
  } else {
    if (peek().kind != Token::Kind::Name) expected("a stage, param, require, specialize or '}'");
    std::string stage = name();
    if (peek().text != ".") expected("'.' and a directive, as in C.parallel(i)");
    while (peek().text == "." && peek(2).text == "." && skip(".")) stage += "." + name();
    while (skip(".")) {
      limits::kDirectives.check(items.size() + 1, here());
      Term call = directive_call();
      items.push_back({.name = stage, .where = call.where, .value = std::move(call)});
    }
  }
}

Term FileParser::directive_call() {
  const size_t begin = peek().begin;
  std::string directive = name();
  expect("(");
  std::vector<Term> operands;
  listed(")", [&] {
    limits::kOperands.check(operands.size() + 1, here());
    if (peek(1).text != "=") return operands.push_back(expression());
    const size_t from = peek().begin;
    std::string keyword = name();
    take();
    operands.push_back(node(Term::Kind::Keyword, std::move(keyword), from, {expression()}));
  });
  return node(Term::Kind::Call, std::move(directive), begin, std::move(operands));
}

}  // namespace plait
