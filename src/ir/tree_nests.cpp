// Finds the loops around each tree_sum of a nest; declared in ir/tree_sums.h.
#include <fmt/format.h>

#include <algorithm>

#include "ir/index.h"
#include "ir/tree_sums.h"

namespace plait {
namespace {

constexpr const char* kInTurn = "its loop can be split, unrolled and vectorized, but not fused, skewed or shifted";

// Whether anything in `loop` but the sum itself may touch the sum's element.
bool is_touched_by_another(const For& loop, const Store& own) {
  const auto may_be_its = [&](const std::string& buffer, const Exprs& cell) {
    const auto may_be_equal = [](const Expr& a, const Expr& b) {
      return !a.is(Op::Const) || !b.is(Op::Const) || a == b;
    };
    return buffer == own.buffer && std::ranges::equal(cell, own.indices, may_be_equal);
  };
  return any_statement(loop.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    bool touches = store != nullptr && may_be_its(store->buffer, store->indices);
    for_each_expr(stmt, [&](const Expr& e) {
      for (const Read& read : reads_in(e)) touches = touches || may_be_its(read.load->name, indices_of(read.load));
    });
    return touches && store != &own;
  });
}

bool changes_in(const For& loop, const Expr& e) {
  return any_statement(
      loop.body, [&](const Stmt& stmt) { return stmt.as<Store>() != nullptr && reads(e, stmt.as<Store>()->buffer); });
}

void describe_tree(TreeNest& tree, Facts facts) {
  const For& outermost = *tree.path[0]->as<For>();
  const Expr& position = tree.store->value[1];
  const auto unless = [&](bool holds, const std::string& fault) {
    tree.fault = holds || !tree.fault.empty() ? tree.fault : fault;
  };
  std::vector<Range> others;
  for (const Stmt* stmt : tree.path) {
    if (const auto* test = stmt->as<If>()) {
      unless(!changes_in(outermost, test->condition), "its test is computed inside its loop");
      facts.assume(test->condition);
      continue;
    }
    const For& loop = *stmt->as<For>();
    unless(loop.members == 1, kInTurn);
    facts.bind(loop.var, loop.lo, loop.hi);
    if (mentions(position, loop.var)) {
      unless(factor_of(position, loop.var) > 0 && facts.proves(non_negative(loop.var)), kInTurn);
      tree.first[loop.var] = 0;
      continue;
    }
    const Range range{loop.var, substitute(loop.lo, tree.first), substitute(loop.hi, tree.first)};
    const Expr length = range.hi - range.lo;
    const bool has_width = loop.kind >= LoopKind::Vector;
    const Expr extent = has_width                                    ? Expr(loop.width)
                        : mentions_any(length, variables_of(others)) ? extreme_over(length, others, Side::Highest)
                                                                     : length;
    unless(extent && !changes_in(outermost, length), "the length of a loop inside it is data");
    unless(extent == 1 || mentions(tuple(tree.store->indices), loop.var), "a loop inside it takes it in pieces");
    tree.places.push_back(loop.var - (has_width ? substitute(loop.base, tree.first) : range.lo));
    tree.extents.push_back(extent);
    others.push_back(range);
  }
  unless(substitute(position, tree.first) == 0 && outermost.lo == 0, kInTurn);
  unless(is_true(tree.store->predicate) || !changes_in(outermost, tree.store->predicate),
         "its test is computed inside its loop");
  unless(!is_touched_by_another(outermost, *tree.store),
         "its result exists only after its loop, and nothing inside that can use it");
  tree.stride = factor_of(position, outermost.var).value_or(1);
  tree.most = std::min(facts.highest(position).value_or(kLargestSize), kLargestSize) + 1;
  const int64_t block = block_of_tree(tree.store->value);
  unless(facts.proves(lt(position - outermost.var * tree.stride, tree.stride)), kInTurn);
  unless(tree.most <= block || (tree.stride > 0 && block % tree.stride == 0),
         fmt::format("it can be split only by powers of two, up to {} in all", block));
}

void find_trees(Body& body, const TreeNest& around, const std::function<void(TreeNest)>& found) {
  for (Stmt& stmt : body) {
    TreeNest inside = around;
    inside.store = stmt.as<Store>();
    if (stmt.as<For>() != nullptr || stmt.as<If>() != nullptr) inside.path.push_back(&stmt);
    if (is_tree_store(stmt)) found(inside);
    for_each_body(stmt, [&](Body& inner) { find_trees(inner, inside, found); });
  }
}

// The next `fused` loops are members of a fused one.
void check_trees_in(Body& body, const Exprs& counters, const Facts& facts, size_t fused) {
  for (Stmt& stmt : body) {
    if (!any_statement({&stmt, 1}, is_tree_store)) continue;
    Facts inside = facts;
    Exprs deeper = counters;
    size_t still_fused = fused;
    if (const auto* test = stmt.as<If>()) inside.assume(test->condition);
    if (const auto* loop = stmt.as<For>()) {
      const std::vector<TreeNest> trees = trees_along(stmt, counters, facts);
      for (const TreeNest& tree : trees) {
        const bool is_alike =
            tree.stride == trees[0].stride && tree.store->value->value == trees[0].store->value->value;
        if (tree.fault.empty() && is_alike && fused == 0) continue;
        const Statement& statement = tree.store->origin->statement;
        throw Error(ErrorKind::Schedule,
                    fmt::format("the tree_sum of {} cannot run so: {}", plain_name(statement.stage),
                                fused > 0  ? kInTurn
                                : is_alike ? tree.fault
                                           : "it shares its loop with one that is split otherwise"),
                    statement.where, "vectorize its loop by 64, and give threads to the loops around it");
      }
      still_fused = std::max(fused, loop->members) - 1;
      inside.bind(loop->var, loop->lo, loop->hi);
      deeper.push_back(loop->var);
    }
    for_each_body(stmt, [&](Body& inner) { check_trees_in(inner, deeper, inside, still_fused); });
  }
}

}  // namespace

std::vector<TreeNest> trees_along(Stmt& loop, const Exprs& outer_counters, const Facts& facts) {
  std::vector<TreeNest> trees;
  find_trees(loop.as<For>()->body, {.path = {&loop}}, [&](TreeNest tree) {
    const Expr& position = tree.store->value[1];
    if (mentions(position, loop.as<For>()->var) && !mentions_any(position, outer_counters))
      describe_tree(trees.emplace_back(std::move(tree)), facts);
  });
  return trees;
}

void check_tree_sums(const Nest& nest) {
  if (!any_statement(nest.body, is_tree_store)) return;
  Body body = nest.body;
  check_trees_in(body, {}, nest.signature.facts(), 0);
  // Lowering takes each store for all of its sum.
  std::map<std::pair<std::string, double>, size_t> stores;
  walk(nest.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (is_tree_store(stmt) && ++stores[{store->buffer, store->origin->statement.order}] > 1) {
      throw Error(
          ErrorKind::Schedule,
          fmt::format("the tree_sum of {} cannot be cut into pieces", plain_name(store->origin->statement.stage)),
          store->origin->statement.where, "leave out isolate");
    }
  });
}

}  // namespace plait
