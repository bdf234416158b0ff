#include "lang/lexer.h"

#include <fmt/format.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>
#include <array>
#include <bit>

#include "lang/limits.h"

namespace plait {
namespace {

constexpr std::array<std::string_view, 13> kPairs = {
    "..", "->", "//", "<<", ">>", "+=", "-=", "*=", "/=", "==", "!=", "<=", ">="};
constexpr std::string_view kSingles = "()[]{},:.=+-*/%<>|^&~";

struct Mistake {
  std::string_view text;
  std::string_view cause;
  std::string_view fix;
};

constexpr std::array kMistakes = std::to_array<Mistake>({
    {"\u201c", "a curly quote", "use the straight quote \""},
    {"\u201d", "a curly quote", "use the straight quote \""},
    {"\u2018", "a curly quote", "use the straight quote \""},
    {"\u2019", "a curly quote", "use the straight quote \""},
    {"'", "a single quote", "paths go between double quotes"},
    {"\u2212", "a typographic minus sign", "use -"},
    {"\u2013", "a dash", "use -"},
    {"\u00d7", "a multiplication sign", "use *"},
    {"\u2026", "an ellipsis", "a range is written 0..N"},
    {"\u00a0", "a no-break space", "use a plain space"},
    {"\u202f", "a no-break space", "use a plain space"},
    {"\u2009", "a thin space", "use a plain space"},
    {"\u3000", "an ideographic space", "use a plain space"},
    {"\u200b", "an invisible zero-width space", "delete it"},
    {"\u2014", "a dash", "use -"},
    {"\u00b7", "a multiplication dot", "use *"},
    {"\u00f7", "a division sign", "use / for floats, and // for integers"},
    {"\u2264", "the sign \u2264", "use <="},
    {"\u2265", "the sign \u2265", "use >="},
    {"\u2260", "the sign \u2260", "use !="},
    {"\u2192", "an arrow", "use ->"},
    {"/*", "a C comment", "comments start with #"},
    {"&&", "'&&'", "write and"},
    {"||", "'||'", "write or"},
    {"**", "'**'", "write pow(x, y), or x * x"},
    {"!", "'!'", "write not"},
    {"?", "'?'", "write select(condition, a, b)"},
});
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_hex_digit(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }
bool is_word_part(char c) { return is_letter(c) || is_digit(c); }

// The character that `text` starts with, by its number, since it may be invisible or look like another.
// Empty if this is not UTF-8 text.
std::string first_character(std::string_view text) {
  if (text[0] > ' ' && text[0] < 0x7f) return fmt::format("'{}'", text[0]);
  const auto* at = reinterpret_cast<const llvm::UTF8*>(text.data());
  llvm::UTF32 code = 0;
  llvm::convertUTF8Sequence(&at, at + text.size(), &code, llvm::strictConversion);
  return code == 0 ? "" : fmt::format("character U+{:04X}", code);
}

class Lexer {
 public:
  explicit Lexer(std::shared_ptr<const SourceFile> file) : file_(std::move(file)), text_(file_->text) {}

  std::vector<Token> run() {
    while (true) {
      const bool starts_line = skip_blanks() || tokens_.empty();
      const size_t begin = at_;
      const Token::Kind kind = at_ == text_.size() ? Token::Kind::End : scan();
      tokens_.push_back({kind, text_.substr(begin, at_ - begin), begin, starts_line});
      if (kind == Token::Kind::End) return std::move(tokens_);
      limits::kTokens.check(tokens_.size(), {file_, begin, at_});
      if (kind == Token::Kind::Name) limits::kNameLength.check(at_ - begin, {file_, begin, at_});
    }
  }

 private:
  [[nodiscard]] char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }

  void skip_while(bool (*test)(char)) {
    while (test(peek())) ++at_;
  }

  // Returns whether a line ended.
  bool skip_blanks() {
    bool newline = false;
    while (at_ < text_.size()) {
      if (peek() == '#') {
        at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
      } else if (std::string_view(" \t\r\n\f\v;").find(peek()) != std::string_view::npos) {
        newline = newline || peek() == '\n';
        ++at_;
      } else if (text_.substr(at_).starts_with(kByteOrderMark)) {
        at_ += kByteOrderMark.size();  // left where two files were joined
      } else {
        break;
      }
    }
    return newline;
  }

  // A // earlier on the line that starts it, or that only words follow, was surely meant to start a comment.
  void blame_comment(size_t fault) const {
    const size_t line = text_.rfind('\n', fault) + 1;
    const bool is_in_a_word = text_[fault] == '\'' || (text_[fault] & 0x80) != 0;
    size_t words = 0;
    bool has_only_words = true;
    for (auto token = tokens_.rbegin(); token != tokens_.rend() && token->begin >= line; ++token) {
      if (token->text == "//" && (token->starts_line || (has_only_words && (words > 1 || is_in_a_word))))
        throw slashes_error({file_, token->begin, token->begin + 2});
      words += token->kind == Token::Kind::Name ? 1 : 0;
      has_only_words = has_only_words && (token->kind != Token::Kind::Symbol || token->text == ",");
    }
  }

  [[noreturn]] void fail(size_t begin, size_t end, const std::string& message, const std::string& hint) const {
    blame_comment(begin);
    throw Error(ErrorKind::Syntax, message, {file_, begin, end}, hint);
  }

  Token::Kind scan() {
    if (is_letter(peek())) {
      skip_while(is_word_part);
      return Token::Kind::Name;
    }
    if (is_digit(peek())) return number();
    if (peek() == '.' && is_digit(peek(1))) fail(at_, at_ + 2, "a number starts with a digit", "write 0.5, not .5");
    return peek() == '"' ? string() : symbol();
  }

  Token::Kind number() {
    const size_t begin = at_;
    if (peek() == '0' && peek(1) == 'x' && is_hex_digit(peek(2))) {
      at_ += 2;
      skip_while(is_hex_digit);
    } else {
      skip_while(is_digit);
      if (peek() == '.' && peek(1) != '.') {
        ++at_;
        skip_while(is_digit);
      }
      const size_t sign = peek(1) == '-' || peek(1) == '+' ? 1 : 0;
      if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
        at_ += 1 + sign;
        skip_while(is_digit);
      }
    }
    if (peek() == '_' && is_digit(peek(1))) fail(at_, at_ + 1, "a number has no separators", "write 1000, not 1_000");
    if (peek() == 'j' && !is_word_part(peek(1))) ++at_;
    if (is_letter(peek())) {
      const std::string_view digits = text_.substr(begin, at_ - begin);
      skip_while(is_word_part);
      fail(begin, at_, "a number takes no suffix",
           fmt::format("write {}: a literal takes the type of what it meets", digits));
    }
    return Token::Kind::Number;
  }

  Token::Kind string() {
    const size_t close = text_.find_first_of("\"\n", at_ + 1);
    if (close == std::string_view::npos || text_[close] != '"')
      fail(at_, at_ + 1, "this quote is never closed", "end the path with \"");
    at_ = close + 1;
    return Token::Kind::String;
  }

  Token::Kind symbol() {
    const std::string_view rest = text_.substr(at_);
    if (std::ranges::find(kPairs, rest.substr(0, 2)) != kPairs.end()) {
      at_ += 2;
      return Token::Kind::Symbol;
    }
    for (const Mistake& mistake : kMistakes) {
      if (rest.starts_with(mistake.text)) {
        fail(at_, at_ + mistake.text.size(), fmt::format("{} is not part of the language", mistake.cause),
             std::string(mistake.fix));
      }
    }
    if (kSingles.find(peek()) == std::string_view::npos) {
      const std::string character = first_character(rest);
      if (character.empty())
        fail(at_, at_ + 1, "the file is not UTF-8 text", "if it is in UTF-16 or Latin-1, save it as UTF-8");
      fail(at_, at_ + 1, "unexpected " + character,
           "names, numbers and operators are ASCII; other characters belong in comments and paths");
    }
    ++at_;
    return Token::Kind::Symbol;
  }

  std::shared_ptr<const SourceFile> file_;
  std::string_view text_;
  size_t at_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

Error slashes_error(const Span& slashes) {
  return {ErrorKind::Syntax, "// divides; it does not start a comment", slashes, "comments start with #"};
}

std::vector<Token> tokenize(const std::shared_ptr<const SourceFile>& file) { return Lexer(file).run(); }

}  // namespace plait
