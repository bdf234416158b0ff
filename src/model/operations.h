// What one operation costs a core.
#pragma once

#include "model/survey.h"

namespace plait {

struct OperationProfile {
  SurveyedOperations::Kind kind = SurveyedOperations::Kind::Arithmetic;
  double instructions = 0;  // for one register
  double latency = 0;
};
// Of the node alone, without its operands.
OperationProfile profile_of(const Expr& e);

// The cycles of the longest chain of operations in `e`, or of the longest from a read that `starts` accepts.
double latency_of(const Expr& e, const std::function<bool(const Expr&)>& starts = {});
// A rough count of the instructions in one evaluation of `e`, loads aside.
double operations_in(const Expr& e);

// A loop of run-time checks that a reader makes again for a let, and that a test before it nearly always skips.
inline bool is_repeated_check(const Expr& e) {
  return e.is(Op::Or) && e[1].is(Op::Reduce) && contains(e[1], Op::Checked);
}

}  // namespace plait
