// Unrolling a reduction leaves a run of stores to one cell, each reading the one before. They become one store.
#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int kTallestChain = 150;
constexpr ptrdiff_t kMostInterleaved = 8;

// Puts `next` into `first`, if both are the same store under the same lanes and tests.
bool absorb(Stmt& first, const Stmt& next, const Expr& lane) {
  if (auto* store = first.as<Store>()) {
    const auto* later = next.as<Store>();
    if (later == nullptr || later->buffer != store->buffer || later->indices != store->indices || store->atomic ||
        later->atomic || contains(store->indices[0], Op::Load) || store->value->height > kTallestChain ||
        (lane && factor_of(store->indices[0], lane).value_or(0) == 0))
      return false;
    // A dot product is already a vector, and writes more cells than the first.
    if (later->value.lanes() != store->value.lanes()) return false;
    const Expr so_far = variable("#so_far", store->value.scalar());
    const Expr step = substitute(later->value, load(store->buffer, so_far.scalar(), store->indices), so_far);
    if (reads(step, store->buffer) || contains(step, Op::Opaque)) return false;
    store->value = substitute(step, so_far, store->value);
    return true;
  }
  const auto absorb_only = [](Body& body, const Body& more, const Expr& lanes) {
    return body.size() == 1 && more.size() == 1 && absorb(body[0], more[0], lanes);
  };
  if (auto* branch = first.as<If>()) {
    const auto* later = next.as<If>();
    return later != nullptr && later->condition == branch->condition && !contains(branch->condition, Op::Load) &&
           branch->otherwise.empty() && later->otherwise.empty() && absorb_only(branch->body, later->body, lane);
  }
  auto* loop = first.as<For>();
  const auto* later = next.as<For>();
  if (loop == nullptr || later == nullptr || loop->kind != LoopKind::Vector || later->kind != LoopKind::Vector ||
      loop->width != later->width || lane)
    return false;
  Body renamed = later->body;
  if (later->var != loop->var) substitute(renamed, {{later->var, loop->var}});
  return absorb_only(loop->body, renamed, loop->var);
}

// Whether both are vectors that update other elements of one row, and read nothing else of it.
bool are_apart(const Stmt& first, const Stmt& next) {
  const auto start_of = [](const Stmt& stmt) -> Expr {
    const auto* lanes = stmt.as<For>();
    const bool is_lone = lanes != nullptr && lanes->kind == LoopKind::Vector && lanes->body.size() == 1;
    const auto* store = is_lone ? lanes->body[0].as<Store>() : nullptr;
    if (store == nullptr || factor_of(store->indices[0], lanes->var) != 1 || contains(store->indices[0], Op::Load))
      return {};
    const Expr own = load(store->buffer, store->value.scalar(), store->indices);
    return reads(substitute(store->value, own, variable("#own", own.scalar())), store->buffer)
               ? Expr()
               : substitute(own, lanes->var, 0);
  };
  const Expr a = start_of(first);
  const Expr b = a ? start_of(next) : a;
  if (!b || a->name != b->name || first.as<For>()->width != next.as<For>()->width) return false;
  const int64_t gap = std::abs(constant_difference(a[0], b[0]).value_or(0));
  return gap >= first.as<For>()->width && gap <= kMostInterleaved * first.as<For>()->width;
}

void forward_in(Body& body, const Expr& lane, bool has_tile) {
  Body result;
  for (Stmt& stmt : body) {
    const auto* loop = stmt.as<For>();
    for_each_body(stmt, [&](Body& inner) {
      forward_in(inner, loop != nullptr && loop->kind == LoopKind::Vector ? loop->var : lane,
                 has_tile || (stmt.as<Allocate>() != nullptr && stmt.as<Allocate>()->memory == Memory::Register));
    });
    // The parts of an odd vector take turns. So do the rows of a register tile, which share their operands that way.
    auto earlier = result.rbegin();
    while (!has_tile && earlier != result.rend() && earlier - result.rbegin() < kMostInterleaved &&
           are_apart(*earlier, stmt))
      ++earlier;
    if (earlier == result.rend() || !absorb(*earlier, stmt, lane)) result.push_back(std::move(stmt));
  }
  body = std::move(result);
}

// Unrolled copies often make the same run-time check, and it would stand between their stores.
void drop_repeated_checks(Body& body) {
  Exprs passed;
  std::erase_if(body, [&](const Stmt& stmt) {
    if (const auto* check = stmt.as<Assert>()) {
      if (std::ranges::count(passed, check->condition) > 0) return true;
      passed.push_back(check->condition);
    } else if (const auto* store = stmt.as<Store>()) {
      std::erase_if(passed, [&](const Expr& test) { return reads(test, store->buffer); });
    } else {
      passed.clear();
    }
    return false;
  });
  for (Stmt& stmt : body) for_each_body(stmt, drop_repeated_checks);
}

}  // namespace

void forward_stores(Lowering& lowering) {
  drop_repeated_checks(lowering.nest.body);
  forward_in(lowering.nest.body, {}, false);
}

}  // namespace plait
