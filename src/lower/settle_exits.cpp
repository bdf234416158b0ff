// Makes each Break a flag in its loop's bound, which every back end can test.
#include "ir/exits.h"
#include "lower/passes.h"

namespace plait {
namespace {

// `flag` is the element that ends `loop`, once there is one.
void settle(Lowering& lowering, Body& body, const For* loop, Expr& flag, bool is_on_host) {
  Body result;
  for (Stmt& stmt : body) {
    if (const auto* exit = stmt.as<Break>(); exit != nullptr && !is_on_host) {
      if (loop == nullptr || loop->var->name != exit->loop) continue;
      if (!flag) flag = load(lowering.add_temporary("more", Scalar::Bool, {}), Scalar::Bool, {0});
      stmt = Store{flag->name, {0}, boolean(false)};
    }
    auto* inner = stmt.as<For>();
    if (inner == nullptr) {
      for_each_body(stmt, [&](Body& each) { settle(lowering, each, loop, flag, is_on_host); });
      result.push_back(std::move(stmt));
      continue;
    }
    Expr own;
    settle(lowering, inner->body, inner, own, is_on_host && inner->binding != Binding::Launch);
    if (!own) {
      if (!is_on_host && inner->hi == kEndless) internal_error("a while has lost its end");
      result.push_back(std::move(stmt));
      continue;
    }
    inner->hi = seal({.op = Op::Trips, .args = {own, inner->hi}});
    Allocate room{.name = own->name, .scalar = Scalar::Bool, .memory = Memory::Register, .elements = 1};
    room.body = only(Store{own->name, {0}, boolean(true)});
    room.body.push_back(std::move(stmt));
    result.emplace_back(std::move(room));
  }
  body = std::move(result);
}

}  // namespace

void settle_exits(Lowering& lowering) {
  Expr none;
  settle(lowering, lowering.nest.body, nullptr, none, lowering.target.family == Family::Gpu);
}

}  // namespace plait
