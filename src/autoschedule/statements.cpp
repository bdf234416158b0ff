// One statement's loops get the cheapest tiling that the proof accepts.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "autoschedule/nests.h"
#include "autoschedule/rules.h"
#include "autoschedule/transposes.h"
#include "ir/index.h"

namespace plait {
namespace {

// So many of the tilings are values of the statement's knob.
constexpr size_t kMostOffered = 12;
constexpr size_t kMostThreaded = 4;
constexpr int kMostRefusals = 5;
constexpr double kPointsOfABlock = 16384;

// The elements are too few to share out, or data chooses them, so each thread reduces into a copy of its own.
bool factor_for_threads(Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner, const Cost& otherwise) {
  const bool scatters = !std::ranges::all_of(sketch.statement->indices, is_affine);
  double elements = scatters ? draft.problem.arrays.strides.at(sketch.statement->buffer).back() : 1;
  // Counters alone choose the elements of a packed triangle, which are as many as its updates.
  const auto is_data = [](const Expr& index) { return contains(index, Op::Load) || contains(index, Op::Mod); };
  if (scatters && std::ranges::none_of(sketch.statement->indices, is_data))
    elements = std::max(elements, sketch.points());
  auto first = inner.begin();
  for (; !scatters && first + 1 != inner.end() && sketch.loops[*first].is_pure; ++first)
    elements *= sketch.loops[*first].trips;
  const LoopSketch& loop = sketch.loops[*first];
  const auto threads = static_cast<double>(draft.target.threads);
  const double parts = scatters || elements > 64 ? threads : 4 * threads;
  if (!sketch.statement->reorderable || loop.trips < 4 * parts || (!scatters && (loop.is_pure || !sketch.updates)))
    return false;
  const std::vector<Tiling>& tilings = best_tilings(draft, sketch, inner);
  Cost factored = tilings[0].cost;
  for (double& count : factored.counts) count /= threads;
  // Each copy is cleared, and then read on another core.
  const double repeats = sketch.points() / sketch.points(inner[0]);
  factored[Term::L2Lines] += 3 * repeats * parts * std::ceil(elements * bytes_of(sketch.value.scalar()) / 64);
  factored[Term::ParallelSteps] = repeats;
  factored[Term::Teams] = 1;
  const int64_t usual = factored.cycles() < 0.85 * otherwise.cycles() ? 1 : 0;
  if (factored.cycles() > 3 * otherwise.cycles() || draft.choose(sketch.name + ".partials", {usual, 1 - usual}) == 0)
    return false;
  Sketch piece = sketch;
  const bool is_written = draft.attempt([&] {
    const std::string outer = draft.fresh(loop.name + "o");
    const double unit = first + 1 == inner.end() ? 256 : 8;
    // Where the loop's length is unknown or its iterations differ, the parts take blocks of it in turn. Inside a loop
    // of the text they would leave their rows in other caches than the next statement finds them.
    const auto follows_it = [&](const Range& other) { return other.lo && mentions(other.hi - other.lo, loop.var); };
    const bool takes_turns =
        inner[0] == 0 && (!loop.is_constant || std::ranges::any_of(sketch.statement->loops, follows_it));
    const double length = takes_turns ? std::min(kPointsOfABlock / sketch.points(*first + 1), loop.trips / parts / 8)
                                      : loop.trips / parts;
    const double part = piece.loops[*first].trips = std::ceil(length / unit) * unit;
    draft.add(sketch.name, "split", {loop.name, outer, loop.name, static_cast<int64_t>(part)});
    std::vector<std::string> order = {outer};
    if (takes_turns) {
      piece.pieces = loop.trips / part;
      order.push_back(draft.fresh("round"));
      draft.add(sketch.name, "split", {outer, order[1], outer, static_cast<int64_t>(parts)});
      draft.reorder(sketch.name, order);
    }
    piece.name = add_partials(draft, sketch, inner[0], *first, outer);
    for (size_t i = inner[0]; i < *first; ++i) order.push_back(sketch.loops[i].name);
    if (takes_turns && *first > inner[0]) draft.reorder(piece.name, order);
    draft.add(piece.name, "parallel", {outer});
    write_tiling(draft, piece, best_tilings(draft, piece, inner)[0]);
  });
  if (is_written) feed_scatter(draft, sketch, piece.name, inner, best_tilings(draft, piece, inner)[0]);
  return is_written;
}

void note_shares(Draft& draft, const Sketch& sketch, const Expr& threads) {
  for (const Expr& access : sketch.accesses()) {
    const auto along = std::ranges::find_if(access->args, [&](const Expr& index) { return mentions(index, threads); });
    if (along != access->args.end() && draft.problem.algorithm.buffers.at(access->name).is_mutable())
      draft.shared_out[sketch.loops[0].var].emplace(access->name, along - access->args.begin());
  }
}

}  // namespace

bool prefetch_rows(Draft& draft, const Sketch& sketch, const LoopSketch& rows, int64_t distance,
                   const std::string& only) {
  std::set<std::string> fetched;
  for (const Expr& read : &rows != &sketch.loops.back() ? sketch.loads : Exprs()) {
    const Buffer& array = draft.problem.algorithm.buffers.at(read->name);
    const std::vector<double>& strides = draft.problem.arrays.strides.at(read->name);
    const auto dimension = dimension_along(read, rows.var);
    const double bytes = bytes_of(read.scalar());
    // The hints cover a box around all reads, which for reads that wrap round is the whole array.
    const auto is_near = [&](const Expr& other) {
      return other->name != read->name ||
             std::ranges::equal(indices_of(read), indices_of(other), [](const Expr& a, const Expr& b) {
               return !contains(a, Op::Select) && !contains(a, Op::Mod) && constant_difference(a, b);
             });
    };
    if (array.is_argument() && (only.empty() || only == array.name) && draft.copy_dimension(read, rows.var) &&
        stride_along(read, sketch.loops.back().var) == Stride::Unit && std::ranges::all_of(sketch.loads, is_near) &&
        strides.back() * bytes > 2 * static_cast<double>(draft.target.l2_bytes) &&
        strides[dimension.value_or(0)] * bytes <= static_cast<double>(draft.target.l1_bytes) &&
        draft.choose(sketch.name + ".prefetch_rows", {1, 0}) != 0 && fetched.insert(array.name).second)
      draft.add(sketch.name, "prefetch", {array.name, rows.name, distance});
  }
  return !fetched.empty();
}

void tile_statement(Draft& draft, const Sketch& sketch, const std::vector<size_t>& inner, bool may_thread) {
  if (inner.empty()) return;
  const std::vector<Tiling>& tilings = best_tilings(draft, sketch, inner);
  may_thread = may_thread && draft.target.threads > 1 && sketch.work(inner[0]) > kLeastParallelInstructions / 200;
  std::vector<int64_t> ranks(std::min(tilings.size(), kMostOffered));
  std::iota(ranks.begin(), ranks.end(), 0);
  // Threads may cut the rows of a later one so that more of them stay in the cache.
  if (may_thread && tilings[0].cost[Term::L2Lines] > 0) {
    const auto threaded = [&](int64_t rank) {
      return with_threads(draft, sketch, inner, tilings[rank])[0].cost.cycles() * (rank == 0 ? kClearGain : 1);
    };
    const auto best =
        std::ranges::min_element(std::span(ranks).first(std::min(ranks.size(), kMostThreaded)), {}, threaded);
    std::rotate(ranks.data(), &*best, &*best + 1);
  }
  Decision decision{sketch.name + ".tiling"};
  for (const Tiling& each : std::span(tilings).first(ranks.size())) {
    decision.alternatives.push_back({describe(sketch, each), each.cost.cycles(), each.cost.limit()});
  }
  // What the proof says of one tiling mostly holds for others of its kind.
  std::set<Tiling::Kind> refused;
  const auto write = [&](const Tiling& tiling) {
    return draft.attempt_on(sketch, inner[0], [&] { write_tiling(draft, sketch, tiling); });
  };
  for (auto rank = static_cast<size_t>(draft.choose(decision.knob, ranks)); rank < tilings.size(); ++rank) {
    const Tiling& tiling = tilings[rank];
    if (refused.contains(tiling.kind(sketch)) ||
        (refused.size() >= kMostRefusals && !std::ranges::is_sorted(tiling.order)))
      continue;
    const std::vector<Tiling> ways = may_thread ? with_threads(draft, sketch, inner, tiling) : std::vector{tiling};
    const auto choice = static_cast<size_t>(ways.size() > 1 ? draft.choose(sketch.name + ".threads", {0, 1}) : 0);
    bool is_written = may_thread && factor_for_threads(draft, sketch, inner, ways[0].cost);
    is_written = is_written || stage_transpose(draft, sketch, ways[choice]);
    for (size_t i = choice; i < ways.size() && !is_written; ++i) {
      is_written = write(ways[i]);
      if (is_written && ways[i].threads && inner[0] > 0) note_shares(draft, sketch, sketch.loops[*ways[i].threads].var);
      if (is_written && !ways[i].threads) feed_scatter(draft, sketch, sketch.name, inner, ways[i]);
      // If one thread is refused, all are.
      if (!ways[i].threads) break;
    }
    if (is_written) {
      decision.chosen = rank;
      break;
    }
    refused.insert(tiling.kind(sketch));
    if (rank < ranks.size()) decision.alternatives[rank].is_refused = true;
  }
  draft.decisions.push_back(std::move(decision));
}

void schedule_statement(Draft& draft, Sketch& sketch, size_t from, bool may_thread) {
  sketch.is_scheduled = true;
  // A loop that repeats a sweep in place is no reduction's, and stays outside.
  const auto repeats = [&](const LoopSketch& loop) {
    const auto is_own = [&](const Expr& read) { return read->name == sketch.statement->buffer; };
    const auto is_unchosen = [&](const Expr& index) { return factor_of(index, loop.var).value_or(0) == 0; };
    return std::ranges::all_of(sketch.statement->indices, is_affine) && std::ranges::any_of(sketch.loads, is_own) &&
           std::ranges::all_of(sketch.statement->indices, is_unchosen);
  };
  if (from + 1 < sketch.statement->outer && repeats(sketch.loops[from])) ++from;
  std::vector<size_t> inner(sketch.loops.size() - std::min(from, sketch.loops.size()));
  std::iota(inner.begin(), inner.end(), from);
  tile_statement(draft, sketch, inner, may_thread);
}

void schedule_statements(Draft& draft) {
  for (Sketches& nest : open_nests(draft)) {
    // The largest writer decides which core holds which part of its array, and the others follow it.
    const std::string knob = hottest(nest).name + ".threads_inside";
    std::ranges::stable_sort(nest, std::greater{},
                             [](const Sketch* each) { return each->is_reduction() ? 0 : each->work(); });
    for (Sketch* sketch : nest) {
      if (!sketch->is_open()) continue;
      const size_t shared = draft.shared_depth(*sketch);
      const bool may_thread =
          !draft.is_threaded(*sketch) && (shared == 0 || draft.choose(knob, {1, 0}, kClearGain) != 0);
      schedule_statement(draft, *sketch, shared, may_thread);
    }
  }
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_open()) schedule_statement(draft, sketch, 0, true);
  }
}

}  // namespace plait
