// A partial tile can run as a whole one if what it writes past its end is never used. Then one copy of a register
// kernel serves every tile, with no test in its loop.
#include "lower/pad_tiles.h"

#include <algorithm>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int64_t kMostPadding = 256;

// With a known number of rows, the copies that the last tile needs are known too.
bool has_short_tile(const For& loop, const Expr& guard) {
  const Linear room(guard[0]);
  const auto steps_tiles = [&](const Linear::Term& term) {
    return term.atom.is(Op::Var) && term.factor == -loop.width;
  };
  return loop.kind == LoopKind::Unrolled && room.terms.size() == 2 && std::ranges::any_of(room.terms, steps_tiles) &&
         deserves_short_tile(room.offset + 1, loop.width);
}

class Padder {
 public:
  explicit Padder(Lowering& lowering) : lowering_(lowering) {}

  void run(Body& body, Facts facts) {
    for (Stmt& stmt : body) {
      if (auto* allocate = stmt.as<Allocate>()) allocations_[allocate->name] = allocate;
      Facts inside = facts;
      learn(stmt.as<Let>() != nullptr ? facts : inside, stmt);
      if (auto* loop = stmt.as<For>(); loop != nullptr && loop->kind >= LoopKind::Vector)
        drop_guards(*loop, facts, inside);
      for_each_body(stmt, [&](Body& inner) { run(inner, inside); });
    }
  }

 private:
  // What is known in the iterations that a guard would have skipped, with and without knowing that it failed.
  struct Tile {
    const For& loop;
    Expr guard;
    Facts anywhere;
    Facts beyond;
  };

  void drop_guards(For& loop, const Facts& outside, const Facts& inside) {
    // Lanes around a whole loop get a version without masks, for which their guard is the test.
    const auto is_serial = [](const Stmt& stmt) {
      return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Serial;
    };
    if (loop.kind == LoopKind::Vector && any_statement(loop.body, is_serial)) return;
    auto* branch = loop.body.size() == 1 ? loop.body[0].as<If>() : nullptr;
    if (branch == nullptr || !branch->otherwise.empty()) return;
    Exprs kept;
    const Exprs guards = conjuncts(inside.simplify(branch->condition));
    // The extra iterations borrow from one that runs. A test that cuts off the first ones may leave none.
    const auto spares_first = [&](const Expr& guard) {
      return !mentions(guard, loop.var) || (guard.is(Op::NonNeg) && factor_of(guard[0], loop.var).value_or(0) < 0);
    };
    for (const Expr& guard : guards) {
      const bool is_tail = std::ranges::all_of(guards, spares_first) && guard.is(Op::NonNeg) &&
                           factor_of(guard[0], loop.var) == -1 && is_affine(guard) &&
                           outside.proves(substitute(guard, loop.var, 0)) && !has_short_tile(loop, guard);
      Tile tile{loop, guard, inside, inside};
      tile.beyond.assume(negate(guard));
      Body unguarded = is_tail ? branch->body : Body();
      growth_.clear();
      if (!is_tail || !make_safe(unguarded, tile)) {
        kept.push_back(guard);
        continue;
      }
      // Allocations are found by address, and this body has none.
      branch->body = std::move(unguarded);
      for (const auto& [place, extent] : growth_) {
        Expr& allocated = place.first->extents[place.second];
        allocated = max(allocated, extent);
        place.first->zeroed = true;
      }
    }
    loop.body = guarded(all_of(kept), std::move(branch->body));
  }

  bool make_safe(Body& body, const Tile& tile) {
    return std::ranges::all_of(body, [&](Stmt& stmt) {
      if (auto* store = stmt.as<Store>()) return make_safe(*store, tile);
      auto* loop = stmt.as<For>();
      auto* branch = stmt.as<If>();
      bool is_steady = loop != nullptr || (branch != nullptr && branch->otherwise.empty());
      for_each_expr(stmt, [&](const Expr& e) { is_steady = is_steady && is_affine(e) && !mentions(e, tile.loop.var); });
      Tile inner = tile;
      learn(inner.anywhere, stmt);
      learn(inner.beyond, stmt);
      return is_steady && make_safe(loop != nullptr ? loop->body : branch->body, inner);
    });
  }

  bool make_safe(Store& store, const Tile& tile) {
    const auto is_from_data = [](const Expr& e) { return contains(e, Op::Opaque); };
    if (!allocations_.contains(store.buffer) || store.atomic || is_from_data(store.value) ||
        std::ranges::any_of(store.indices, is_from_data))
      return false;
    const Exprs& ends = lowering_.nest.storage.at(store.buffer).ends;
    bool is_unused = false;
    for (size_t d = 0; d < ends.size(); ++d)
      is_unused = is_unused || (ends[d] && tile.beyond.proves(le(ends[d], store.indices[d])));
    if (!is_unused || !fits_with_padding(store.buffer, store.indices, tile)) return false;
    store.value = rewrite(store.value, [&](const Expr& e) {
      if (!e.is(Op::Load) || !mentions(e, tile.loop.var)) return e;
      // A test that passes only in the extra iterations would let them read anywhere.
      if (!mentions(e->args.back(), tile.loop.var) && fits_with_padding(e->name, indices_of(e), tile)) return e;
      if (tile.loop.kind == LoopKind::Vector)
        return load(e->name, e.scalar(), indices_of(e), both(e->args.back(), tile.guard));
      return substitute(e, tile.loop.var, min(tile.loop.var, tile.guard[0] + tile.loop.var));
    });
    return true;
  }

  bool fits_with_padding(const std::string& buffer, const Exprs& cell, const Tile& tile) {
    const auto found = allocations_.find(buffer);
    if (found == allocations_.end()) return false;
    auto growth = growth_;
    for (size_t d = 0; d < cell.size(); ++d) {
      if (!mentions(cell[d], tile.loop.var)) continue;
      const auto extent = found->second->extents[d].integer();
      const auto most = tile.anywhere.highest(cell[d]);
      if (!extent || !most || *most >= *extent + kMostPadding || lowering_.nest.storage.at(buffer).folds[d] != 0 ||
          !tile.anywhere.proves(non_negative(cell[d])))
        return false;
      int64_t& needed = growth[{found->second, d}];
      needed = std::max(needed, *most + 1);
    }
    growth_ = std::move(growth);
    return true;
  }

  Lowering& lowering_;
  std::map<std::string, Allocate*> allocations_;
  std::map<std::pair<Allocate*, size_t>, int64_t> growth_;
};

}  // namespace

void pad_tiles(Lowering& lowering) {
  // Counts and checks are meant to describe the nest that was proved.
  if (lowering.options.measure != Measure::Points)
    Padder(lowering).run(lowering.nest.body, lowering.nest.signature.facts());
}

}  // namespace plait
