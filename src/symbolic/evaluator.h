// Expressions of any phase, evaluated on terms.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "ir/tree_sums.h"
#include "symbolic/term.h"

namespace plait::symbolic {

// The code did what no code may.
struct Fault {
  std::string message;
};
// The call ended in an input error.
struct Failure {
  std::string message;
};

// An expression with its names resolved.
struct Code {
  const Node* node = nullptr;
  std::vector<Code*> args;
  size_t slot = 0;             // of a variable or a buffer
  Code* definition = nullptr;  // of a transcendental function, in the variables `formals`
  std::vector<size_t> formals;
  int uses = 0;
  uint64_t evaluated_at = 0;
  std::vector<Term> lanes;    // its last value
  std::vector<Term> members;  // the same, if it is a tuple
};

class Evaluator {
 public:
  // Lazy operators evaluate only what they need, and a limit error ends a run of more than `most_steps` operations.
  Evaluator(Algebra& algebra, bool is_lazy, int64_t most_steps)
      : algebra_(algebra), is_lazy_(is_lazy), steps_left_(most_steps) {}
  virtual ~Evaluator() = default;
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

 protected:
  using Lanes = std::vector<Term>;

  Code& compile(const Expr& e);
  size_t slot_of_variable(const std::string& name);
  size_t slot_of_buffer(const std::string& name);
  Term scalar(Code& code);
  // Valid until the next change.
  const Lanes& vector(Code& code);
  Term lane(Code& code, size_t number) { return code.node->lanes == 1 ? scalar(code) : vector(code)[number]; }
  int64_t index(Code& code) { return scalar(code).sample; }
  // Variables or memory have changed.
  void note_change() { ++now_; }
  void spend(int64_t steps = 1);
  TreeTotal<Term> new_tree(const Expr& step);
  // What memory holds before anything is written to it.
  static Term junk(Scalar scalar, uint64_t place);

  // One lane of a Load or a Gather.
  virtual Term read(Code& code, size_t lane) = 0;
  virtual int64_t field(const Node& node) = 0;

  std::vector<Lanes> variables_;
  std::vector<std::string> buffer_names_;
  Code* checks_count_ = nullptr;  // where a failed check ends the call; null for everywhere

 private:
  Term compute(Code& code, size_t number);
  Term applied(Code& code, std::span<const Term> args);
  Term lazily(Code& code);
  Lanes members_of(Code& code);
  Term fold(Code& code);
  Term checked(Code& code);
  Term shuffled(Code& code, size_t number);
  Term dot(Code& code, size_t number);

  Algebra& algebra_;
  bool is_lazy_;
  int64_t steps_left_;
  uint64_t now_ = 1;
  std::deque<Code> codes_;
  ExprMap<Code*> compiled_;
  std::map<std::string, size_t> variable_slots_;
  std::map<std::string, size_t> buffer_slots_;
};

}  // namespace plait::symbolic
