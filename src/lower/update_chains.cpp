#include "lower/update_chains.h"

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "ir/interval.h"

namespace plait {
namespace {

// Claims about all iterations of a chain inside `outer`. They are false where no bound can be found.
class Iterations {
 public:
  Iterations(const For& outer, const Chain& chain) : ranges_{{outer.var, outer.lo, outer.hi}} {
    for (const For* loop : chain.loops) ranges_.push_back({loop->var, loop->lo, loop->hi});
  }

  [[nodiscard]] Expr always(const Expr& test) const {
    return test.is(Op::NonNeg) ? is_below(-1, test[0]) : boolean(false);
  }

  [[nodiscard]] Expr never(const Expr& test) const {
    if (test.is(Op::IsZero)) return are_apart(test[0], 0);
    return test.is(Op::NonNeg) ? is_below(test[0], 0) : boolean(false);
  }

  // No value of `a` is one of `b`.
  [[nodiscard]] Expr are_apart(const Expr& a, const Expr& b) const { return either(is_below(a, b), is_below(b, a)); }

 private:
  [[nodiscard]] Expr is_below(const Expr& a, const Expr& b) const {
    if (!is_affine(a) || !is_affine(b)) return boolean(false);
    const Expr most = extreme_over(a, ranges_, Side::Highest);
    const Expr least = extreme_over(b, ranges_, Side::Lowest);
    return most && least ? lt(most, least) : boolean(false);
  }

  std::vector<Range> ranges_;
};

Expr is_idle(const For& outer, const Chain& chain) {
  const Iterations iterations(outer, chain);
  Exprs reasons;
  for (const Expr& test : chain.tests) reasons.push_back(iterations.never(test));
  for (const For* loop : chain.loops) reasons.push_back(iterations.never(lt(loop->lo, loop->hi)));
  return any_of(reasons);
}

Exprs reads_of_other_cells(const Store& store) {
  Exprs others;
  visit(store.value, [&](const Expr& e) {
    if (e.is(Op::Load) && e->name == store.buffer && indices_of(e) != store.indices) others.push_back(e);
    return contains(e, Op::Load);
  });
  return others;
}

Expr is_whole_and_apart(const For& outer, const Chain& chain) {
  const Iterations iterations(outer, chain);
  Exprs conditions;
  for (const Expr& test : chain.tests) conditions.push_back(iterations.always(test));
  for (const Expr& read : reads_of_other_cells(*chain.store)) {
    Exprs reasons;
    for (size_t d = 0; d < chain.store->indices.size(); ++d)
      reasons.push_back(iterations.are_apart(read[d], chain.store->indices[d]));
    conditions.push_back(any_of(reasons));
  }
  return all_of(conditions);
}

bool is_tile_of_own_array(const Chain& chain) {
  return chain.loops.size() == 2 && chain.loops[0]->kind == LoopKind::Unrolled &&
         chain.loops[1]->kind == LoopKind::Vector && !reads_of_other_cells(*chain.store).empty();
}

Stmt without_tests(const For& outer, const Chain& chain) {
  Stmt result = *chain.store;
  for (const For* loop : std::views::reverse(chain.loops))
    result = For{loop->var, loop->lo, loop->hi, loop->kind, only(std::move(result)), loop->base, loop->width};
  return For{outer.var, outer.lo, outer.hi, LoopKind::Serial, only(std::move(result))};
}

}  // namespace

Chain chain_from(Stmt& top) {
  Chain chain;
  for (Stmt* stmt = &top;;) {
    auto* loop = stmt->as<For>();
    auto* branch = stmt->as<If>();
    chain.store = stmt->as<Store>();
    if (loop == nullptr && branch == nullptr) return chain;
    Body& body = loop != nullptr ? loop->body : branch->body;
    if (body.size() != 1 || (branch != nullptr && !branch->otherwise.empty())) return chain;
    if (loop != nullptr) chain.loops.push_back(loop);
    if (branch != nullptr) std::ranges::copy(conjuncts(branch->condition), std::back_inserter(chain.tests));
    stmt = body.data();
  }
}

std::vector<Chain> lone_updates(Stmt& top) {
  std::vector<Chain> chains;
  std::map<std::string, int> users;
  std::set<std::string> written;
  const std::function<void(Stmt&, Chain, bool)> descend = [&](Stmt& stmt, Chain chain, bool is_plain) {
    std::set<std::string> touched;
    for_each_expr(stmt, [&](const Expr& whole) {
      visit(whole, [&](const Expr& e) {
        if (e.is(Op::Load)) touched.insert(e->name);
        return contains(e, Op::Load);
      });
    });
    chain.store = stmt.as<Store>();
    if (chain.store != nullptr) touched.insert(*written.insert(chain.store->buffer).first);
    if (const auto* allocate = stmt.as<Allocate>()) touched.insert(allocate->name);
    for (const std::string& name : touched) ++users[name];
    if (chain.store != nullptr && is_plain) chains.push_back(chain);
    if (auto* loop = stmt.as<For>()) chain.loops.push_back(loop);
    if (const auto* branch = stmt.as<If>()) {
      std::ranges::copy(conjuncts(branch->condition), std::back_inserter(chain.tests));
      is_plain = is_plain && branch->otherwise.empty();
    }
    for_each_body(stmt, [&](Body& body) {
      const bool has_lets = std::ranges::any_of(body, [](const Stmt& inner) { return inner.as<Let>() != nullptr; });
      for (Stmt& inner : body) descend(inner, chain, is_plain && !has_lets);
    });
  };
  descend(top, {}, true);
  // Bounds and tests are worked out again before the loops, so they may read nothing that changes in them.
  std::erase_if(chains, [&](const Chain& chain) {
    Exprs around = chain.tests;
    for (const For* loop : chain.loops) around.insert(around.end(), {loop->lo, loop->hi});
    const auto changes = [&](const Expr& e) {
      return std::ranges::any_of(reads_in(e), [&](const Read& read) { return written.contains(read.load->name); });
    };
    return users.at(chain.store->buffer) > 1 || std::ranges::any_of(around, changes);
  });
  return chains;
}

std::vector<SteadyUpdate> steady_updates(For& loop) {
  std::vector<Chain> chains;
  for (Stmt& stmt : loop.body) {
    if (chains.emplace_back(chain_from(stmt)).store == nullptr) return {};
  }
  std::vector<SteadyUpdate> updates;
  for (const Chain& chain : chains) {
    if (!is_tile_of_own_array(chain)) continue;
    Exprs conditions = {is_whole_and_apart(loop, chain)};
    for (const Chain& other : chains) {
      if (&other != &chain) conditions.push_back(is_idle(loop, other));
    }
    updates.push_back({all_of(conditions), without_tests(loop, chain)});
  }
  return updates;
}

}  // namespace plait
