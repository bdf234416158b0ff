// Statements that share loops of the text: which loops they keep sharing, and where those get threads and lanes.
#include <algorithm>
#include <numeric>
#include <utility>

#include "autoschedule/nests.h"
#include "autoschedule/rules.h"
#include "ir/index.h"
#include "poly/ragged_rows.h"

namespace plait {
namespace {

// Gives each statement its own nest, from the outermost loop at which that is legal.
void distribute(Draft& draft, const Sketches& group, size_t deepest) {
  if (draft.problem.algorithm.is_normal) return;
  for (Sketch* sketch : group) {
    if (!sketch->is_reduction() || sketch->is_let || !sketch->is_named) continue;
    // Storage that is local to a loop would grow by that loop's length.
    size_t outermost = 0;
    for (const Sketch* other : group)
      outermost = std::max(outermost, draft.problem.algorithm.buffers.at(other->statement->buffer).leading.size());
    for (size_t depth = outermost, shared = draft.shared_depth(*sketch);
         depth < shared && depth <= std::max(deepest, outermost); ++depth) {
      if (draft.attempt([&] { draft.add(sketch->name, "fission", {sketch->loops[depth].name}); })) break;
    }
  }
}

// Threads on the outermost loop that the statements still share, if any can have them.
void thread_shared_loops(Draft& draft, const Sketches& group) {
  for (const Sketch* sketch : group) {
    if (!sketch->is_named || sketch->is_scheduled || draft.is_threaded(*sketch)) continue;
    for (size_t depth = 0, shared = draft.shared_depth(*sketch); depth < shared; ++depth) {
      const LoopSketch& loop = sketch->loops[depth];
      const Sketches sharing = sharing_loop(group, *sketch, depth);
      const bool is_first = &hottest(sharing) == sketch;
      // A strip chooses its elements through the bounds of a loop further in.
      const auto is_in_strip = [&](const Range& inner) {
        return depth <= 1 && inner.lo && mentions(inner.lo, loop.var) && mentions(inner.hi, loop.var) &&
               mentions(sketch->statement->target(), inner.var);
      };
      if (!is_first || !(loop.is_pure || std::ranges::any_of(sketch->statement->loops, is_in_strip)) ||
          loop.trips < static_cast<double>(draft.target.threads) ||
          !draft.is_worth_threads(work_of(sharing, depth), sketch->points() / sketch->points(depth)))
        continue;
      if (draft.attempt([&] { draft.add(sketch->name, "parallel", {loop.name}); })) break;
    }
  }
}

// The rows of a sparse or packed array are nearly always apart, which a test can confirm at each call. Returns how
// many loops stand outside those that are left to schedule.
size_t thread_ragged_rows(Draft& draft, const Sketches& group) {
  const Algorithm& algorithm = draft.problem.algorithm;
  for (const Sketch* sketch : group) {
    const auto rows = sketch->is_named ? ragged_rows(*sketch->statement, sketch->statement->buffer, algorithm.buffers,
                                                     algorithm.signature)
                                       : std::nullopt;
    if (!rows || rows->loop >= sketch->statement->outer) continue;
    const size_t depth = rows->loop;
    const bool is_threaded =
        draft.is_worth_threads(work_of(sharing_loop(group, *sketch, depth), depth) / kStepsOfAStart,
                               sketch->points() / sketch->points(depth)) &&
        draft.choose(sketch->name + ".ragged_threads", {1, 0}, kClearGain) != 0 &&
        draft.attempt([&] { draft.add(sketch->name, "parallel", {sketch->loops[depth].name, "if_apart"}); });
    return is_threaded ? depth + 1 : 0;
  }
  return 0;
}

// A scatter whose rows are its own gets its threads early, so that the lets that it reads can follow them. A row may
// belong to several iterations, as a row of histograms does to the rows of its cells.
void thread_own_rows(Draft& draft, const Sketch& scatter) {
  const LoopSketch& loop = scatter.loops[0];
  const Expr& row = scatter.statement->indices[0];
  const int64_t height = row == loop.var ? 1 : row.is(Op::Div) && row[0] == loop.var ? row[1].integer().value_or(0) : 0;
  if (height < 1 || loop.trips < 8.0 * static_cast<double>(height * draft.target.threads) ||
      !draft.is_worth_threads(8 * scatter.work()))
    return;
  draft.attempt([&] {
    const std::string rows = height > 1 ? draft.fresh(loop.name + "o") : loop.name;
    if (height > 1) draft.add(scatter.name, "split", {loop.name, rows, loop.name, height});
    draft.add(scatter.name, "parallel", {rows});
  });
}

void schedule_group(Draft& draft, const Sketches& group) {
  const Sketch& hot = hottest(group);
  // A reduction that reads other results of its own is an elimination, which does better in tiles.
  const bool is_elimination = group.size() > 1 && hot.is_reduction() && hot.loads_of(hot.statement->buffer) > 0;
  if (!is_elimination && run_in_lockstep(draft, group)) return;
  if (jam_sweep(draft, group) || isolate_pivots(draft, group)) return;
  const size_t rows = thread_ragged_rows(draft, group);
  if (group.size() == 1) {
    if (rows > 0) return schedule_statement(draft, *group[0], rows, false);
    const bool scatters = !std::ranges::all_of(hot.statement->indices, is_affine);
    if (scatters && hot.is_named) thread_own_rows(draft, hot);
    // Any other places them itself.
    if (scatters && hot.is_open() && !draft.is_threaded(hot)) schedule_statement(draft, *group[0], 0, true);
    return;
  }
  distribute(draft, group, 0);
  Sketches together;
  std::ranges::copy_if(group, std::back_inserter(together),
                       [&](const Sketch* sketch) { return !sketch->is_named || draft.shared_depth(*sketch) > 0; });
  const bool is_tangled = hot.is_named && together.size() == group.size();
  const auto first_loop_takes_threads = [&] {
    return draft.attempt([&] { draft.add(hot.name, "parallel", {hot.loops[0].name}); });
  };
  if (is_tangled && rows == 0 && hot.loops[0].is_pure &&
      !(draft.is_worth_threads(work_of(group, 0)) && first_loop_takes_threads()) && schedule_solver(draft, group))
    return;
  if (is_elimination && run_in_lockstep(draft, group)) return;
  if (hot.is_named && !draft.is_threaded(hot)) distribute(draft, group, hot.loops.size());
  thread_shared_loops(draft, group);
  // Inside a loop over time, the nests may each be recurrences of their own.
  for (size_t first = 0, last = 0; first < group.size(); first = last) {
    const Sketches inner =
        group[first]->loops.size() > 1 ? sharing_loop(group, *group[first], 1) : Sketches{group[first]};
    last = first + inner.size();
    if (inner.size() < group.size() && inner[0]->statement->outer > 1) run_in_lockstep(draft, inner, 1);
  }
  for (const Sketch* sketch : group) {
    const Sketches inner = sketch->loops.size() > 2 ? sharing_loop(group, *sketch, sketch->loops.size() - 2) : group;
    if (inner.size() < group.size() && inner[0] == sketch && !sketch->is_scheduled) jam_sweep(draft, inner, false);
  }
  vectorize_shared_loops(draft, group);
}

}  // namespace

double work_of(const Sketches& group, size_t from) {
  return std::accumulate(group.begin(), group.end(), 0.0,
                         [from](double sum, const Sketch* sketch) { return sum + sketch->work(from); });
}

Sketches sharing_loop(const Sketches& group, const Sketch& sketch, size_t depth) {
  Sketches sharing;
  std::ranges::copy_if(group, std::back_inserter(sharing), [&](const Sketch* other) {
    return other->loops.size() > depth && other->loops[depth].var == sketch.loops[depth].var;
  });
  return sharing;
}

Sketch& hottest(const Sketches& group) {
  return **std::ranges::max_element(group, {}, [](const Sketch* sketch) { return sketch->work(); });
}

void add_wavefront(Draft& draft, const std::string& stage, const std::string& outer, const std::string& inner,
                   int64_t slope) {
  draft.add(stage, "skew", {inner, outer, slope});
  draft.reorder(stage, {inner, outer});
  draft.add(stage, "parallel", {outer});
}

std::vector<Sketches> open_nests(Draft& draft) {
  std::vector<Sketches> nests;
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_inlined || sketch.is_scheduled || sketch.statement->outer == 0) continue;
    if (nests.empty() || nests.back()[0]->loops[0].var != sketch.loops[0].var) nests.emplace_back();
    nests.back().push_back(&sketch);
  }
  return nests;
}

void tile_time_loops(Draft& draft) {
  for (const Sketches& group : open_nests(draft)) tile_time(draft, group);
}

void schedule_shared_loops(Draft& draft) {
  for (const Sketches& group : open_nests(draft)) schedule_group(draft, group);
}

}  // namespace plait
