#include "symbolic/steering.h"

#include <algorithm>
#include <utility>

#include "ir/index.h"

namespace plait::symbolic {

namespace {

// `best = select(x > best, x, best)`, which is `if x > best` in other words.
bool is_search_step(const Expr& e, const Statement& statement) {
  if (!e.is(Op::Select) || (!e[0].is(Op::Lt) && !e[0].is(Op::Le))) return false;
  return std::ranges::count(e[0]->args, statement.target()) > 0;
}

// A step of argmin or argmax. The place of an extreme is an index in waiting.
bool is_position(const Expr& e) {
  return e.is(Op::Select) && e[1].is(Op::Cast) && e[1][0].scalar() == Scalar::Index &&
         (e[2].integer() == INT64_MAX || e[2].integer() == INT64_MIN);
}

// Whether a fold's own values choose an index or its end.
bool steers_itself(const Expr& fold) {
  bool found = mentions(fold[2], fold[3]) || fold.scalar() == Scalar::Bool;
  visit(fold[5], [&](const Expr& e) {
    found = found || (e.is(Op::Opaque) && mentions(e, fold[3]));
    return !found && contains(e, Op::Opaque);
  });
  return found;
}

}  // namespace

std::set<std::string> steering_names(const Algorithm& algorithm) {
  std::set<std::string> steering;
  std::set<std::string> risky;  // lets that can fail a check or run long
  const auto steer = [&](const Expr& whole) {
    visit(whole, [&](const Expr& e) {
      if (e.is(Op::Load) || (e.is(Op::Var) && e.scalar() != Scalar::Index)) steering.insert(e->name);
      return true;
    });
  };
  const auto is_risky = [&](const Expr& whole) {
    bool found = contains(whole, Op::Checked) || contains(whole, Op::Opaque);
    visit(whole, [&](const Expr& e) {
      found = found || (e.is(Op::Load) && risky.contains(e->name)) || (e.is(Op::Reduce) && !is_affine(e[2] - e[1]));
      return !found;
    });
    return found;
  };
  for (const Statement& statement : algorithm.statements) {
    bool has_risk = !is_affine(inside(std::span(statement.loops).subspan(statement.pure)));
    Statement(statement).transform([&](const Expr& whole) {
      has_risk = has_risk || is_risky(whole);
      visit(whole, [&](const Expr& e) {
        const bool is_lazy = e.is(Op::Select) || e.is(Op::And) || e.is(Op::Or);
        if (e.scalar() == Scalar::Index || (e.is(Op::Reduce) && steers_itself(e))) steer(e);
        if (is_lazy && std::ranges::any_of(std::span(e->args).subspan(1), is_risky)) steer(e[0]);
        if (is_search_step(e, statement) || is_position(e)) steer(e[0]);
        return e.scalar() != Scalar::Index;
      });
      return whole;
    });
    steer(statement.condition);
    // any and all stop early.
    if (!statement.helper.empty() || (statement.combine && statement.value.scalar() == Scalar::Bool))
      steer(statement.value);
    if (has_risk && algorithm.buffers.at(statement.buffer).kind == BufferKind::Let) risky.insert(statement.buffer);
  }
  for (size_t known = 0; std::exchange(known, steering.size()) != steering.size();) {
    for (const Statement& statement : algorithm.statements) {
      if (steering.contains(statement.buffer)) steer(statement.value);
    }
  }
  return steering;
}

}  // namespace plait::symbolic
