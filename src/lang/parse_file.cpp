#include <algorithm>
#include <array>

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
  named.function.arguments = arguments();
  for (const Declaration& argument : named.function.arguments) {
    if (!argument.scalar || !argument.extents.empty() || argument.inout) {
      throw Error(ErrorKind::Type, "a fn takes only scalars", argument.where,
                  "use a kernel for arrays, and i64 for a size");
    }
  }
  expect("->");
  named.function.result = scalar();
  expect("=");
  named.function.body = expression();
  return named;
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

std::vector<Declaration> FileParser::arguments() {
  expect("(");
  std::vector<Declaration> found;
  listed(")", [&] {
    limits::kArguments.check(found.size() + 1, here());
    const bool inout = peek(1).text != ":" && skip("inout");
    found.push_back(declaration(!inout));
    found.back().inout = inout;
  });
  return found;
}

Scalar FileParser::scalar() {
  if (peek().kind != Token::Kind::Name) expected("a type");
  const auto found = scalar_named(peek().text);
  if (!found) {
    throw Error(ErrorKind::Type, "there is no type called " + std::string(peek().text), here(),
                "the types are bool, i8 to i64, u8 to u64, f16, bf16, f32 and f64");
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
  } else if (skip("const")) {
    constant(result);
  } else if (skip("let")) {
    let(result);
  } else if (skip("var")) {
    result.kind = syntax::Statement::Kind::Var;
    result.declared = declaration(false);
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

void FileParser::let(syntax::Statement& statement) {
  statement.kind = syntax::Statement::Kind::Let;
  statement.declared.where = here();
  statement.declared.name = name();
  statement.targets = subscripts();
  for (const Term& index : statement.targets) {
    if (!index.is_bare_name()) {
      throw Error(ErrorKind::Syntax, "a let's indices are plain names", index.where,
                  "a let is defined at every point; shift the reads instead");
    }
  }
  expect("=");
  statement.value = expression();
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
  if (peek(1).text == "(") {
    statement.kind = syntax::Statement::Kind::Instance;
    statement.value = atom();
    return;
  }
  while (statement.targets.empty() || skip(",")) {
    const size_t begin = peek().begin;
    std::string target = name();
    statement.targets.push_back(node(Term::Kind::Name, std::move(target), begin, subscripts()));
  }
  if (std::ranges::find(kOperators, peek().text) == kOperators.end()) expected("=, +=, -=, *= or /=");
  statement.text = take();
  statement.value = expression();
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
