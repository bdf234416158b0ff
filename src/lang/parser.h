// Tokens to syntax trees, by recursive descent.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lang/lexer.h"
#include "lang/syntax.h"

namespace plait {

// Reads expressions, and keeps the place in the tokens.
class TermParser {
 public:
  explicit TermParser(std::shared_ptr<const SourceFile> file);

  syntax::Term expression();
  [[nodiscard]] bool at_end() const { return peek().kind == Token::Kind::End; }
  [[noreturn]] void expected(const std::string& what, std::string hint = "") const;

 protected:
  // Counts one level of brackets or blocks while it lives.
  class Nesting {
   public:
    explicit Nesting(TermParser& parser);
    ~Nesting() { --depth_; }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;

   private:
    size_t& depth_;
  };

  [[nodiscard]] const Token& peek(size_t ahead = 0) const;
  [[nodiscard]] Span here() const;
  // From `begin` to the end of the last token taken.
  [[nodiscard]] Span since(size_t begin) const;
  std::string take();
  bool skip(std::string_view text);
  void expect(std::string_view text);
  std::string name();
  // Items with commas between them, up to and including `close`.
  void listed(std::string_view close, const std::function<void()>& item);

  syntax::Term atom();
  // One expression, or several with commas between them.
  syntax::Term expressions();
  syntax::Term table();
  std::vector<syntax::Term> subscripts();
  std::vector<syntax::Range> ranges();
  [[nodiscard]] syntax::Term node(syntax::Term::Kind kind, std::string text, size_t begin,
                                  std::vector<syntax::Term> operands) const;

  bool in_schedule_ = false;  // names may have dots

 private:
  syntax::Term binary(size_t level);
  syntax::Term comparison();
  syntax::Term call(std::string function, size_t begin);
  syntax::Term number();
  syntax::Term subscript();
  void step(syntax::Range& range);

  std::shared_ptr<const SourceFile> file_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  size_t depth_ = 0;
  size_t repeated_terms_ = 0;
};

// Reads the definitions of a file, one at a time.
class FileParser : public TermParser {
 public:
  using TermParser::TermParser;

  struct Import {
    std::string path;
    Span where;
  };
  struct NamedFunction {
    std::string name;
    Span where;
    syntax::Function function;
  };
  using Definition = std::variant<Import, syntax::Constant, NamedFunction, syntax::Kernel, syntax::Schedule>;

  Definition definition();

 private:
  NamedFunction function();
  syntax::Kernel kernel();
  syntax::Schedule schedule();
  void schedule_item(std::vector<syntax::ScheduleItem>& items);
  syntax::Term directive_call();
  void function_body(syntax::Function& function);
  std::vector<syntax::Declaration> arguments(bool may_be_untyped = false);
  syntax::Declaration declaration(bool may_be_size);
  Scalar scalar();
  std::vector<syntax::Statement> block();
  syntax::Statement statement();
  void constant(syntax::Statement& statement);
  // Takes a word that starts a statement, unless it is the name of what is assigned to.
  bool skip_word(std::string_view word);
  syntax::Term place();
  void let(syntax::Statement& statement);
  void var(syntax::Statement& statement);
  void branch(syntax::Statement& statement);
  void assignment(syntax::Statement& statement);

  bool in_function_ = false;
  size_t items_ = 0;  // statements and directives
};

}  // namespace plait
