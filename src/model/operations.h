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

}  // namespace plait
