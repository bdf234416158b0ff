// Resolves names in expressions and gives them types. Statements that it must add go to the algorithm being built.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ir/algorithm.h"
#include "lang/module.h"
#include "lang/value.h"
#include "lang/value_range.h"

namespace plait {

// A buffer, or the slice of it that starts with `prefix`.
struct View {
  std::string buffer;
  Exprs prefix;
  bool writable = false;
};

using Meaning = std::variant<Value, View>;

// The names that one place in the text can see.
struct Scope {
  std::map<std::string, Meaning> names;
  const Scope* parent = nullptr;
  size_t rank = 0;  // of the definition that it is part of

  [[nodiscard]] Scope child() const { return {.parent = this, .rank = rank}; }
};

// A reduction in the form that statements take.
struct Reduction {
  std::vector<Range> loops;
  Op combine = Op::Add;
  Expr start;
  std::function<Expr(const Expr& total)> step;
  std::string helper;
};

class Checker {
 public:
  Checker(const Module& module, const Bindings& bindings);

  Value value(const syntax::Term& term, const Scope& scope);
  Expr index(const syntax::Term& term, const Scope& scope, const std::string& role);

 protected:
  // Counts a term, statement or directive each time that it is expanded.
  void count_term(const Span& where);
  [[nodiscard]] const Meaning* find(const std::string& name, const Scope& scope) const;
  // `hint` is for a name that is not defined, and is close to none that is.
  const Meaning& resolve(const syntax::Term& name, const Scope& scope, const std::string& hint = "") const;
  [[nodiscard]] Exprs extents_of(const View& view) const;
  [[nodiscard]] bool reads_mutable(const Expr& e) const;
  Exprs cell(const View& view, const syntax::Term& place, const Scope& scope);
  Meaning constant(const syntax::Statement& statement, const Scope& scope);
  Reduction reduction(const syntax::Term& term, const Scope& scope);
  // `total op term`, with the one fused case of the language.
  std::function<Expr(const Expr&)> accumulation(const std::string& op, const syntax::Term& term, const Scope& scope,
                                                std::optional<Scalar>& type);

  Expr fresh_variable(const std::string& name);
  Buffer& add_buffer(Buffer buffer);
  // Opens a loop: binds its name in `scope`, and returns it for the caller to keep.
  Range open_range(const syntax::Range& range, Scope& scope);
  // `e` as it is at this point of the program, even if what it reads is written later.
  Expr frozen(const Expr& e, const Span& where);

  // A statement inside the present loops and conditions, with `own` loops of its own.
  [[nodiscard]] Statement statement_here(const std::string& stage, const Span& where,
                                         const std::vector<Range>& own) const;
  void emit(Statement statement);
  void emit_reduction(Statement statement, const Reduction& reduction);
  // Adds a let over `dimensions`. Its value is a plain expression or a reduction.
  View emit_let(const std::string& stage, const Span& where, const Exprs& dimensions,
                const std::variant<Expr, Reduction>& value);
  // Adds a let of the compiler's own, over every open dimension, and returns its value at the present point.
  Expr emit_hidden_let(const std::string& stage, const Span& where, std::variant<Expr, Reduction> value);

  const Module& module_;
  Algorithm algorithm_;
  IndexMaker indices_;
  std::vector<Range> loops_;  // the for loops around the present statement
  Exprs open_dimensions_;     // the statement's own dimensions, and the counters of the reductions being read
  Expr condition_ = boolean(true);
  bool relaxed_ = false;

 private:
  Value read(const syntax::Term& term, const Scope& scope);
  // An operand of select, and or or, which is read only where `test` has the value `wanted`.
  Value lazy_value(const syntax::Term& term, const Scope& scope, const Value& test, bool wanted);
  // Where the present term is read. A let that is made for it runs elsewhere too, and must not fail a check there.
  [[nodiscard]] Expr where_needed() const;
  Value binary(const syntax::Term& term, const Scope& scope);
  Value call(const syntax::Term& term, const Scope& scope);
  Value call_function(const syntax::Function& function, const syntax::Term& term, const Scope& scope);
  Value reinterpret(const syntax::Term& term, const Scope& scope);
  Value nested_reduction(const syntax::Term& term, const Scope& scope);
  void find_position(const syntax::Term& term, Reduction& reduction);
  View table(const syntax::Statement& statement, const Scope& scope);

  const Bindings& bindings_;
  std::map<std::string, std::pair<Meaning, size_t>> constants_;
  std::vector<std::pair<Expr, bool>> lazy_tests_;
  size_t names_made_ = 0;
  size_t terms_seen_ = 0;
  size_t depth_ = 0;
  size_t position_depth_ = 0;
};

}  // namespace plait
