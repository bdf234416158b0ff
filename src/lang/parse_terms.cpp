#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <limits>

#include "lang/limits.h"
#include "lang/parser.h"

namespace plait {
namespace {

using syntax::Term;

constexpr size_t kComparisonLevel = 2;

// From the loosest binding to the tightest.
const std::array<std::vector<std::string_view>, 9> kLevels = {{{"or"},
                                                               {"and"},
                                                               {"==", "!=", "<", "<=", ">", ">="},
                                                               {"|"},
                                                               {"^"},
                                                               {"&"},
                                                               {"<<", ">>"},
                                                               {"+", "-"},
                                                               {"*", "/", "//", "%"}}};

constexpr std::array<std::string_view, 16> kReserved = {"and",      "or",   "not",   "for",   "in",      "if",
                                                        "else",     "let",  "var",   "const", "require", "kernel",
                                                        "schedule", "true", "false", "inf"};

template <typename List>
bool among(const List& list, std::string_view word) {
  return std::ranges::find(list, word) != list.end();
}

// An initializer list would copy.
std::vector<Term> list_of(Term a) {
  std::vector<Term> list;
  list.push_back(std::move(a));
  return list;
}

size_t count_terms(const Term& term) {
  size_t count = 1;
  for (const Term& operand : term.operands) count += count_terms(operand);
  for (const syntax::Range& range : term.ranges)
    count += count_terms(range.lo) + count_terms(range.hi) + (range.step ? count_terms(*range.step) : 0);
  return count;
}

std::vector<Term> pair_of(Term a, Term b) {
  std::vector<Term> both = list_of(std::move(a));
  both.push_back(std::move(b));
  return both;
}

// For a decimal that is far from one.
bool is_below_one(std::string_view text) {
  const size_t end = std::min(text.find_first_of("eE"), text.size());
  auto magnitude =
      static_cast<double>(std::min(text.find('.'), end)) - static_cast<double>(text.find_first_not_of("0."));
  if (end < text.size()) magnitude += std::strtod(std::string(text.substr(end + 1)).c_str(), nullptr);
  return magnitude < 0;
}

}  // namespace

TermParser::TermParser(std::shared_ptr<const SourceFile> file) : file_(std::move(file)), tokens_(tokenize(file_)) {}

TermParser::Nesting::Nesting(TermParser& parser) : depth_(parser.depth_) {
  limits::kNesting.check(depth_ + 1, parser.here());
  ++depth_;
}

const Token& TermParser::peek(size_t ahead) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }

Span TermParser::here() const { return {file_, peek().begin, peek().begin + peek().text.size()}; }

Span TermParser::since(size_t begin) const {
  const Token& last = tokens_[at_ - 1];
  return {file_, begin, last.begin + last.text.size()};
}

std::string TermParser::take() { return std::string(tokens_[at_++].text); }

bool TermParser::skip(std::string_view text) {
  if (peek().text != text) return false;
  ++at_;
  return true;
}

void TermParser::expected(const std::string& what, std::string hint) const {
  // The words of a // comment parse as a division, and fail a token or two later.
  for (size_t back = 0; back <= std::min<size_t>(at_, 3); ++back) {
    const Token& token = tokens_[at_ - back];
    if (token.text == "//" &&
        (token.starts_line || back == 0 ||
         tokens_[at_ - back + 2 < tokens_.size() ? at_ - back + 2 : at_].kind == Token::Kind::Name)) {
      throw slashes_error({file_, token.begin, token.begin + 2});
    }
  }
  const std::string found = at_end() ? "the end of the file" : fmt::format("'{}'", peek().text);
  if (hint.empty() && (peek().text == "if" || peek().text == "else"))
    hint = "to choose between two values, write select(condition, a, b)";
  throw Error(ErrorKind::Syntax, fmt::format("expected {}, found {}", what, found), here(), hint);
}

void TermParser::expect(std::string_view text) {
  if (!skip(text)) expected(fmt::format("'{}'", text));
}

std::string TermParser::name() {
  if (peek().kind != Token::Kind::Name || among(kReserved, peek().text)) expected("a name");
  return take();
}

void TermParser::listed(std::string_view close, const std::function<void()>& item) {
  const Nesting nesting(*this);
  while (!skip(close)) {
    item();
    if (peek().text != close && !skip(",")) expected(fmt::format("',' or '{}'", close));
  }
}

Term TermParser::node(Term::Kind kind, std::string text, size_t begin, std::vector<Term> operands) const {
  Term term{.kind = kind, .text = std::move(text), .where = since(begin), .operands = std::move(operands)};
  for (const Term& operand : term.operands) term.height = std::max(term.height, operand.height + 1);
  limits::kTermHeight.check(term.height, here());
  return term;
}

Term TermParser::expression() { return binary(0); }

Term TermParser::expressions() {
  const size_t begin = peek().begin;
  std::vector<Term> all = list_of(expression());
  while (skip(",")) {
    limits::kOperands.check(all.size() + 1, here());
    all.push_back(expression());
  }
  return all.size() == 1 ? std::move(all[0]) : node(Term::Kind::Several, "", begin, std::move(all));
}

Term TermParser::binary(size_t level) {
  if (level == kLevels.size()) return atom();
  if (level == kComparisonLevel) return comparison();
  const size_t begin = peek().begin;
  Term left = binary(level + 1);
  while (among(kLevels.at(level), peek().text)) {
    std::string op = take();
    left = node(Term::Kind::Binary, std::move(op), begin, pair_of(std::move(left), binary(level + 1)));
  }
  return left;
}

Term TermParser::comparison() {
  const size_t begin = peek().begin;
  if (skip("not")) {
    const Nesting nesting(*this);
    return node(Term::Kind::Unary, "not", begin, list_of(comparison()));
  }
  Term left = binary(kComparisonLevel + 1);
  if (!among(kLevels[kComparisonLevel], peek().text)) return left;
  Term result;
  for (bool first = true; among(kLevels[kComparisonLevel], peek().text); first = false) {
    std::string op = take();
    Term right = binary(kComparisonLevel + 1);
    // The middle of a < b < c stands in both links.
    Term next;
    if (among(kLevels[kComparisonLevel], peek().text)) {
      limits::kRepeatedTerms.check(repeated_terms_ += count_terms(right), right.where);
      next = right;
    }
    const size_t from = left.where.begin;
    Term link = node(Term::Kind::Binary, std::move(op), from, pair_of(std::move(left), std::move(right)));
    result =
        first ? std::move(link) : node(Term::Kind::Binary, "and", begin, pair_of(std::move(result), std::move(link)));
    left = std::move(next);
  }
  return result;
}

Term TermParser::number() {
  Term term{.where = here()};
  std::string text = take();
  if (text.ends_with('j')) text.pop_back();
  const bool hex = text.starts_with("0x");
  if (!hex && text.find_first_of(".eE") != std::string::npos) {
    double value = 0;
    const auto status = std::from_chars(text.data(), text.data() + text.size(), value).ec;
    if (status == std::errc::result_out_of_range)
      value = is_below_one(text) ? 0 : std::numeric_limits<double>::infinity();
    term.literal = value;
    return term;
  }
  __int128 value = 0;
  for (const char digit : text.substr(hex ? 2 : 0)) {
    if (value >> 120 != 0)
      throw Error(ErrorKind::Type, "no integer type can hold this literal", term.where,
                  "write it as a float, such as 1e40");
    value = (value * (hex ? 16 : 10)) + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
  }
  term.literal = value;
  return term;
}

Term TermParser::atom() {
  const size_t begin = peek().begin;
  if (peek().kind == Token::Kind::Number)
    return peek().text.ends_with('j') ? node(Term::Kind::Unary, "j", begin, list_of(number())) : number();
  if (skip("inf")) return {.where = since(begin), .literal = std::numeric_limits<double>::infinity()};
  if (peek().text == "true" || peek().text == "false") {
    const Term bit{.where = here(), .literal = __int128{take() == "true" ? 1 : 0}};
    return node(Term::Kind::Call, "bool", begin, {bit});
  }
  if (peek().text == "-" || peek().text == "~") {
    const Nesting nesting(*this);
    std::string op = take();
    return node(Term::Kind::Unary, std::move(op), begin, list_of(atom()));
  }
  if (skip("(")) {
    const Nesting nesting(*this);
    Term inner = expression();
    expect(")");
    return inner;
  }
  if (peek().kind != Token::Kind::Name || among(kReserved, peek().text)) expected("an expression");
  std::string text = take();
  while (in_schedule_ && skip(".")) text += "." + name();
  if (skip("(")) return call(std::move(text), begin);
  return node(Term::Kind::Name, std::move(text), begin, subscripts());
}

Term TermParser::call(std::string function, size_t begin) {
  std::vector<Term> operands;
  std::vector<syntax::Range> over;
  listed(")", [&] {
    limits::kOperands.check(operands.size() + 1, here());
    operands.push_back(expression());
    if (operands.size() > 1 || !skip("for")) return;
    over = ranges();
    if (!skip("if")) return;
    operands.push_back(expression());
    if (peek().text != ")") expected("')'", "a filter comes after all of the ranges; join several with and");
  });
  Term term =
      node(over.empty() ? Term::Kind::Call : Term::Kind::Reduction, std::move(function), begin, std::move(operands));
  for (const syntax::Range& range : over)
    term.height =
        std::max({term.height, range.lo.height + 1, range.hi.height + 1, range.step ? range.step->height + 1 : 0});
  term.ranges = std::move(over);
  return term;
}

void TermParser::step(syntax::Range& range) {
  if (skip("step")) range.step = expression();
}

Term TermParser::subscript() {
  const size_t begin = peek().begin;
  const std::string both_ends = "write both ends, as in 1..N, or .. alone for the whole dimension";
  syntax::Range range{.is_whole = skip("..")};
  if (peek().text == ":") expected("an index", "a slice is written 1..N, and the whole dimension ..");
  if (!range.is_whole) {
    range.lo = expression();
    if (peek().text == ":") expected("',' or ']'", "a slice is written 1..N, and the whole dimension ..");
    if (!skip("..")) return std::move(range.lo);
    if (peek().text == "," || peek().text == "]") expected("the end of the slice", both_ends);
    range.hi = expression();
  }
  step(range);
  if (range.is_whole && peek().text != "," && peek().text != "]") expected("',' or ']'", both_ends);
  Term slice = node(Term::Kind::Slice, "", begin, {});
  slice.height = std::max({range.lo.height, range.hi.height, range.step ? range.step->height : 0}) + 1;
  slice.ranges.push_back(std::move(range));
  return slice;
}

std::vector<Term> TermParser::subscripts() {
  std::vector<Term> indices;
  if (!skip("[")) return indices;
  listed("]", [&] {
    limits::kRank.check(indices.size() + 1, here());
    indices.push_back(subscript());
  });
  if (peek().text == "[")
    throw Error(ErrorKind::Syntax, "indices go in one pair of brackets", here(), "write A[i, j], not A[i][j]");
  return indices;
}

Term TermParser::table() {
  const size_t begin = peek().begin;
  if (!skip("[")) return expression();
  std::vector<Term> rows;
  listed("]", [&] { rows.push_back(table()); });
  return node(Term::Kind::List, "", begin, std::move(rows));
}

std::vector<syntax::Range> TermParser::ranges() {
  std::vector<syntax::Range> found;
  while (found.empty() || (skip(",") && peek().text != ")")) {
    limits::kLoops.check(found.size() + 1, here());
    syntax::Range& range = found.emplace_back();
    range.name = name();
    expect("in");
    range.reversed = peek().text == "reversed" && peek(1).text == "(";
    if (range.reversed) at_ += 2;
    range.lo = expression();
    if (range.lo.kind == Term::Kind::Call && range.lo.text == "range" && peek().text != "..")
      throw Error(ErrorKind::Syntax, "there is no range function", range.lo.where, "write the range as 0..N");
    if (!skip("..")) expected("'..', as in 0..N");
    range.hi = expression();
    step(range);
    if (range.reversed) expect(")");
    if (range.reversed && peek().text == "step") expected("the end of the range", "write reversed(0..N step 2)");
  }
  return found;
}

}  // namespace plait
