#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/index.h"
#include "poly/like_pairs.h"
#include "poly/obligations.h"
#include "poly/ragged_rows.h"

namespace plait {
namespace {

// Whether the two may update one cell at once along the loop at `depth`.
bool may_collide(const Proof& proof, const Access& a, const Access& b, size_t depth) {
  // Lowering gives each lane of a tree_sum a partial sum of its own.
  if (&a == &b && a.writes && a.site->store->value.is(Op::Tree) && a.site->loops[depth]->kind == LoopKind::Vector)
    return mentions(a.site->store->value[1], a.site->loops[depth]->var);
  if (!a.accumulates_freely() || !b.accumulates_freely() || a.statement->combine != b.statement->combine) return false;
  if (a.site->store->atomic && b.site->store->atomic) return true;
  const For& loop = *a.site->loops[depth];
  // The lanes of a fused loop run across all of its members.
  Exprs counters = {loop.var};
  for (size_t first = 0; first <= depth; ++first) {
    const size_t end = first + a.site->loops[first]->members;
    for (size_t member = first; end > depth && member < end; ++member) counters.push_back(a.site->loops[member]->var);
  }
  // Storage inside the loop is private to each lane, so what is read there can differ though no index does.
  const auto is_private = [&](const Read& read) { return proof.accesses.allocation_depth(read.load->name) > depth; };
  const auto varies = [&](const Expr& index) {
    return mentions_any(index, counters) || std::ranges::any_of(reads_in(index), is_private);
  };
  return (loop.kind == LoopKind::Vector || is_thread(loop.binding)) && &a == &b && std::ranges::none_of(a.cell, varies);
}

// The place in memory: a hoisted allocation is reused from a different corner in each iteration.
Exprs place_of(const Proof& proof, const Event& event) {
  const auto storage = proof.nest.storage.find(event.access->buffer);
  if (storage == proof.nest.storage.end()) return event.cell;
  const ExprMap<Expr> counters = event.counters();
  Exprs place = event.cell;
  for (size_t d = 0; d < place.size(); ++d) {
    if (storage->second.folds[d] == 0) place[d] = place[d] - substitute(storage->second.corner[d], counters);
  }
  return place;
}

// Whether both have one index that the loop at `depth` moves, and that nothing inside it does.
bool plainly_apart(const Proof& proof, const Access& a, const Access& b, size_t depth) {
  if (proof.nest.storage.contains(a.buffer)) return false;
  const Expr& var = a.site->loops[depth]->var;
  const auto varies_inside = [&](const Access& access, const Expr& index) {
    const auto moves = [&](const For* loop) { return mentions(index, loop->var); };
    return mentions_any(index, access.folds) ||
           std::ranges::any_of(std::span(access.site->loops).subspan(depth + 1), moves);
  };
  for (size_t d = 0; d < a.cell.size(); ++d) {
    const Expr& index = a.cell[d];
    if (index == b.cell[d] && !contains(index, Op::Load) && factor_of(index, var).value_or(0) != 0 &&
        !varies_inside(a, index) && !varies_inside(b, index))
      return true;
  }
  return false;
}

// What else two accesses need in order to meet, where the loop has threads only if their rows are apart.
Expr share_a_row(const Proof& proof, const Event& a, const Event& b, size_t depth) {
  const For& loop = *a.site->loops[depth];
  const auto rows_of = [&](const Access& access) {
    const bool computes = access.site->role() == Role::Compute && access.statement != nullptr;
    return computes ? ragged_rows(*access.statement, access.buffer, proof.nest.buffers, proof.nest.signature)
                    : std::nullopt;
  };
  const auto first = loop.only_if ? rows_of(*a.access) : std::nullopt;
  const auto second = first ? rows_of(*b.access) : std::nullopt;
  if (!first || !second || first->dimension != second->dimension || first->are_apart != second->are_apart ||
      std::ranges::count(conjuncts(loop.only_if), first->are_apart) == 0)
    return boolean(true);
  // Cells that differ have different places only if the storage stands still.
  if (const auto storage = proof.nest.storage.find(a.access->buffer); storage != proof.nest.storage.end()) {
    const size_t d = first->dimension;
    const auto moves = [&](const Event& event) {
      return std::ranges::any_of(std::span(event.site->loops).subspan(depth),
                                 [&](const For* inner) { return mentions(storage->second.corner[d], inner->var); });
    };
    if (storage->second.folds[d] != 0 || moves(a) || moves(b)) return boolean(true);
  }
  return eq(a.iterators[first->loop], b.iterators[second->loop]);
}

void prove_pair(const Proof& proof, const Access& first, const Access& second, size_t depth) {
  const Event a = proof.accesses.event(first, depth);
  const Event b = proof.accesses.event(second, depth);
  const Expr collide =
      both(same_slot(proof, first.buffer, place_of(proof, a), place_of(proof, b)), share_a_row(proof, a, b, depth));
  const auto point = proof.solver.example({all_of({collide, lt(a.time[depth], b.time[depth]), a.happens, b.happens})});
  if (!point) return;
  const For& loop = *first.site->loops[depth];
  Witness witness = proof.witness(*point, {&a, &b});
  const bool lanes = loop.kind == LoopKind::Vector;
  std::vector<std::string> notes = {proof.narrate(witness, *point, a, b)};
  const std::string distance =
      witness.distance.empty() ? "" : fmt::format(" has distance ({}) and", fmt::join(witness.distance, ", "));
  notes.push_back(fmt::format("The dependence{} is carried by {}, whose iterations would run at once {}.", distance,
                              plain_name(loop.var->name),
                              lanes                    ? "in different lanes"
                              : is_block(loop.binding) ? "in different blocks"
                                                       : "on different threads"));
  std::string hint;
  if (loop.kind == LoopKind::Parallel && loop.binding == Binding::None && !loop.only_if && first.statement != nullptr &&
      ragged_rows(*first.statement, first.buffer, proof.nest.buffers, proof.nest.signature)) {
    hint = fmt::format("parallel({}, if_apart) tests at run time that the rows do not overlap",
                       plain_name(loop.var->name));
  } else if (&first == &second && first.site->role() == Role::Compute && first.statement->combine &&
             !first.statement->reorderable) {
    hint = kOrderedSumHint;
  } else if (proof.nest.buffers.at(first.buffer).kind >= BufferKind::Let &&
             (first.statement == nullptr || !first.statement->combine)) {
    hint = fmt::format("storage inside {} is private to each iteration; see store_at", plain_name(loop.var->name));
  }
  throw refusal(lanes ? "would make lanes collide" : "would make threads race", std::move(notes), std::move(witness),
                hint);
}

}  // namespace

void prove_no_races(const Proof& proof, const Buffer& buffer) {
  const Accesses::List& accesses = proof.accesses.physical(buffer.name);
  const size_t outside = proof.accesses.allocation_depth(buffer.name);
  const auto is_at_once = [](const For* loop) {
    return loop->kind == LoopKind::Parallel || loop->kind == LoopKind::Vector;
  };
  std::optional<LikePairs> pairs;
  for (size_t i = 0; i < accesses.size(); ++i) {
    const Access& first = *accesses[i];
    for (size_t depth = outside; depth < first.site->loops.size(); ++depth) {
      if (!is_at_once(first.site->loops[depth])) continue;
      if (!pairs) pairs.emplace(accesses);
      for (size_t j = 0; j < accesses.size(); ++j) {
        const Access& second = *accesses[j];
        const bool meet = (first.writes || second.writes) && depth < second.site->loops.size() &&
                          second.site->loops[depth] == first.site->loops[depth];
        if (meet && !plainly_apart(proof, first, second, depth) && !may_collide(proof, first, second, depth) &&
            (first.site->loops[depth]->only_if || pairs->is_new(i, j, depth)))
          prove_pair(proof, first, second, depth);
      }
    }
  }
}

}  // namespace plait
