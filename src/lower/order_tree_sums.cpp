// Gives each tree_sum the partial sums that its order asks for, whichever loops its schedule has left around it.
#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

#include "ir/index.h"
#include "ir/tree_sums.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int64_t kMostCellsInRegisters = 512;
constexpr int64_t kStepsOfAVisit = 8;

// Also in the bases of vector loops, which are not among a statement's expressions.
void substitute_counters(Body& body, const ExprMap<Expr>& values) {
  substitute(body, values);
  walk(body, [&](Stmt& stmt) {
    if (auto* loop = stmt.as<For>(); loop != nullptr && loop->base) loop->base = substitute(loop->base, values);
  });
}

Expr with_total(const Store& store, const Expr& total) {
  return rewrite(store.value[0], [&](const Expr& e) {
    return e.is(Op::Load) && e->name == store.buffer && indices_of(e) == store.indices ? total : e;
  });
}

Expr word(const Expr& index) { return cast(Scalar::I64, index); }
Expr bit_count(const Expr& number) { return word(64) - apply(Op::LeadingZeros, {word(number)}); }
Expr low_ones(const Expr& number) {
  return apply(Op::PopCount, {apply(Op::BitAnd, {word(number), word(-2) - word(number)})});
}

// Partners in the halving are neighbours if the partial sums come in the order of their numbers' bits reversed.
Expr reversed_bits(const Expr& number, int64_t count, const Expr& bits) {
  Expr result = 0;
  for (int64_t bit = 1; bit < count; bit *= 2) result = result + number / bit % 2 * (count / 2 / bit);
  return opaque(apply(Op::Shr, {word(result), word(std::countr_zero<uint64_t>(count)) - bits}), 0, count - 1);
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
  }

  [[nodiscard]] bool has_lanes_of_elements() const { return has_lanes_of_elements_; }
  [[nodiscard]] int64_t count() const { return count_; }

  // With `one_by_one`, each partial sum takes all of its terms before the next begins, so there is room for only one.
  void redirect_steps(bool one_by_one) {
    partials_ = temporary("partial", one_by_one ? 1 : count_);
    const Expr own = partial(one_by_one ? 0 : result_.value[1] % count_);
    *tree_.store = {partials_, indices_of(own), with_total(result_, own)};
    tree_.store->origin = result_.origin;
  }

  Body clear_first() { return for_elements(assigned(partial(0), zero())); }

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

  // Adds the partial sum that is the `number`th to end to those that are its partners in the halving.
  Body finish_partial(const Expr& number) {
    const int64_t levels = std::countr_zero<uint64_t>(count_);
    const std::string waiting = temporary("halved", levels + 1);
    Body body = take_waiting(waiting, low_ones(number), levels, {});
    append(body, set_waiting(waiting, number, levels));
    return body;
  }

  Body finish_block(const Expr& block, const Expr& is_last) {
    const auto levels = static_cast<int64_t>(std::bit_width<uint64_t>(tree_.most / block_of_tree(result_.value)));
    const std::string waiting = temporary("waiting", levels + 1);
    const Expr end = select(is_last, bit_count(block), low_ones(block));
    Body body = guarded(lt(0, block), take_waiting(waiting, end, levels, block));
    body.emplace_back(If{is_last, finish(), set_waiting(waiting, block, levels)});
    return body;
  }

  // With room for the latest of its arrays that has none yet.
  Body allocated(Body body) {
    const std::string name = unplaced_.back();
    unplaced_.pop_back();
    return only(Allocate{.name = name, .scalar = result_.value.scalar(), .body = std::move(body)});
  }

 private:
  std::string temporary(const std::string& name, int64_t count) {
    return unplaced_.emplace_back(lowering_.add_temporary(name, result_.value.scalar(), with(count, tree_.extents)));
  }

  // Each bit that is set in a piece's number stands for a total that waits for its partner.
  Body take_waiting(const std::string& waiting, const Expr& end, int64_t levels, const Expr& only_bits_of) {
    const Expr level = variable(lowering_.fresh_name("level"));
    const Expr is_set =
        only_bits_of ? eq(apply(Op::BitAnd, {apply(Op::Shr, {word(only_bits_of), word(level)}), word(1)}), word(1))
                     : boolean(true);
    const Expr earlier = load(waiting, result_.value.scalar(), with(level, tree_.places));
    return only(For{level, 0, opaque(end, 0, levels), LoopKind::Serial,
                    guarded(is_set, for_elements(assigned(partial(0), earlier + partial(0))))});
  }

  Body set_waiting(const std::string& waiting, const Expr& number, int64_t levels) {
    const Exprs cell = with(opaque(low_ones(number), 0, levels), tree_.places);
    return for_elements(only(Store{waiting, cell, partial(0)}));
  }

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
      // Few enough stay in registers.
      const Expr cells = std::accumulate(tree_.extents.begin(), tree_.extents.end(), Expr(count_), std::multiplies());
      if (count.is(Op::Const) && count->value > 0 && cells.integer().value_or(kUnbounded) <= kMostCellsInRegisters)
        loop = {loop.var, 0, count, LoopKind::Unrolled, {}, 0, count->value};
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
    substitute_counters(body, names);
    return body;
  }

  Lowering& lowering_;
  const TreeNest& tree_;
  Store result_;
  int64_t count_;
  bool has_lanes_of_elements_;
  Body frames_;  // the loops and tests on the path, without their bodies
  std::string partials_;
  std::vector<std::string> unplaced_;
};

// Whether `loop` holds nothing but these sums, and is all that moves their positions. Its steps may then be reordered.
bool holds_only(const For& loop, const std::vector<TreeNest>& trees) {
  size_t stores = 0;
  walk(loop.body, [&](const Stmt& stmt) {
    stores += stmt.as<Store>() != nullptr || stmt.as<Assert>() != nullptr || stmt.as<Allocate>() != nullptr ? 1 : 0;
  });
  return loop.kind == LoopKind::Serial && trees[0].stride == 1 && stores == trees.size() &&
         std::ranges::all_of(trees, [](const TreeNest& tree) { return tree.first.size() == 1; });
}

// Whether the terms stream from memory with no use in common, as in a sum down columns. A tile of a product does not.
bool streams(const For& steps) {
  return steps.body.size() == 1 && steps.body[0].as<For>() != nullptr &&
         !any_statement(steps.body, [&](const Stmt& stmt) {
           const auto* loop = stmt.as<For>();
           return loop != nullptr &&
                  (loop->kind == LoopKind::Unrolled || mentions(tuple({loop->lo, loop->hi}), steps.var));
         });
}

// A partial sum takes several of its terms at a visit, and their rows are read in so many streams that never jump.
void join_steps(Lowering& lowering, For& steps, int64_t count) {
  For partials{variable(lowering.fresh_name("partial")), 0, min(steps.hi - steps.var * count * kStepsOfAVisit, count)};
  const Expr first = steps.var * count * kStepsOfAVisit + partials.var;
  const Expr copy = variable(lowering.fresh_name("copy"));
  substitute_counters(steps.body, {{steps.var, first + copy * count}});
  For& outermost = *steps.body[0].as<For>();
  Body& visit = outermost.kind == LoopKind::Serial ? outermost.body : steps.body;
  visit = only(For{copy, 0, min(divide_up(steps.hi - first, count), kStepsOfAVisit), LoopKind::Unrolled,
                   std::move(visit), 0, kStepsOfAVisit});
  partials.body = std::move(steps.body);
  steps.body = only(std::move(partials));
  steps.hi = divide_up(steps.hi, count * kStepsOfAVisit);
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
  const auto used = [&](const PartialSums& sum) { return min(length * trees[0].stride, sum.count()); };
  const bool may_reorder =
      count > 2 && holds_only(loop, trees) && std::ranges::all_of(sums, [&](const PartialSums& sum) {
        return sum.has_lanes_of_elements() && sum.count() == count;
      });
  const bool joins_steps = may_reorder && trees[0].most > 2 * count * kStepsOfAVisit && streams(loop) &&
                           lowering.target.family != Family::Gpu;
  const bool one_by_one = may_reorder && !joins_steps;
  for (PartialSums& sum : sums) sum.redirect_steps(one_by_one);
  const auto allocated = [&](Body body) {
    for (PartialSums& sum : sums) body = sum.allocated(std::move(body));
    return body;
  };
  const auto move_counter = [&](const Expr& to, const Expr& hi) {
    substitute_counters(loop.body, {{loop.var, to}});
    loop.hi = hi;
  };
  Body body;
  if (one_by_one) {
    // Lanes whose sums differ in length still go through the same partial sums.
    const Expr bits = bit_count(is_in_lanes ? count - 1 : max(used(sums[0]), 1) - 1);
    For turns{variable(lowering.fresh_name("partial")), 0, opaque(apply(Op::Shl, {word(1), bits}), 1, count)};
    const Expr number = reversed_bits(turns.var, count, bits);
    move_counter(first + loop.var * count + number, divide_up(length - number, count));
    turns.body = each([&](PartialSums& sum) { return sum.clear_first(); });
    turns.body.push_back(std::move(stmt));
    append(turns.body, each([&](PartialSums& sum) { return sum.finish_partial(turns.var); }));
    body = allocated(only(std::move(turns)));
  } else {
    if (has_blocks) move_counter(first + loop.var, length);
    if (joins_steps) join_steps(lowering, loop, count);
    body = each([&](PartialSums& sum) { return sum.clear_all(used(sum)); });
    body.push_back(std::move(stmt));
    append(body, each([&](PartialSums& sum) { return sum.halve(used(sum)); }));
  }
  append(body, each([&](PartialSums& sum) {
           return has_blocks ? sum.finish_block(blocks.var, le(blocks.hi, blocks.var + 1)) : sum.finish();
         }));
  if (!has_blocks) return allocated(std::move(body));
  blocks.body = std::move(body);
  return allocated(allocated(only(std::move(blocks))));
}

void order_trees_in(Lowering& lowering, Body& body, const Exprs& counters, const Facts& facts, bool is_in_lanes) {
  Body result;
  for (Stmt& stmt : body) {
    const auto* loop = stmt.as<For>();
    if (is_tree_store(stmt) && stmt.as<Store>()->value[1].is(Op::Const)) {
      // It has one term.
      Store& store = *stmt.as<Store>();
      store.value = store.value[0] + constant(store.value.scalar(), 0);
    } else if (any_statement({&stmt, 1}, is_tree_store)) {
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
