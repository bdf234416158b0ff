// Gives each tree_sum the partial sums that its order asks for, whichever loops its schedule has left around it.
#include <algorithm>
#include <bit>
#include <ranges>

#include "ir/index.h"
#include "ir/tree_sums.h"
#include "lower/passes.h"

namespace plait {
namespace {

bool has_tree(const Stmt& stmt) { return stmt.as<Store>() != nullptr && stmt.as<Store>()->value.is(Op::Tree); }

Expr with_total(const Store& store, const Expr& total) {
  return rewrite(store.value[0], [&](const Expr& e) {
    return e.is(Op::Load) && e->name == store.buffer && indices_of(e) == store.indices ? total : e;
  });
}

// The code around one sum. All of it runs for the elements that the sum's first step reaches.
class PartialSums {
 public:
  PartialSums(Lowering& lowering, const TreeNest& tree, bool is_in_lanes)
      : lowering_(lowering),
        tree_(tree),
        result_(*tree.store),
        count_(std::min<int64_t>(lanes_of_tree(tree.store->value),
                                 std::bit_ceil<uint64_t>(std::max<int64_t>(tree.most, 1)))),
        has_lanes_of_elements_(is_in_lanes || lowering.target.family == Family::Gpu) {
    for (Stmt* stmt : tree.path) {
      auto* loop = stmt->as<For>();
      if (loop != nullptr && loop->kind == LoopKind::Vector && !tree.first.contains(loop->var))
        has_lanes_of_elements_ = true;
      // Two lanes must never share a partial sum, and each has a place of its own even if it is idle.
      if (loop != nullptr && loop->kind == LoopKind::Vector && tree.first.contains(loop->var)) {
        const int64_t span = loop->width * factor_of(result_.value[1], loop->var).value_or(1);
        span > lanes_of_tree(result_.value) ? void(loop->kind = LoopKind::Serial)
                                            : void(count_ = std::max<int64_t>(count_, std::bit_ceil<uint64_t>(span)));
      }
      frames_.push_back(
          loop != nullptr
              ? Stmt(For{loop->var, loop->lo, loop->hi, loop->kind, {}, loop->base, loop->width, 1, {}, loop->binding})
              : Stmt(If{stmt->as<If>()->condition}));
    }
    partials_ = lowering.add_temporary("partial", result_.value.scalar(), with(count_, tree.extents));
  }

  [[nodiscard]] bool has_lanes_of_elements() const { return has_lanes_of_elements_; }
  [[nodiscard]] int64_t count() const { return count_; }

  void redirect_steps(const Expr& number) {
    const Expr own = partial(number ? number : result_.value[1] % count_);
    *tree_.store = {partials_, indices_of(own), with_total(result_, own)};
  }

  Body clear(const Expr& number) { return for_elements(assigned(partial(number), zero())); }

  // `used` bounds the partial sums that hold a term.
  Body clear_all(const Expr& used) {
    return for_partials(has_lanes_of_elements_ ? used : Expr(count_),
                        [&](const Expr& i) { return assigned(partial(i), zero()); });
  }

  Body halve(const Expr& used) {
    Body body;
    for (int64_t half = count_ / 2; half > 0; half /= 2) {
      append(body, for_partials(has_lanes_of_elements_ ? min(used - half, half) : Expr(half),
                                [&](const Expr& i) { return assigned(partial(i), partial(i) + partial(i + half)); }));
    }
    return body;
  }

  Body finish() { return for_elements(only(Store{result_.buffer, result_.indices, partial(0) + zero()})); }

  // Each bit that is set in a block's number stands for a total that waits for its partner.
  Body finish_block(const Expr& block, const Expr& is_last) {
    const auto levels = static_cast<int64_t>(std::bit_width<uint64_t>(tree_.most / block_of_tree(result_.value)));
    waiting_ = lowering_.add_temporary("waiting", result_.value.scalar(), with(levels + 1, tree_.extents));
    const auto i64 = [](const Expr& index) { return cast(Scalar::I64, index); };
    const Expr number = i64(block);
    const Expr ones = apply(Op::PopCount, {apply(Op::BitAnd, {number, i64(-2) - number})});
    const Expr level = variable(lowering_.fresh_name("level"));
    const Expr is_set = eq(apply(Op::BitAnd, {apply(Op::Shr, {number, i64(level)}), i64(1)}), i64(1));
    const auto waiting = [&](const Expr& at) { return load(waiting_, result_.value.scalar(), with(at, tree_.places)); };
    Body body = guarded(
        lt(0, block),
        only(For{level, 0, opaque(select(is_last, i64(64) - apply(Op::LeadingZeros, {number}), ones), 0, levels),
                 LoopKind::Serial, guarded(is_set, for_elements(assigned(partial(0), waiting(level) + partial(0))))}));
    body.emplace_back(If{is_last, finish(), for_elements(assigned(waiting(opaque(ones, 0, levels)), partial(0)))});
    return body;
  }

  [[nodiscard]] Body allocated(Body body, bool is_for_blocks) const {
    const std::string& name = is_for_blocks ? waiting_ : partials_;
    return only(Allocate{.name = name, .scalar = result_.value.scalar(), .body = std::move(body)});
  }

 private:
  [[nodiscard]] Expr zero() const { return constant(result_.value.scalar(), 0); }
  static Body assigned(const Expr& cell, const Expr& value) { return only(Store{cell->name, indices_of(cell), value}); }

  // Lanes run along the last dimension.
  [[nodiscard]] Exprs with(const Expr& own, Exprs others) const {
    others.insert(has_lanes_of_elements_ ? others.begin() : others.end(), own);
    return others;
  }
  [[nodiscard]] Expr partial(const Expr& number) const {
    return load(partials_, result_.value.scalar(), with(number, tree_.places));
  }

  Body for_partials(const Expr& count, const std::function<Body(const Expr&)>& work) {
    For loop{variable(lowering_.fresh_name("partial")), 0, count};
    if (has_lanes_of_elements_) {
      loop.body = for_elements(work(loop.var));
      return only(std::move(loop));
    }
    if (count == 1) return for_elements(work(0));
    loop = {loop.var, 0, count, LoopKind::Vector, work(loop.var), 0, count->value};
    return for_elements(only(std::move(loop)));
  }

  Body for_elements(Body body) {
    ExprMap<Expr> names = tree_.first;
    for (Stmt frame : std::views::reverse(frames_)) {
      auto* loop = frame.as<For>();
      if (loop == nullptr || tree_.first.contains(loop->var)) {
        body = guarded(loop == nullptr ? frame.as<If>()->condition : within(0, loop->lo, loop->hi), std::move(body));
        continue;
      }
      loop->var = names[loop->var] = variable(lowering_.fresh_name(loop->var->name));
      loop->body = std::move(body);
      body = only(std::move(frame));
    }
    substitute(body, names);
    walk(body, [&](Stmt& stmt) {
      if (auto* loop = stmt.as<For>(); loop != nullptr && loop->base) loop->base = substitute(loop->base, names);
    });
    return body;
  }

  Lowering& lowering_;
  const TreeNest& tree_;
  Store result_;
  int64_t count_;
  bool has_lanes_of_elements_;
  Body frames_;  // the loops and tests on the path, without their bodies
  std::string partials_;
  std::string waiting_;
};

// Whether `loop` holds only sums into a tile of registers. Each partial sum can then take all of its terms in one go.
bool is_a_register_tile(const For& loop, const std::vector<TreeNest>& trees) {
  size_t stores = 0;
  bool is_tile = loop.kind == LoopKind::Serial && trees[0].stride == 1;
  walk(loop.body, [&](const Stmt& stmt) {
    stores += stmt.as<Store>() != nullptr ? 1 : 0;
    is_tile = is_tile && (stmt.as<For>() == nullptr || stmt.as<For>()->kind >= LoopKind::Vector);
  });
  return is_tile && stores == trees.size() &&
         std::ranges::all_of(trees, [](const TreeNest& tree) { return tree.first.size() == 1; });
}

Body with_partial_sums(Lowering& lowering, Stmt& stmt, const std::vector<TreeNest>& trees, bool is_in_lanes) {
  For& loop = *stmt.as<For>();
  std::vector<PartialSums> sums;
  for (const TreeNest& tree : trees) sums.emplace_back(lowering, tree, is_in_lanes);
  const auto each = [&](const std::function<Body(PartialSums&)>& work) {
    Body body;
    for (PartialSums& sum : sums) append(body, work(sum));
    return body;
  };
  const int64_t block = block_of_tree(trees[0].store->value);
  const bool has_blocks = std::ranges::max(trees, {}, &TreeNest::most).most > block;
  const int64_t per_block = block / trees[0].stride;
  For blocks{variable(lowering.fresh_name("block")), 0, has_blocks ? divide_up(loop.hi, per_block) : Expr(1)};
  const Expr first = has_blocks ? blocks.var * per_block : Expr(0);
  const Expr length = has_blocks ? min(loop.hi - first, per_block) : loop.hi;
  const int64_t count = sums[0].count();
  const Expr used = min(length * trees[0].stride, count);
  const bool goes_by_partials = trees[0].most > 2 * count && is_a_register_tile(loop, trees) &&
                                std::ranges::all_of(sums, [&](const PartialSums& sum) {
                                  return sum.has_lanes_of_elements() && sum.count() == count;
                                });
  const Expr number = goes_by_partials ? variable(lowering.fresh_name("partial")) : Expr();
  for (PartialSums& sum : sums) sum.redirect_steps(number);
  const auto move_counter = [&](const Expr& to, const Expr& hi) {
    substitute(loop.body, {{loop.var, to}});
    walk(loop.body, [&](Stmt& inner) {
      if (auto* other = inner.as<For>(); other != nullptr && other->base)
        other->base = substitute(other->base, loop.var, to);
    });
    loop.hi = hi;
  };
  Body body;
  if (goes_by_partials) {
    move_counter(first + loop.var * count + number, divide_up(length - number, count));
    body = each([&](PartialSums& sum) { return sum.clear(number); });
    body.push_back(std::move(stmt));
    body = only(For{number, 0, used, LoopKind::Serial, std::move(body)});
  } else {
    if (has_blocks) move_counter(first + loop.var, length);
    body = each([&](PartialSums& sum) { return sum.clear_all(min(length * trees[0].stride, sum.count())); });
    body.push_back(std::move(stmt));
  }
  append(body, each([&](PartialSums& sum) {
           Body own = sum.halve(min(length * trees[0].stride, sum.count()));
           append(own, has_blocks ? sum.finish_block(blocks.var, le(blocks.hi, blocks.var + 1)) : sum.finish());
           return own;
         }));
  for (const PartialSums& sum : sums) body = sum.allocated(std::move(body), false);
  if (!has_blocks) return body;
  blocks.body = std::move(body);
  body = only(std::move(blocks));
  for (const PartialSums& sum : sums) body = sum.allocated(std::move(body), true);
  return body;
}

void order_trees_in(Lowering& lowering, Body& body, const Exprs& counters, const Facts& facts, bool is_in_lanes) {
  Body result;
  for (Stmt& stmt : body) {
    const auto* loop = stmt.as<For>();
    if (has_tree(stmt) && stmt.as<Store>()->value[1].is(Op::Const)) {
      // It has one term.
      Store& store = *stmt.as<Store>();
      store.value = store.value[0] + constant(store.value.scalar(), 0);
    } else if (any_statement({&stmt, 1}, has_tree)) {
      Facts inside = facts;
      learn(inside, stmt);
      Exprs deeper = counters;
      if (loop != nullptr) deeper.push_back(loop->var);
      const bool has_lanes = is_in_lanes || (loop != nullptr && loop->kind == LoopKind::Vector);
      for_each_body(stmt, [&](Body& inner) { order_trees_in(lowering, inner, deeper, inside, has_lanes); });
      if (const auto trees = loop != nullptr ? trees_along(stmt, counters, facts) : std::vector<TreeNest>();
          !trees.empty()) {
        append(result, with_partial_sums(lowering, stmt, trees, is_in_lanes));
        continue;
      }
    }
    result.push_back(std::move(stmt));
  }
  body = std::move(result);
}

}  // namespace

void order_tree_sums(Lowering& lowering) {
  order_trees_in(lowering, lowering.nest.body, {}, lowering.nest.signature.facts(), false);
}

}  // namespace plait
