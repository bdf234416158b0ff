// A tail that runs lane by lane picks cells of a tile by its counter, and no register can be picked so. It gets a copy
// of the tile in memory, and the loops that matter keep theirs in registers.
#include <algorithm>
#include <numeric>

#include "lower/passes.h"

namespace plait {
namespace {

// Calls `action` with the index and lanes of each access to `buffer`.
void for_each_access(const Body& body, const std::string& buffer, const std::function<void(const Expr&, int)>& action) {
  walk(body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>(); store != nullptr && store->buffer == buffer)
      action(store->indices[0], store->value.lanes());
    for_each_expr(stmt, [&](const Expr& whole) {
      visit(whole, [&](const Expr& e) {
        if ((e.is(Op::Load) || e.is(Op::Gather)) && e->name == buffer) action(e[0], e.lanes());
        return true;
      });
    });
  });
}

Body on_a_shadow(For loop, const Allocate& tile, int lanes, Lowering& lowering) {
  const std::string shadow = lowering.add_temporary(plain_name(tile.name) + "_shadow", tile.scalar, {});
  const auto renamed = [&](const Expr& e) {
    if ((!e.is(Op::Load) && !e.is(Op::Gather)) || e->name != tile.name) return e;
    Node node = *e;
    node.name = shadow;
    return seal(std::move(node));
  };
  bool is_written = false;
  walk(loop.body, [&](Stmt& stmt) {
    for_each_expr(stmt, [&](Expr& e) { e = rewrite(e, renamed); });
    if (auto* store = stmt.as<Store>(); store != nullptr && store->buffer == tile.name) {
      store->buffer = shadow;
      is_written = true;
    }
  });
  Body body;
  const auto copy = [&](const std::string& to, const std::string& from) {
    for (int64_t cell = 0; cell < tile.elements->value; cell += lanes)
      body.emplace_back(Store{to, {cell}, load(from, tile.scalar, {cell}, boolean(true), lanes)});
  };
  copy(shadow, tile.name);
  body.emplace_back(std::move(loop));
  if (is_written) copy(tile.name, shadow);
  return only(Allocate{.name = shadow,
                       .scalar = tile.scalar,
                       .memory = Memory::Stack,
                       .elements = tile.elements,
                       .body = std::move(body)});
}

void shadow_in(Body& body, const Allocate& tile, int lanes, Lowering& lowering) {
  Body result;
  for (Stmt& stmt : body) {
    auto* loop = stmt.as<For>();
    // Threads share the tile, and a copy of it would overwrite the others' elements.
    const bool has_threads = loop != nullptr && loop->kind == LoopKind::Parallel;
    bool picks = false;
    if (loop != nullptr)
      for_each_access(loop->body, tile.name,
                      [&](const Expr& index, int) { picks = picks || mentions(index, loop->var); });
    if (!picks && !has_threads) for_each_body(stmt, [&](Body& inner) { shadow_in(inner, tile, lanes, lowering); });
    append(result, picks ? on_a_shadow(std::move(*loop), tile, lanes, lowering) : only(std::move(stmt)));
  }
  body = std::move(result);
}

}  // namespace

void shadow_registers(Lowering& lowering) {
  if (lowering.target.family != Family::Cpu) return;
  walk(lowering.nest.body, [&](Stmt& stmt) {
    auto* tile = stmt.as<Allocate>();
    if (tile == nullptr || tile->memory != Memory::Register) return;
    int widest = 1;
    bool is_picked = false;
    for_each_access(tile->body, tile->name, [&](const Expr& index, int lanes) {
      if (index.is(Op::Const)) widest = std::max(widest, lanes);
      is_picked = is_picked || !index.is(Op::Const);
    });
    const auto lanes = static_cast<int>(std::gcd<int64_t>(widest, tile->elements->value));
    if (is_picked && lanes > 1) shadow_in(tile->body, *tile, lanes, lowering);
  });
}

}  // namespace plait
