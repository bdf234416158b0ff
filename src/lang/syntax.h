// The tree that the parser builds. Names are not resolved and nothing has a type yet.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/error.h"
#include "support/scalar.h"

namespace plait::syntax {

// Integer literals are exact; the others are doubles.
using Literal = std::variant<__int128, double>;

struct Range;

struct Term {
  enum class Kind : uint8_t {
    Literal,
    Name,       // text[operands...]; in a schedule the text may have dots
    Call,       // text(operands...)
    Reduction,  // text(operands[0] for ranges... if operands[1])
    Unary,      // j stands for the suffix of an imaginary literal
    Binary,
    List,     // [operands...]
    Slice,    // ranges[0], among an array's indices
    Several,  // operands[0], operands[1], ...
    Keyword,  // text = operands[0], among a directive's arguments
  };
  Kind kind = Kind::Literal;
  std::string text;
  Span where;
  Literal literal;
  std::vector<Term> operands;
  std::vector<Range> ranges;
  int height = 0;

  [[nodiscard]] bool is_bare_name() const { return kind == Kind::Name && operands.empty(); }
};

struct Range {
  std::string name;
  Term lo;
  Term hi;
  bool reversed = false;
  bool is_whole = false;  // a slice with no bounds
  std::optional<Term> step;
};

struct Declaration {
  std::string name;
  Span where;
  std::optional<Scalar> scalar;  // absent for a size, or a constant with no type
  std::vector<Term> extents;
  bool inout = false;
  bool is_const = false;
  bool is_untyped = false;  // it takes the type of its value
};

struct Statement {
  enum class Kind : uint8_t {
    Numerics,
    Require,
    Assert,
    Const,
    Let,
    Var,
    View,
    Assign,
    For,
    While,
    Break,
    If,
    Instance
  };
  Kind kind = Kind::Assign;
  Span where;
  std::string label;
  std::string text;  // the assignment's operator, or the numerics
  Declaration declared;
  std::vector<Term> targets;  // those of a let are its names, with their dimensions
  Term value;
  bool has_value = true;  // a var may have none
  std::vector<Range> ranges;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

// `rank` is a definition's place in its module: it sees only those of lower rank.
struct Constant {
  Statement statement;
  size_t rank = 0;
};

struct Function {
  std::vector<Declaration> arguments;
  std::vector<Scalar> results;  // empty if they take their types from the call
  std::vector<Statement> body;
  Term value;
  size_t rank = 0;
};

struct Kernel {
  std::string name;
  Span where;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Statement> body;
  size_t rank = 0;
};

struct ScheduleItem {
  enum class Kind : uint8_t { Param, Require, Specialize, Directive };
  Kind kind = Kind::Directive;
  std::string name;  // the param or the stage
  Span where;
  Term value;                 // the default, the condition or the call
  std::vector<Term> choices;  // a param's
};

struct Schedule {
  std::string name;
  std::string kernel;
  Span where;
  std::vector<ScheduleItem> items;
};

}  // namespace plait::syntax
