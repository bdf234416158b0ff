#include "autoschedule/estimator.h"

#include <algorithm>
#include <cmath>

#include "ir/index.h"
#include "support/budget.h"

namespace plait {
namespace {

constexpr double kStalledLoadCycles = 40;

}  // namespace

Estimator::Estimator(const Draft& draft, const Sketch& sketch, const Positions& inner)
    : target_(draft.target), sketch_(sketch) {
  if (draft.shared_out.contains(sketch.loops[0].var)) shared_out_ = draft.shared_out.at(sketch.loops[0].var);
  const Statement& statement = *sketch.statement;
  Iteration at = draft.problem.sizes;
  Exprs vars;
  ExprMap<Expr> forwards;
  for (size_t i = 0; i < sketch.loops.size(); ++i) {
    const LoopSketch& loop = sketch.loops[i];
    at.at[vars.emplace_back(loop.var)] = loop.middle;
    const auto own = std::ranges::find(statement.loops, loop.var, &Range::var);
    if (own->reversed) forwards[loop.var] = -loop.var;
    bounds_.push_back(own->lo ? own->hi + own->lo * 3 : Expr(0));
    if (std::ranges::count(inner, i) == 0) outer_.push_back(i);
  }
  const Store store{statement.buffer, substitute(statement.indices, forwards), substitute(sketch.value, forwards)};
  plain = survey_store(store, substitute(statement.condition, forwards), vars, at, draft.problem.arrays);
  plain.is_reorderable = statement.steps_take_lanes();
  // A statement that skips every other element may never read one that it writes.
  if (contains(statement.condition, Op::Mod)) plain.carried = 0;
  note_siblings();
  const auto is_behind = [&](const Expr& read) {
    return read->name == statement.buffer &&
           std::equal(store.indices.begin(), store.indices.end() - 1, read->args.begin()) &&
           constant_difference(store.indices.back(), read[store.indices.size() - 1]) > 0;
  };
  rereads_stores = !store.indices.empty() && std::ranges::any_of(sketch.loads, is_behind);
  survey_.stores = {plain};
  is_light_ = !outer_.empty() && std::ranges::any_of(draft.sketches, [&](const Sketch& other) {
    return !other.is_inlined && other.statement->outer > 0 && other.statement->loops[0].var == statement.loops[0].var &&
           other.work() > 3 * sketch.work();
  });
}

Cost Estimator::cost(const Tiling& tiling, double limit) {
  WorkBudget::spend(8);
  pieces_.clear();
  for (const size_t i : outer_) pieces_.push_back({i, 1, {.trips = sketch_.loops[i].trips}});
  if (tiling.part > 0) {
    const double parts = std::ceil(sketch_.loops[*tiling.threads].trips / static_cast<double>(tiling.part));
    pieces_.push_back(
        {*tiling.threads, static_cast<double>(tiling.part), {.trips = parts, .kind = LoopKind::Parallel}});
  }
  for (const size_t i : tiling.order) add_serial(tiling, i);
  for (const size_t i : tiling.tile) {
    const auto factor = static_cast<double>(tiling.factors[i]);
    const bool has_lanes = i == tiling.lanes || (tiling.has_channel_lanes && i == tiling.tile.back());
    pieces_.push_back({i,
                       1,
                       {.trips = std::min(factor, sketch_.loops[i].trips),
                        .kind = has_lanes ? LoopKind::Vector : LoopKind::Unrolled,
                        .width = factor}});
  }
  tails_.clear();
  for (const size_t i : tiling.tile) {
    const LoopSketch& loop = sketch_.loops[i];
    if (!loop.is_constant || std::fmod(loop.trips, tiling.factors[i]) != 0) tails_.push_back({loop_bit(i), 1, 1});
  }
  lay_out(survey_.stores[0]);
  Cost cost = cost_in_core(survey_.stores[0], target_);
  if (cost.cycles() < limit) cost = cost_of(survey_, target_);
  // All pieces of a statement run the same code.
  cost[Term::Code] /= sketch_.pieces;
  // Whoever has the loops around it has started the threads.
  if (!outer_.empty()) cost[Term::Teams] = 0;
  cost[Term::SharedLines] += lines_moved(tiling);
  if (rereads_stores && tiling.lanes == sketch_.loops.size() - 1)
    cost[Term::Latency] += kStalledLoadCycles * cost[Term::Iterations];
  return cost;
}

// Those that write beside it fill the gaps between its elements.
void Estimator::note_siblings() {
  SurveyedAccess& write = plain.accesses.back();
  write.count += static_cast<int>(sketch_.siblings.size());
  for (const Statement* sibling : sketch_.siblings) {
    if (sibling->buffer != write.buffer || write.reach.empty()) continue;
    const Expr index = substitute(sibling->indices.back(), sibling->bindings(sketch_.variables(sketch_.loops.size())));
    const int64_t apart = std::abs(constant_difference(index, sketch_.statement->indices.back()).value_or(0));
    if (apart < std::ssize(sketch_.siblings) + 1)
      write.reach.back() = std::max(write.reach.back(), static_cast<double>(apart + 1));
  }
}

// Those that other statements of its loop keep on other cores.
double Estimator::lines_moved(const Tiling& tiling) const {
  const SurveyedStore& store = survey_.stores[0];
  const auto own = shared_out_.find(plain.accesses.back().buffer);
  const bool follows =
      tiling.threads && own != shared_out_.end() && plain.accesses.back().slopes[*tiling.threads][own->second] != 0;
  double lines = tiling.threads && is_light_ && !follows
                     ? 2 * lines_of_steps(store, store.accesses.back(), outer_.size(), target_)
                     : 0;
  for (size_t i = 0; i < plain.accesses.size() && !outer_.empty(); ++i) {
    const SurveyedAccess& access = plain.accesses[i];
    const auto shared = shared_out_.find(access.buffer);
    if (shared != shared_out_.end() && (!tiling.threads || access.slopes[*tiling.threads][shared->second] == 0))
      lines += lines_of_steps(store, store.accesses[i], outer_.size(), target_) / 2;
  }
  return lines;
}

void Estimator::add_serial(const Tiling& tiling, size_t i) {
  const auto factor = static_cast<double>(tiling.factors[i]);
  const LoopSketch& loop = sketch_.loops[i];
  const bool is_cut = i == tiling.threads && tiling.part > 0;
  const double tiles =
      (is_cut ? loop.trips / std::ceil(loop.trips / static_cast<double>(tiling.part)) : loop.trips) / factor;
  // Where the length is not known, half of the last tile is idle.
  SurveyedLoop piece{.trips = loop.is_constant || factor == 1 ? std::ceil(tiles) : std::max(tiles + 0.5, 1.0)};
  if (i == tiling.threads && !is_cut) piece.kind = LoopKind::Parallel;
  piece.is_fused = i != tiling.order[0] && std::ranges::count(std::span(tiling.order).first(tiling.fused), i) > 0;
  const auto is_tied = [&](size_t other) { return is_bounded_by(i, other) || is_bounded_by(other, i); };
  piece.is_uneven =
      is_ragged(i) || std::ranges::any_of(tiling.order, is_tied) || std::ranges::any_of(tiling.tile, is_tied);
  pieces_.push_back({i, factor, piece});
}

void Estimator::lay_out(SurveyedStore& store) const {
  const auto moved = [&](LoopSet set) {
    LoopSet result = 0;
    for (size_t depth = 0; depth < pieces_.size(); ++depth)
      result |= (set & loop_bit(pieces_[depth].loop)) != 0 ? loop_bit(depth) : 0;
    return result;
  };
  store.loops.clear();
  for (const Piece& piece : pieces_) store.loops.push_back(piece.surveyed);
  store.carried = moved(plain.carried);
  store.branches = moved(plain.branches);
  store.tests = plain.tests;
  store.tests.insert(store.tests.end(), tails_.begin(), tails_.end());
  for (SurveyedTests& each : store.tests) each.loops = moved(each.loops);
  for (size_t i = 0; i < store.operations.size(); ++i) store.operations[i].loops = moved(plain.operations[i].loops);
  for (size_t i = 0; i < store.accesses.size(); ++i) {
    SurveyedAccess& access = store.accesses[i];
    const SurveyedAccess& source = plain.accesses[i];
    access.loops = moved(source.loops);
    access.irregular = moved(source.irregular);
    access.clamped = moved(source.clamped);
    access.slopes.resize(pieces_.size());
    access.steps.resize(pieces_.size());
    for (size_t depth = 0; depth < pieces_.size(); ++depth) {
      access.slopes[depth] = source.slopes[pieces_[depth].loop];
      for (double& slope : access.slopes[depth]) slope *= pieces_[depth].stride;
      access.steps[depth] = source.steps[pieces_[depth].loop] * pieces_[depth].stride;
    }
  }
}

bool may_meet(const Sketch& sketch, const LoopSketch& loop) {
  return std::ranges::none_of(sketch.statement->indices,
                              [&](const Expr& index) { return is_affine(index) && mentions(index, loop.var); });
}

}  // namespace plait
