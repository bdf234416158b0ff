#include "model/operations.h"

#include <limits>

#include "ir/exits.h"
#include "ir/index.h"
#include "ir/math.h"

namespace plait {

OperationProfile profile_of(const Expr& e) {
  using enum SurveyedOperations::Kind;
  const bool on_floats = is_float(e.scalar());
  if (e.is(Op::Checked)) return {Arithmetic, 2, 0};
  // Addresses are stepped, and tests on counters are mostly left to the borders.
  if (e->op < Op::Add || e->op > Op::Cast ||
      (!contains(e, Op::Load) && !contains(e, Op::Cast) && e[0].scalar() == Scalar::Index))
    return {};
  if (e.is(Op::Select) && is_affine(e[0])) return {};
  if (is_transcendental(e->op)) return {Arithmetic, e.is(Op::Pow) ? 50.0 : 18.0, 50};
  if (e.is(Op::Sqrt) || (e.is(Op::Div) && on_floats)) return {Division, 1, 14};
  if (e.is(Op::Div) || e.is(Op::Mod))
    return e[1].is(Op::Const) ? OperationProfile{Arithmetic, 4, 8} : OperationProfile{Division, 4, 20};
  if (e.is(Op::Cast) && bytes_of(e.scalar()) != bytes_of(e[0].scalar())) return {Conversion, 1, 3};
  if (e.is(Op::Neg) && on_floats) return {};
  if ((e.is(Op::Min) || e.is(Op::Max)) && on_floats) return {Arithmetic, 2, 5};
  return {Arithmetic, 1, on_floats || e.is(Op::Mul) ? 4.0 : 1.5};
}

double latency_of(const Expr& e, const std::function<bool(const Expr&)>& starts) {
  constexpr double kNoChain = -std::numeric_limits<double>::infinity();
  ExprMap<double> known;
  const std::function<double(const Expr&)> chain = [&](const Expr& node) {
    if (node.is(Op::Load)) return !starts || starts(node) ? 0 : kNoChain;
    if (const auto found = known.find(node); found != known.end()) return found->second;
    double longest = starts ? kNoChain : 0;
    for (const Expr& arg : node->args) longest = std::max(longest, chain(arg));
    return known[node] = longest + profile_of(node).latency;
  };
  return std::max(chain(e), 0.0);
}

double operations_in(const Expr& e) {
  constexpr double kTranscendental = 20;
  constexpr double kDivision = 8;
  double count = 0;
  visit(e, [&](const Expr& node) {
    if (is_repeated_check(node)) return false;
    if (node.is(Op::Reduce))
      count += operations_in(node[5]) *
               static_cast<double>(constant_difference(without_exit(node[2]), node[1]).value_or(kTypicalSize));
    const bool is_slow = node.is(Op::Sqrt) || ((node.is(Op::Div) || node.is(Op::Mod)) &&
                                               (is_float(node.scalar()) || !node[1].is(Op::Const)));
    if (node.scalar() != Scalar::Index && node->op >= Op::Add && node->op <= Op::Cast)
      count += is_transcendental(node->op) ? kTranscendental : is_slow ? kDivision : 1;
    return !node.is(Op::Reduce) && !node.is(Op::NonNeg);
  });
  return count;
}

}  // namespace plait
