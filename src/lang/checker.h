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

// A buffer, or the part of it whose indices start with `prefix` and end with `suffix`.
struct View {
  std::string buffer;
  Exprs prefix;
  bool writable = false;
  Exprs suffix;
  std::shared_ptr<const View> imag;  // for complex elements; the rest is then their real parts
};

// A var or a let with dimensions in the body of a fn. It has no storage: its elements are the values that they hold.
struct Local {
  Scalar scalar = Scalar::F32;
  std::vector<int64_t> shape;
  std::vector<std::optional<Value>> elements;  // absent until they are sure to be set
  Exprs point;                                 // a let has one element, in these variables
};

using Meaning = std::variant<Value, View, std::shared_ptr<Local>>;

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

// A reduction of the text: one of those for each part of its value, or none if it takes more than that.
struct Reduced {
  std::vector<Reduction> parts;
  Value value;
};

std::string counted(size_t count, const std::string& one, const std::string& many);
// Whether a break among `body` leaves the loop around it.
bool has_break(const std::vector<syntax::Statement>& body);

class Checker {
 public:
  Checker(const Module& module, const Bindings& bindings);

  Value value(const syntax::Term& term, const Scope& scope);
  Expr index(const syntax::Term& term, const Scope& scope, const std::string& role);

 protected:
  // How a range's counter must run.
  enum class Counting : uint8_t { AsWritten, Upwards, FromZero };

  // check_terms.cpp

  // Counts a term, statement or directive each time that it is expanded.
  void count_term(const Span& where);
  [[nodiscard]] const Meaning* find(const std::string& name, const Scope& scope) const;
  // `hint` is for a name that is not defined, and is close to none that is.
  const Meaning& resolve(const syntax::Term& name, const Scope& scope, const std::string& hint = "") const;
  // A list of terms, or a call with several results, that must give `count` values.
  std::vector<Value> values(const syntax::Term& term, const Scope& scope, size_t count);
  [[nodiscard]] Scalar type_of(const View& view) const;
  [[nodiscard]] size_t rank_of(const View& view) const;
  [[nodiscard]] Exprs extents_of(const View& view) const;
  [[nodiscard]] bool reads_mutable(const Expr& e) const;
  Exprs subscripts(const syntax::Term& place, size_t rank, const Scope& scope);
  // The load of each of an element's parts.
  [[nodiscard]] Exprs element(const View& view, const Exprs& indices) const;
  Exprs element(const View& view, const syntax::Term& place, const Scope& scope);
  Meaning constant(const syntax::Statement& statement, const Scope& scope);

  // check_reductions.cpp

  Reduced reduction(const syntax::Term& term, const Scope& scope);
  Addend addend(const std::string& op, const syntax::Term& term, const Scope& scope);

  // emit_statements.cpp

  std::string fresh_name(const std::string& name);
  Expr fresh_variable(const std::string& name) { return variable(fresh_name(name)); }
  Buffer& add_buffer(Buffer buffer);
  void require(const Expr& condition, const std::string& message, const Span& where, const std::string& hint = "");
  // `index` under a run-time check that it lies in lo..=hi.
  static Expr ensured(const Expr& index, const Expr& lo, const Expr& hi, const Span& where);
  // Opens a loop: binds its name in `scope`, and returns it for the caller to keep.
  Range open_range(const syntax::Range& range, Scope& scope, Counting counting = Counting::AsWritten);
  // A range's bound or step, as it is at this point of the program. Where the statement does not run, it is `idle`.
  Expr range_bound(const syntax::Term& term, const Scope& scope, int64_t idle = 0);
  // How many values `range` takes, given its bounds, and its value at step `number`.
  struct Steps {
    Expr count;
    std::function<Expr(const Expr& number)> value;
  };
  Steps steps_of(const syntax::Range& range, const Expr& lo, const Expr& hi, const Scope& scope);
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
  // The same over every open dimension, with counters of its own.
  View emit_let_apart(const std::string& stage, const Span& where, std::variant<Expr, Reduction> value);
  // Adds such a let of the compiler's own, and returns its value at the present point.
  Expr emit_hidden_let(const std::string& stage, const Span& where, std::variant<Expr, Reduction> value);

  Expr bound_of(Expr limit, const Span& where, int64_t idle = 0);
  // A bound of a slice, or an extent. Lets that only name arithmetic on counters and sizes stand for that there.
  Expr through_lets(const Expr& index);

  const Module& module_;
  Algorithm algorithm_;
  IndexMaker indices_;
  std::vector<Range> loops_;  // the for loops around the present statement
  Exprs open_dimensions_;     // the statement's own dimensions, and the counters of the reductions being read
  Expr condition_ = boolean(true);
  bool relaxed_ = false;

 private:
  std::map<std::string, Expr> index_lets_;

  friend class FunctionBody;

  Value read(const syntax::Term& term, const Scope& scope);
  // An operand of select, and or or, which is read only where `test` has the value `wanted`.
  Value lazy_value(const syntax::Term& term, const Scope& scope, const Value& test, bool wanted);
  // Where the present term is read. A let that is made for it runs elsewhere too, and must not fail a check there.
  [[nodiscard]] Expr where_needed() const;
  Value binary(const syntax::Term& term, const Scope& scope);
  [[nodiscard]] const syntax::Function* function_for(const syntax::Term& term, const Scope& scope) const;
  Value call(const syntax::Term& term, const Scope& scope);
  Value checked_index(const syntax::Term& term, const Scope& scope);
  Value call_with_type(const syntax::Term& term, const Scope& scope);
  View table(const syntax::Statement& statement, const Scope& scope);

  // check_functions.cpp
  std::vector<Value> call_function(const syntax::Function& function, const syntax::Term& term, const Scope& scope);
  Value read_local(const Local& local, const syntax::Term& term, const Scope& scope);

  // check_reductions.cpp
  Reduced position(const syntax::Term& term, Reduction extreme, const Expr& candidate, const Expr& filter);
  Reduced plain_reduced(std::vector<Reduction> parts, const Span& where) const;
  Reduced tree(std::vector<Reduction> parts, const Span& where) const;
  Exprs carried_together(std::span<const Range> loops, const Exprs& starts,
                         const std::function<Exprs(const Exprs&)>& step);

  const Bindings& bindings_;
  std::map<std::string, std::pair<Meaning, size_t>> constants_;
  std::vector<std::pair<Expr, bool>> lazy_tests_;
  ExprSet required_;
  size_t names_made_ = 0;
  size_t terms_seen_ = 0;
  size_t depth_ = 0;
  size_t position_depth_ = 0;
  size_t open_folds_ = 0;  // loops of a fn, whose state no statement can see
};

}  // namespace plait
