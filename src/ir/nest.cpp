#include "ir/nest.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace plait {
namespace {

template <typename S, typename Action>
void bodies(S& stmt, const Action& action) {
  if (auto* loop = stmt.template as<For>()) action(loop->body);
  if (auto* allocate = stmt.template as<Allocate>()) action(allocate->body);
  if (auto* branch = stmt.template as<If>()) {
    action(branch->body);
    action(branch->otherwise);
  }
}

template <typename S, typename Action>
void expressions(S& stmt, const Action& action) {
  const auto each = [&](auto&... exprs) { ((exprs ? action(exprs) : void()), ...); };
  if (auto* loop = stmt.template as<For>()) each(loop->lo, loop->hi, loop->only_if);
  if (auto* branch = stmt.template as<If>()) each(branch->condition);
  if (auto* let = stmt.template as<Let>()) each(let->value);
  if (auto* allocate = stmt.template as<Allocate>()) {
    for (auto& extent : allocate->extents) action(extent);
    each(allocate->elements, allocate->address);
  }
  if (auto* check = stmt.template as<Assert>()) each(check->condition, check->found, check->expected);
  if (auto* count = stmt.template as<Count>()) each(count->amount);
  if (auto* prefetch = stmt.template as<Prefetch>()) {
    for (auto& index : prefetch->indices) action(index);
  }
  if (auto* step = stmt.template as<DeviceStep>()) {
    for (auto& operand : step->operands) action(operand);
    for (auto& result : step->results) action(result);
  }
  if (auto* invoke = stmt.template as<Invoke>()) {
    for (auto& [name, value] : invoke->arguments) action(value);
  }
  if (auto* store = stmt.template as<Store>()) {
    each(store->predicate);
    for (auto& index : store->indices) action(index);
    each(store->offsets, store->value);
  }
}

}  // namespace

std::string_view to_string(LoopKind kind) {
  static constexpr std::array kNames = {"serial", "parallel", "vectorized", "unrolled"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view to_string(Memory memory) {
  static constexpr std::array kNames = {"auto", "register", "stack", "heap", "shared"};
  return kNames.at(static_cast<size_t>(memory));
}

std::string_view to_string(Binding binding) {
  static constexpr std::array kNames = {"",         "block_x", "block_y",  "block_z",     "thread_x",  "thread_y",
                                        "thread_z", "threads", "mma rows", "mma columns", "mma steps", "the device"};
  return kNames.at(static_cast<size_t>(binding));
}

void for_each_body(Stmt& stmt, const std::function<void(Body&)>& action) { bodies(stmt, action); }
void for_each_body(const Stmt& stmt, const std::function<void(const Body&)>& action) { bodies(stmt, action); }
void for_each_expr(Stmt& stmt, const std::function<void(Expr&)>& action) { expressions(stmt, action); }
void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& action) { expressions(stmt, action); }

Expr where_checks_count(const Stmt& stmt) {
  if (const auto* store = stmt.as<Store>())
    return store->origin ? substitute(store->origin->statement.used_where, store->origin->bindings()) : boolean(true);
  Exprs ways;
  Exprs inner;
  const auto note = [&](const Stmt& each) {
    if (const auto* loop = each.as<For>()) inner.push_back(loop->var);
    if (each.as<Store>() != nullptr) ways.push_back(where_checks_count(each));
  };
  note(stmt);
  for_each_body(stmt, [&](const Body& body) { walk(body, note); });
  Exprs parts = conjuncts(any_of(ways));
  std::erase_if(parts, [&](const Expr& part) { return mentions_any(part, inner); });
  return all_of(parts);
}

void walk(Body& body, const std::function<void(Stmt&)>& action) {
  for (Stmt& stmt : body) {
    action(stmt);
    bodies(stmt, [&](Body& inner) { walk(inner, action); });
  }
}

void walk(std::span<const Stmt> body, const std::function<void(const Stmt&)>& action) {
  for (const Stmt& stmt : body) {
    action(stmt);
    bodies(stmt, [&](const Body& inner) { walk(inner, action); });
  }
}

void rewrite(Body& body, const std::function<Body(Stmt)>& rule) {
  Body result;
  for (Stmt& stmt : body) {
    bodies(stmt, [&](Body& inner) { rewrite(inner, rule); });
    append(result, rule(std::move(stmt)));
  }
  body = std::move(result);
}

void substitute(Body& body, const ExprMap<Expr>& replacements) {
  Exprs all;
  walk(body, [&](Stmt& stmt) { expressions(stmt, [&](Expr& e) { all.push_back(e); }); });
  all = substitute(all, replacements);
  auto next = all.begin();
  walk(body, [&](Stmt& stmt) { expressions(stmt, [&](Expr& e) { e = *next++; }); });
}

bool any_statement(std::span<const Stmt> body, const std::function<bool(const Stmt&)>& test) {
  bool found = false;
  for (auto stmt = body.begin(); !found && stmt != body.end(); ++stmt) {
    found = test(*stmt);
    bodies(*stmt, [&](const Body& inner) { found = found || any_statement(inner, test); });
  }
  return found;
}

Storage dense_storage(const Exprs& extents) {
  Storage storage{.corner = Exprs(extents.size(), 0),
                  .extents = extents,
                  .ends = extents,
                  .folds = std::vector<int64_t>(extents.size())};
  for (size_t d = 0; d < extents.size(); ++d) storage.layout.push_back({"d" + std::to_string(d), d});
  return storage;
}

std::vector<const Invoke*> distinct_invokes(const Body& body) {
  std::vector<const Invoke*> invokes;
  std::set<const Nest*> seen;
  walk(body, [&](const Stmt& stmt) {
    if (const auto* invoke = stmt.as<Invoke>(); invoke != nullptr && seen.insert(invoke->callee.get()).second)
      invokes.push_back(invoke);
  });
  return invokes;
}

void restore_declared_shapes(Nest& nest) {
  if (std::ranges::all_of(nest.buffers, [](const auto& entry) { return entry.second.declared.empty(); })) return;
  const auto declared = [&](const Expr& e) {
    return e.is(Op::Load)
               ? load(e->name, e.scalar(), nest.buffers.at(e->name).declared_cell(indices_of(e)), e->args.back())
               : e;
  };
  walk(nest.body, [&](Stmt& stmt) {
    for_each_expr(stmt, [&](Expr& e) { e = rewrite(e, declared); });
    if (auto* store = stmt.as<Store>()) store->indices = nest.buffers.at(store->buffer).declared_cell(store->indices);
    if (auto* hint = stmt.as<Prefetch>()) hint->indices = nest.buffers.at(hint->buffer).declared_cell(hint->indices);
  });
  for (auto& [name, buffer] : nest.buffers) buffer.restore_declared_shape();
}

Body only(Stmt stmt) {
  Body body;
  body.push_back(std::move(stmt));
  return body;
}

void append(Body& body, Body more) {
  body.insert(body.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

Body guarded(const Expr& condition, Body body) {
  if (is_false(condition) || body.empty()) return {};
  return is_true(condition) ? std::move(body) : only(If{condition, std::move(body)});
}

}  // namespace plait
