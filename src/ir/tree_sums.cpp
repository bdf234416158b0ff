#include "ir/tree_sums.h"

#include <algorithm>

namespace plait {
namespace {

bool has_whole_trees(const Expr& whole) {
  bool holds = true;
  visit(whole, [&](const Expr& e) {
    holds = holds && !e.is(Op::Tree);
    if (!holds || !e.is(Op::Reduce)) return holds && contains(e, Op::Tree);
    Exprs parts = {e[1], e[2]};
    Expr last = e;
    while (last[5].is(Op::Reduce) && last[5][4] == last[3]) {
      last = Expr(last[5]);
      parts.insert(parts.end(), {last[1], last[2]});
    }
    if (!last[5].is(Op::Tree)) return true;
    parts.push_back(last[5][0]);
    holds = e[4] == constant(e.scalar(), 0) && std::ranges::all_of(parts, has_whole_trees);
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
