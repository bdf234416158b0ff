#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

Body simplified_loop(For loop, const Facts& facts) {
  if (facts.proves(le(loop.hi, loop.lo))) return {};
  Facts inside = facts;
  if (loop.binding == Binding::None && facts.proves(le(loop.hi, loop.lo + 1)) && !contains(loop.lo, Op::Load)) {
    const Expr runs = facts.simplify(lt(loop.lo, loop.hi));
    inside.assume(runs);
    substitute(loop.body, {{loop.var, inside.simplify(loop.lo)}});
    simplify(loop.body, inside);
    return guarded(runs, std::move(loop.body));
  }
  inside.bind(loop.var, loop.lo, loop.hi);
  simplify(loop.body, inside);
  return loop.body.empty() ? Body() : only(std::move(loop));
}

Body simplified_branch(If branch, const Facts& facts) {
  const auto under = [&](Body& body, const Expr& condition) {
    if (is_false(condition)) body.clear();
    if (body.empty()) return;
    Facts inside = facts;
    inside.assume(condition);
    simplify(body, inside);
  };
  under(branch.body, branch.condition);
  under(branch.otherwise, negate(branch.condition));
  if (branch.otherwise.empty()) return guarded(branch.condition, std::move(branch.body));
  if (branch.body.empty()) return guarded(negate(branch.condition), std::move(branch.otherwise));
  return only(std::move(branch));
}

}  // namespace

void learn(Facts& facts, const Stmt& stmt) {
  if (const auto* loop = stmt.as<For>()) facts.bind(loop->var, loop->lo, loop->hi);
  if (const auto* branch = stmt.as<If>(); branch != nullptr && branch->otherwise.empty())
    facts.assume(branch->condition);
  if (const auto* let = stmt.as<Let>(); let != nullptr && let->var.scalar() == Scalar::Index) {
    const bool is_opaque = let->value.is(Op::Opaque);
    const Expr last = is_opaque ? stated_bound(let->value, true) : Expr();
    facts.bind(let->var, is_opaque ? stated_bound(let->value, false) : Expr(), last ? last + 1 : last);
  }
}

void simplify(Body& body, Facts facts) {
  Body result;
  for (Stmt& stmt : body) {
    for_each_expr(stmt, [&](Expr& e) { e = facts.simplify(e); });
    if (auto* loop = stmt.as<For>()) {
      append(result, simplified_loop(std::move(*loop), facts));
    } else if (auto* branch = stmt.as<If>()) {
      append(result, simplified_branch(std::move(*branch), facts));
    } else if (auto* allocate = stmt.as<Allocate>()) {
      simplify(allocate->body, facts);
      if (!allocate->body.empty()) result.push_back(std::move(stmt));
    } else if (const auto* check = stmt.as<Assert>(); check == nullptr || !is_true(check->condition)) {
      learn(facts, stmt);
      result.push_back(std::move(stmt));
    }
  }
  body = std::move(result);
}

void simplify(Lowering& lowering) { simplify(lowering.nest.body, lowering.nest.signature.facts()); }

void reveal_indices(Lowering& lowering) {
  const auto reveal = [](const Expr& e) { return e.is(Op::Opaque) ? cast(Scalar::Index, e[0]) : e; };
  walk(lowering.nest.body, [&](Stmt& stmt) {
    for_each_expr(stmt, [&](Expr& e) { e = contains(e, Op::Opaque) ? rewrite(e, reveal) : e; });
  });
  settle_exits(lowering);
}

}  // namespace plait
