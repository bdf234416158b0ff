// A reduction whose cells stay the same along its serial loops accumulates in registers. If its order is free, each
// lane and each unrolled copy gets a partial result of its own, and they meet after the loop.
#include <algorithm>
#include <ranges>
#include <set>

#include "ir/index.h"
#include "lower/passes.h"
#include "lower/update_chains.h"

namespace plait {
namespace {

constexpr int64_t kMostAccumulators = 1024;

// Whether different iterations of `loops` have different cells.
bool is_one_to_one(const Exprs& cell, const std::vector<For*>& loops) {
  std::set<std::vector<int64_t>> offsets = {std::vector<int64_t>(cell.size())};
  for (const For* loop : loops) {
    std::set<std::vector<int64_t>> more;
    for (std::vector<int64_t> offset : offsets) {
      for (int64_t i = 0; i < loop->width; ++i) {
        if (!more.insert(offset).second) return false;
        for (size_t d = 0; d < cell.size(); ++d) offset[d] += factor_of(cell[d], loop->var).value_or(0);
      }
    }
    offsets = std::move(more);
    if (std::ranges::any_of(cell, [&](const Expr& index) { return !factor_of(index, loop->var); })) return false;
  }
  return true;
}

Body in_loops(const std::vector<For*>& loops, Body body) {
  for (const For* loop : std::views::reverse(loops))
    body = only(For{loop->var, 0, loop->width, loop->kind, std::move(body), 0, loop->width});
  return body;
}

class Promoter {
 public:
  explicit Promoter(Lowering& lowering) : lowering_(lowering) {}

  void run(Body& body, Facts facts) {
    for (Stmt& stmt : body) {
      if (const auto* allocate = stmt.as<Allocate>(); allocate != nullptr && allocate->memory == Memory::Register)
        in_registers_.insert(allocate->name);
      const auto* loop = stmt.as<For>();
      if (loop != nullptr && loop->kind == LoopKind::Serial) {
        // The loop is then inside the new storage, where its other updates get their turn.
        const auto promotes = [&](const Chain& chain) { return promote(stmt, chain, facts); };
        if (std::ranges::none_of(lone_updates(stmt), promotes) && promote_steady(stmt, facts)) continue;
      }
      Facts inside = facts;
      learn(stmt.as<Let>() != nullptr ? facts : inside, stmt);
      const int lanes = stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Vector ? 1 : 0;
      lanes_around_ += lanes;
      for_each_body(stmt, [&](Body& inner) { run(inner, inside); });
      lanes_around_ -= lanes;
    }
  }

 private:
  struct Roles {
    std::vector<For*> cell;     // the loops that choose the cell
    std::vector<For*> partial;  // those whose iterations get accumulators of their own
    std::vector<For*> steps;    // all that do not choose the cell
  };

  [[nodiscard]] static std::optional<Roles> roles_in(const Chain& chain) {
    const Store& store = *chain.store;
    Roles roles;
    int64_t count = 1;
    for (For* loop : chain.loops) {
      const bool chooses =
          std::ranges::any_of(store.indices, [&](const Expr& index) { return mentions(index, loop->var); });
      if (loop->kind == LoopKind::Parallel || (chooses && loop->kind == LoopKind::Serial)) return std::nullopt;
      (chooses ? roles.cell : roles.steps).push_back(loop);
      if (chooses) count *= loop->width;
    }
    const bool has_lanes = std::ranges::count(roles.steps, LoopKind::Vector, &For::kind) > 0;
    for (For* loop : roles.steps) {
      const bool is_worth_it = loop->kind == LoopKind::Vector || (loop->kind == LoopKind::Unrolled && has_lanes &&
                                                                  count * loop->width <= kMostPartialVectors);
      if (!is_worth_it || !store.origin->statement.reorderable) continue;
      roles.partial.push_back(loop);
      if (loop->kind == LoopKind::Unrolled) count *= loop->width;
    }
    return count <= kMostAccumulators && is_one_to_one(store.indices, roles.cell) ? std::optional(roles) : std::nullopt;
  }

  // Whether the first step passes `test` if any does.
  [[nodiscard]] static bool passes_first(const Expr& test, const Chain& chain, const Exprs& steps) {
    const auto falls = [&](const Expr& step) { return factor_of(test[0], step).value_or(1) <= 0; };
    const auto starts_alike = [&](const For* loop) { return !mentions_any(loop->lo, steps); };
    return test.is(Op::NonNeg) && std::ranges::all_of(steps, falls) && std::ranges::all_of(chain.loops, starts_alike);
  }

  // The condition under which the chain touches a cell at all, if that is the same as touching it in its first step.
  [[nodiscard]] static Expr touched(const Chain& chain, const Roles& roles, Facts facts) {
    ExprMap<Expr> first;
    Exprs steps;
    Exprs conditions;
    Exprs claims;
    for (const For* loop : chain.loops) {
      if (std::ranges::count(roles.cell, loop) > 0) {
        facts.bind(loop->var, 0, loop->width);
        continue;
      }
      const Expr runs = lt(loop->lo, loop->hi);
      // An inner bound may read only where the loops around it run.
      if (loop != chain.loops[0] && contains(runs, Op::Load) && !mentions_any(runs, steps)) return {};
      (mentions_any(runs, steps) ? claims : conditions).push_back(substitute(runs, first));
      first[loop->var] = substitute(loop->lo, first);
      steps.push_back(loop->var);
    }
    for (const Expr& test : chain.tests) {
      // The proof took data to be anything in its range, so the cell exists wherever some data would pass.
      const Expr most = test.is(Op::NonNeg) ? extreme_over(test[0], {}, Side::Highest) : Expr();
      const Expr possible = most ? non_negative(most) : contains(test, Op::Load) ? affine_part(test) : test;
      const bool is_claim = mentions_any(possible, steps) && !passes_first(possible, chain, steps);
      (is_claim ? claims : conditions).push_back(substitute(possible, first));
    }
    facts.assume(all_of(conditions));
    const bool is_data_free =
        std::ranges::all_of(chain.store->indices, [](const Expr& index) { return !contains(index, Op::Load); });
    return is_data_free && facts.proves(all_of(claims)) ? all_of(conditions) : Expr();
  }

  // The checks just before `store` that all steps pass or fail alike. Until they have passed, its cell may not exist.
  [[nodiscard]] static Expr steady_checks(Stmt& top, const Store& store, const std::vector<For*>& steps) {
    Exprs found;
    const std::function<void(Body&)> look = [&](Body& body) {
      for (auto at = std::ranges::find(body, &store, [](const Stmt& stmt) { return stmt.as<Store>(); });
           at != body.end() && at != body.begin();) {
        const auto* check = (--at)->as<Assert>();
        const auto moves = [&](const For* step) { return mentions(check->condition, step->var); };
        if (check != nullptr && !contains(check->condition, Op::Load) && std::ranges::none_of(steps, moves))
          found.push_back(check->condition);
      }
      for (Stmt& stmt : body) for_each_body(stmt, look);
    };
    for_each_body(top, look);
    return all_of(found);
  }

  // A tile that reads its own array, or shares its loop, gets registers wherever it runs alone and apart from its
  // reads.
  bool promote_steady(Stmt& top, const Facts& facts) {
    if (lowering_.target.family != Family::Cpu) return false;
    bool is_promoted = false;
    for (SteadyUpdate& steady : steady_updates(*top.as<For>())) {
      const Expr condition = facts.simplify(steady.condition);
      if (is_false(condition) || contains(condition, Op::Load) ||
          !promote(steady.loop, chain_from(steady.loop), facts, true))
        continue;
      top = If{condition, only(std::move(steady.loop)), only(std::move(top))};
      is_promoted = true;
    }
    return is_promoted;
  }

  bool promote(Stmt& top, const Chain& chain, const Facts& facts, bool reads_other_cells = false) {
    if (chain.store == nullptr || !chain.store->origin) return false;
    const Statement& statement = chain.store->origin->statement;
    if ((!statement.combine && statement.pure == statement.loops.size() && !reads_other_cells) ||
        accumulators_.contains(chain.store->buffer))
      return false;
    // A loop over cells whose range is data has become a test, and beyond that range the cell may not exist.
    const auto is_range = [&](const Expr& test) {
      const auto chooses_cell = [&](const For* loop) {
        return mentions(test, loop->var) &&
               std::ranges::any_of(chain.store->indices, [&](const Expr& index) { return mentions(index, loop->var); });
      };
      return test.is(Op::NonNeg) && contains(test, Op::Opaque) &&
             (lowering_.target.family == Family::Gpu || std::ranges::any_of(chain.loops, chooses_cell));
    };
    if (std::ranges::any_of(chain.tests, is_range)) return false;
    const Store original = *chain.store;
    const auto roles = roles_in(chain);
    // The proof lets the lanes of a reorderable reduction meet, so one lane's tile may overlap another's.
    const bool may_overlap = roles && statement.reorderable && !roles->cell.empty() && lanes_around_ > 0;
    const bool from_identity = roles && (!roles->partial.empty() || original.atomic || may_overlap);
    if (!roles || (!from_identity && in_registers_.contains(original.buffer))) return false;
    Expr guard = touched(chain, *roles, facts);
    if (guard && std::ranges::any_of(statement.indices, [](const Expr& e) { return contains(e, Op::Checked); })) {
      const Expr passes = steady_checks(top, *chain.store, roles->steps);
      guard = is_true(passes) ? Expr() : both(guard, passes);
    }
    const Scalar scalar = original.value.scalar();
    const Expr target = load(original.buffer, scalar, original.indices);
    const Expr stand_in = variable("#total", scalar);
    // A read of the cell under a select has a predicate of its own.
    const Expr step = rewrite(original.value, [&](const Expr& e) {
      return e.is(Op::Load) && e->name == original.buffer && indices_of(e) == original.indices ? stand_in : e;
    });
    if (!guard || (reads(step, original.buffer) && !reads_other_cells) || reads(all_of(chain.tests), original.buffer))
      return false;

    std::vector<For*> dimensions = roles->cell;
    dimensions.insert(dimensions.end(), roles->partial.begin(), roles->partial.end());
    std::ranges::stable_partition(dimensions, [](const For* loop) { return loop->kind != LoopKind::Vector; });
    Exprs slot;
    Exprs extents;
    for (const For* loop : dimensions) {
      slot.push_back(loop->var);
      extents.emplace_back(loop->width);
    }
    const std::string name = lowering_.add_temporary(original.buffer + "_total", scalar, extents);
    accumulators_.insert(name);
    const Expr total = load(name, scalar, slot);
    const Op combine = original.origin->statement.combine.value_or(Op::Add);
    Store finish = original;
    finish.value = total;
    std::vector<For*> finishing = dimensions;
    for (const For* loop : roles->partial) {
      if (loop->kind == LoopKind::Vector) continue;
      const Expr each = finish.value;
      finish.value = substitute(each, loop->var, 0);
      for (int64_t i = 1; i < loop->width; ++i)
        finish.value = apply(combine, {finish.value, substitute(each, loop->var, i)});
      std::erase(finishing, loop);
    }
    if (from_identity) finish.value = apply(combine, {target, finish.value});

    Body body = in_loops(dimensions, from_identity ? only(Store{name, slot, neutral_of(combine, scalar)})
                                                   : guarded(guard, only(Store{name, slot, target})));
    Body last = in_loops(finishing, guarded(guard, only(std::move(finish))));
    *chain.store = {
        .buffer = name, .indices = slot, .value = substitute(step, stand_in, total), .origin = original.origin};
    body.push_back(std::move(top));
    append(body, std::move(last));
    top = Allocate{.name = name,
                   .scalar = scalar,
                   .memory = Memory::Register,
                   .extents = extents,
                   .zeroed = true,
                   .body = std::move(body)};
    return true;
  }

  Lowering& lowering_;
  int lanes_around_ = 0;  // the vector loops that hold the present statement
  std::set<std::string> in_registers_;
  std::set<std::string> accumulators_;
};

}  // namespace

void promote_accumulators(Lowering& lowering) {
  Promoter(lowering).run(lowering.nest.body, lowering.nest.signature.facts());
}

}  // namespace plait
