// Exact answers to questions about integer indices. This is the only door to isl.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/algorithm.h"

namespace plait {

// There are values of `vars` for which the condition holds.
struct Exists {
  Exprs vars;
  Expr condition;
};

// Can `condition` hold while none of `unless` does? What is not affine may take any value in its range.
struct Question {
  Expr condition;
  std::vector<Exists> unless;
};

// A value for each variable and unknown of a question.
class Point {
 public:
  explicit Point(ExprMap<Expr> values) : values_(std::move(values)) {}
  // Variables that the question left free count as 0.
  [[nodiscard]] int64_t operator()(const Expr& index) const;
  [[nodiscard]] std::vector<int64_t> operator()(const Exprs& indices) const;

  bool is_exact = true;  // no unknown of the question stands for data or a product

 private:
  ExprMap<Expr> values_;
};

// Each question has a budget of its own, and draws on the thread's too. Past either, the answer is a limit error.
class Solver {
 public:
  // The preconditions are part of every question, and the sizes are made as small as possible in examples.
  explicit Solver(const Signature& signature);
  ~Solver();
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  [[nodiscard]] bool possible(const Question& question) const;
  // A small example, if the answer is yes.
  [[nodiscard]] std::optional<Point> example(const Question& question) const;
  // The same condition without its quantifier, simplified by what is given.
  [[nodiscard]] Expr eliminate(const Exists& exists) const;

  // For a caller that wants only verdicts: without this, an example says nothing.
  bool finds_examples = true;

 private:
  class Query;
  struct Context;
  Expr given_;
  Exprs sizes_;
  std::unique_ptr<Context> context_;
};

}  // namespace plait
