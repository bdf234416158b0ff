#include "ir/tree_sums.h"

#include <algorithm>

namespace plait {
namespace {

bool has_whole_trees(const Expr& whole) {
  bool holds = true;
  visit(whole, [&](const Expr& e) {
    holds = holds && !e.is(Op::Tree);
    if (!holds || !e.is(Op::Reduce)) return holds && contains(e, Op::Tree);
    if (!e[5].is(Op::Tree)) return true;
    holds = e[1] == 0 && e->value == 0 && e[5][1] == e[0] && e[4] == constant(e.scalar(), 0) && has_whole_trees(e[2]) &&
            has_whole_trees(e[5][0]);
    return false;
  });
  return holds;
}

}  // namespace

Expr tree_step(const Expr& step, const Expr& position, bool is_of_blocks) {
  return seal({.op = Op::Tree, .scalar = step.scalar(), .value = is_of_blocks ? 1 : 0, .args = {step, position}});
}

bool are_trees_whole(std::span<const Statement> statements) {
  return std::ranges::all_of(statements, [](const Statement& each) { return has_whole_trees(each.value); });
}

}  // namespace plait
