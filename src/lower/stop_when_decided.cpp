// A loop that only looks for one true value, or for one false one, ends soon after it has found it.
#include <algorithm>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

// So many iterations of an innermost loop go between two looks at its result.
constexpr int64_t kStepsInBlock = 16;

bool takes_steps(const Stmt& stmt) { return stmt.as<For>() != nullptr && stmt.as<For>()->kind < LoopKind::Vector; }

// The test that is true so long as `loop` could still change its one result, if it has only one.
Expr undecided(const For& loop) {
  Exprs counters = {loop.var};
  std::vector<const Store*> stores;
  bool does_more = false;
  walk(loop.body, [&](const Stmt& stmt) {
    if (const auto* inner = stmt.as<For>()) counters.push_back(inner->var);
    if (const auto* let = stmt.as<Let>()) counters.push_back(let->var);
    if (const auto* store = stmt.as<Store>()) stores.push_back(store);
    // A check must fail wherever the interpreter's does.
    does_more = does_more || stmt.as<Assert>() != nullptr || stmt.as<Allocate>() != nullptr;
  });
  if (does_more || stores.size() != 1 || stores[0]->value.scalar() != Scalar::Bool || stores[0]->atomic) return {};
  const Store& step = *stores[0];
  const Expr result = load(step.buffer, Scalar::Bool, step.indices);
  const Expr total = variable("#total", Scalar::Bool);
  const auto combine = combine_of(substitute(step.value, result, total), total);
  // A guard may be all that keeps the element's indices in range.
  const bool is_guarded =
      !std::ranges::all_of(step.indices, is_affine) || any_statement(loop.body, [&](const Stmt& each) {
        const auto is_its_index = [&](const Expr& e) { return e.is(Op::Var) && mentions(result, e); };
        bool found = false;
        if (const auto* test = each.as<If>())
          visit(test->condition, [&](const Expr& e) { return !(found |= is_its_index(e)); });
        return found;
      });
  if (!combine || mentions_any(result, counters) || is_guarded) return {};
  return combine == Op::Max ? negate(result) : combine == Op::Min ? result : Expr();
}

// The arrays that `body` writes and does not allocate. A check counts as one.
std::set<std::string> effects_of(std::span<const Stmt> body) {
  std::set<std::string> written;
  std::set<std::string> own;
  walk(body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) written.insert(store->buffer);
    if (const auto* allocate = stmt.as<Allocate>()) own.insert(allocate->name);
    if (stmt.as<Assert>() != nullptr) written.insert("#check");
  });
  std::erase_if(written, [&](const std::string& name) { return own.contains(name); });
  return written;
}

// Whether `body` reads `name` only where `test` holds.
bool is_read_only_if(std::span<const Stmt> body, const std::string& name, const Expr& test) {
  return std::ranges::all_of(body, [&](const Stmt& stmt) {
    if (const auto* branch = stmt.as<If>(); branch != nullptr && branch->condition == test)
      return is_read_only_if(branch->otherwise, name, test);
    bool holds = true;
    for_each_expr(stmt, [&](const Expr& whole) {
      if (!whole) return;
      visit(whole, [&](const Expr& e) {
        holds = holds && !(e.is(Op::Load) && e->name == name);
        const bool is_lazy = e.is(Op::And) || e.is(Op::Or);
        return !is_lazy || e[0] != (e.is(Op::And) ? test : negate(test));
      });
    });
    for_each_body(stmt, [&](const Body& inner) { holds = holds && is_read_only_if(inner, name, test); });
    return holds;
  });
}

// In `any(...) or any(...)`, the second search is needless once the first has a hit. `tests` are those of `undecided`.
void skip_if_unread(Allocate& room, const Exprs& tests) {
  Body& body = room.body;
  const auto readers = std::ranges::find_if(body, [&](const Stmt& stmt) {
    return stmt.as<Let>() != nullptr || effects_of({&stmt, 1}) != std::set{room.name};
  });
  const auto test = std::ranges::find_if(tests, [&](const Expr& each) {
    const auto changes_it = [&](const std::string& name) { return reads(each, name); };
    return std::ranges::none_of(effects_of(body), changes_it) &&
           is_read_only_if({readers, body.end()}, room.name, each);
  });
  if (test == tests.end() || readers == body.begin() || readers == body.end()) return;
  If lazy{*test, {std::make_move_iterator(body.begin()), std::make_move_iterator(readers)}};
  body.insert(body.erase(body.begin(), readers), std::move(lazy));
  room.zeroed = true;
}

// `tests` are those of the searches that have ended, and whose results are still there.
void add_exits(Lowering& lowering, Body& body, Exprs tests) {
  for (Stmt& stmt : body) {
    auto* loop = stmt.as<For>();
    if (loop != nullptr && (loop->kind == LoopKind::Vector || loop->members > 1)) continue;
    const bool may_stop = loop != nullptr && loop->kind == LoopKind::Serial;
    const Expr going = may_stop ? undecided(*loop) : Expr();
    const int64_t block = going && !any_statement(loop->body, takes_steps) ? kStepsInBlock : 1;
    for_each_body(stmt, [&](Body& inner) { add_exits(lowering, inner, tests); });
    if (auto* room = stmt.as<Allocate>(); room != nullptr && room->scalar == Scalar::Bool) skip_if_unread(*room, tests);
    if (going) tests.push_back(going);
    if (!going || constant_difference(loop->hi, loop->lo).value_or(kUnbounded) <= 2 * block) continue;
    if (block > 1) {
      For blocks{variable(lowering.fresh_name("block")), 0, divide_up(loop->hi - loop->lo, block)};
      loop->lo = loop->lo + blocks.var * block;
      loop->hi = min(loop->hi, loop->lo + block);
      blocks.body = only(std::move(stmt));
      stmt = std::move(blocks);
      loop = stmt.as<For>();
    }
    loop->body = only(If{going, std::move(loop->body), only(Break{loop->var->name})});
  }
}

}  // namespace

void stop_when_decided(Lowering& lowering) {
  if (lowering.target.family != Family::Gpu) add_exits(lowering, lowering.nest.body, {});
}

}  // namespace plait
