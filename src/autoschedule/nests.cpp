#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

using Group = std::vector<Sketch*>;

constexpr int64_t kJammedRows = 8;
constexpr int64_t kFewestTimeSteps = 4;

Sketch& hottest(const Group& group) {
  return **std::ranges::max_element(group, {}, [](const Sketch* sketch) { return sketch->work(); });
}

double work_of(const Group& group, size_t from) {
  return std::accumulate(group.begin(), group.end(), 0.0,
                         [from](double sum, const Sketch* sketch) { return sum + sketch->work(from); });
}

// Tiles along `outer` and `inner` depend only on earlier ones, so those on one diagonal can run at once.
void add_wavefront(Draft& draft, const std::string& stage, const std::string& outer, const std::string& inner,
                   int64_t slope) {
  draft.add(stage, "skew", {inner, outer, slope});
  draft.reorder(stage, {inner, outer});
  draft.add(stage, "parallel", {outer});
}

// Gives each statement its own nest, from the outermost loop at which that is legal.
void distribute(Draft& draft, const Group& group, size_t deepest) {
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

// How far a stencil's reads reach along its loop at `depth`, if every read of a written array is its own cell moved by
// constants.
std::optional<int64_t> stencil_radius(const Group& group, size_t depth) {
  int64_t radius = 0;
  for (const Sketch* sketch : group) {
    const Exprs& cell = sketch->statement->indices;
    const auto space = std::span(sketch->loops).subspan(1);
    if (sketch->is_let || !sketch->is_named || depth > cell.size() ||
        !std::ranges::equal(cell, space, {}, {}, &LoopSketch::var))
      return std::nullopt;
    for (const Expr& read : sketch->loads) {
      if (std::ranges::none_of(group, [&](const Sketch* writer) { return writer->statement->buffer == read->name; }))
        continue;
      const auto offset =
          read->args.size() == cell.size() + 1 ? constant_difference(read[depth - 1], cell[depth - 1]) : std::nullopt;
      if (!offset) return std::nullopt;
      radius = std::max(radius, std::abs(*offset));
    }
  }
  return radius;
}

// Sweeps follow each other a few rows apart, for several time steps, so that rows are reused while they are in L2.
// Where the rows are whole planes, those are cut into slabs in the same way.
bool tile_time(Draft& draft, const Group& group) {
  const auto radius = stencil_radius(group, 1);
  Sketch& first = *group[0];
  if (!radius || group.size() < 2 || first.loops.size() < 3 || first.loops[0].trips < 4) return false;
  const double row_bytes = first.points(2) * bytes_of(first.value.scalar()) * static_cast<double>(group.size());
  const int64_t slope = std::max<int64_t>(*radius, 1) * std::ssize(group);
  const auto l2 = static_cast<double>(draft.target.l2_bytes);
  const auto steps_for = [&](double bytes) {
    return static_cast<int64_t>(std::clamp((0.7 * l2 / bytes - 2) / static_cast<double>(slope), 0.0, 16.0));
  };
  const bool has_slabs = steps_for(row_bytes) < kFewestTimeSteps && first.loops.size() > 3 &&
                         stencil_radius(group, 2) <= radius && stencil_radius(group, 2);
  const double slab =
      std::floor(0.5 * l2 / static_cast<double>((kFewestTimeSteps * slope) + 2) / (row_bytes / first.loops[2].trips));
  const int64_t steps = has_slabs && slab >= 4 ? kFewestTimeSteps : steps_for(row_bytes);
  const bool is_large = row_bytes * first.loops[1].trips > l2 * static_cast<double>(draft.target.threads);
  if (draft.choose(first.name + ".tile_time", {is_large && steps >= 2 ? 1 : 0, 0, 1}, !has_slabs) == 0) return false;
  const size_t cut = has_slabs ? 2 : 1;
  const double share = first.loops[1].trips / 8 / static_cast<double>(draft.target.threads);
  const auto rows_in_a_tile =
      static_cast<int64_t>(has_slabs ? static_cast<uint64_t>(std::max(slab, 4.0))
                                     : std::bit_ceil(static_cast<uint64_t>(std::max(share, 8.0))));
  const std::string time = first.loops[0].name;
  const std::string row = first.loops[1].name;
  const std::string tiled = first.loops[cut].name;
  const bool is_tiled = draft.attempt([&] {
    for (size_t i = 1; i < group.size(); ++i) {
      draft.add(group[i]->name, "compute_with", {first.name, tiled});
      for (size_t depth = 1; depth <= cut; ++depth)
        draft.add(group[i]->name, "shift", {group[i]->loops[depth].name, static_cast<int64_t>(i) * *radius});
    }
    const std::string times = draft.fresh(time + "o");
    const std::string tiles = draft.fresh(tiled + "o");
    for (size_t depth = 1; depth <= cut; ++depth) draft.add(first.name, "skew", {first.loops[depth].name, time, slope});
    draft.add(first.name, "split",
              {time, times, time,
               draft.choose(first.name + ".time_steps",
                            {static_cast<int64_t>(std::bit_floor(std::max<uint64_t>(steps, 2))), 4, 8})});
    draft.add(first.name, "split",
              {tiled, tiles, tiled, draft.choose(first.name + ".rows", {rows_in_a_tile, 32, 128})});
    draft.reorder(first.name, {times, tiles, row, time});
    if (draft.is_worth_threads(first.work())) add_wavefront(draft, first.name, times, tiles, 1);
    for (size_t i = 1; has_slabs && i < group.size(); ++i) draft.add(group[i]->name, "fission", {tiled});
  });
  for (Sketch* sketch : is_tiled ? group : Group()) schedule_statement(draft, *sketch, cut + 1, false);
  return is_tiled;
}

// A sweep in place waits for the cell before. Several rows, each a little behind the one above, do not wait for each
// other.
bool jam_sweep(Draft& draft, Sketch& sketch) {
  const size_t count = sketch.loops.size();
  if (count < 2 || !sketch.is_named || !sketch.loops[count - 1].is_pure || !sketch.loops[count - 2].is_pure)
    return false;
  const LoopSketch& row = sketch.loops[count - 2];
  const LoopSketch& column = sketch.loops[count - 1];
  const auto waits = [&](const Expr& read) {
    const Exprs& cell = sketch.statement->indices;
    return read->name == sketch.statement->buffer && std::equal(cell.begin(), cell.end() - 1, read->args.begin()) &&
           constant_difference(read[cell.size() - 1], cell.back()).value_or(0) < 0;
  };
  if (std::ranges::none_of(sketch.loads, waits) || row.trips < 2 * kJammedRows || column.trips < 8 * kJammedRows)
    return false;
  for (const int64_t lag : {2, 3, 5}) {
    const bool is_jammed = draft.attempt([&] {
      draft.add(sketch.name, "unroll", {row.name, draft.choose(sketch.name + ".chains", {kJammedRows, 4, 12})});
      draft.add(sketch.name, "skew", {column.name, row.name + "_copy", lag});
      draft.reorder(sketch.name, {column.name, row.name + "_copy"});
    });
    if (!is_jammed) continue;
    if (count > 2 && draft.is_worth_threads(sketch.work(1))) {
      draft.attempt([&] {
        const std::string rows = draft.fresh(sketch.loops[1].name + "o");
        draft.add(sketch.name, "split", {sketch.loops[1].name, rows, sketch.loops[1].name, 4});
        add_wavefront(draft, sketch.name, sketch.loops[0].name, rows, 2);
      });
    }
    return sketch.is_scheduled = true;
  }
  return false;
}

// Each step of the outer loop reads one row and column of what it updates, as shortest paths do. The cells on either
// side of those do not depend on each other.
bool isolate_pivots(Draft& draft, Sketch& sketch) {
  const Exprs& cell = sketch.statement->indices;
  if (!sketch.is_named || sketch.loops.size() < 2 || sketch.loops[0].is_pure) return false;
  const LoopSketch& pivot = sketch.loops[0];
  std::vector<std::string> crossing;
  for (const LoopSketch& loop : std::span(sketch.loops).subspan(1)) {
    const size_t dimension = std::ranges::find(cell, loop.var) - cell.begin();
    const auto is_pivot = [&](const Expr& read) {
      return read->name == sketch.statement->buffer && read[dimension] == pivot.var;
    };
    if (dimension < cell.size() && std::ranges::any_of(sketch.loads, is_pivot)) crossing.push_back(loop.name);
  }
  const LoopSketch& column = sketch.loops.back();
  if (crossing.empty() || cell.back() != column.var) return false;
  const auto isolate = [&](const std::string& loop) {
    if (std::ranges::count(crossing, loop) == 0) return;
    const std::string side = draft.fresh(loop + "_side");
    draft.add(sketch.name, "isolate", {loop, pivot.name, side});
    if (loop == column.name) draft.add(sketch.name, "unroll", {side});
  };
  if (!draft.attempt([&] {
        isolate(column.name);
        draft.add(sketch.name, "vectorize",
                  {column.name, draft.lanes(sketch) * draft.choose(sketch.name + ".vectors", {1, 2, 4})});
      }))
    return false;
  if (sketch.loops.size() > 2 && draft.is_worth_threads(sketch.work(1) / 2)) {
    draft.attempt([&] {
      isolate(sketch.loops[1].name);
      draft.add(sketch.name, "parallel", {sketch.loops[1].name});
    });
  }
  return sketch.is_scheduled = true;
}

// A factorisation or a solve: each row waits for those above, but only column by column. With every statement sunk into
// the loops of the first update, the nest can be tiled.
class Elimination {
 public:
  Elimination(Draft& draft, const Group& group, const Sketch& lead)
      : draft_(draft), group_(group), lead_(lead), row_(lead.loops[0].name), column_(lead.loops[1].name) {}

  bool run() {
    const bool wants_threads = lead_.loops.size() == 3 && draft_.is_worth_threads(lead_.work() / 100);
    const bool has_dense_rows = lead_.loops.size() == 3 && std::ranges::none_of(lead_.loads, [&](const Expr& read) {
                                  return stride_along(read, lead_.loops[1].var) > Stride::Unit;
                                });
    for (const bool with_threads : {wants_threads, false}) {
      if (has_dense_rows && draft_.attempt([&] { update_along_rows(with_threads); })) return true;
      if (draft_.attempt([&] { advance_rows_together(with_threads); })) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] bool is_update(const Sketch& sketch) const {
    return sketch.is_reduction() && sketch.loops.size() == lead_.loops.size();
  }

  void gather_into(size_t depth) {
    for (const Sketch* other : group_) {
      if (other->loops.size() > depth && other->loops[depth].var == lead_.loops[depth].var) continue;
      draft_.add(other->name, is_update(*other) ? "compute_with" : "sink", {lead_.name, lead_.loops[depth].name});
    }
  }

  // Each step subtracts a multiple of an earlier row, in lanes.
  void update_along_rows(bool with_threads) {
    gather_into(1);
    gather_into(2);
    const std::string step = lead_.loops[2].name;
    const std::string rows = draft_.fresh(row_ + "o");
    const std::string columns = draft_.fresh(column_ + "o");
    const std::string steps = draft_.fresh(step + "o");
    draft_.add(lead_.name, "tile", {row_, column_, rows, columns, row_, column_, 128, 256});
    draft_.add(lead_.name, "split", {step, steps, step, draft_.choose(lead_.name + ".steps", {16, 32, 8})});
    draft_.reorder(lead_.name, {steps, row_, step, column_});
    if (with_threads) add_wavefront(draft_, lead_.name, rows, columns, 1);
    for (const Sketch* sketch : group_) {
      if (!is_update(*sketch)) continue;
      draft_.add(sketch->name, "fission", {sketch->loops[1].name});
      draft_.add(sketch->name, "vectorize", {sketch->loops[1].name, 4 * draft_.lanes(*sketch)});
    }
  }

  // Several rows' sums run side by side, so that none waits for its own last step.
  void advance_rows_together(bool with_threads) {
    gather_into(1);
    const std::string copy = row_ + "_copy";
    if (with_threads) {
      const std::string rows = draft_.fresh(row_ + "o");
      const std::string columns = draft_.fresh(column_ + "o");
      draft_.add(lead_.name, "tile", {row_, column_, rows, columns, row_, column_, 16 * kJammedRows, 16 * kJammedRows});
      add_wavefront(draft_, lead_.name, rows, columns, 1);
    }
    draft_.add(lead_.name, "split", {row_, row_, copy, draft_.choose(lead_.name + ".chains", {kJammedRows, 4, 12})});
    draft_.reorder(lead_.name, {column_, copy});
    for (const Sketch* sketch : group_) {
      if (!is_update(*sketch)) continue;
      draft_.add(sketch->name, "fission", {copy});
      draft_.add(sketch->name, "unroll", {copy});
      if (sketch->loops.size() == 2) continue;
      const std::string total = draft_.fresh(sketch->name + "_total");
      draft_.reorder(sketch->name, {sketch->loops[2].name, copy});
      draft_.add(sketch->name, "cache_write", {total, sketch->loops[1].name});
      draft_.add(total, "store_in", {"register"});
    }
  }

  Draft& draft_;
  const Group& group_;
  const Sketch& lead_;
  std::string row_;
  std::string column_;
};

bool schedule_solver(Draft& draft, const Group& group) {
  const size_t deepest = hottest(group).loops.size();
  const auto lead = std::ranges::find_if(
      group, [&](const Sketch* sketch) { return sketch->is_reduction() && sketch->loops.size() == deepest; });
  const auto is_unfit = [](const Sketch* sketch) {
    return sketch->is_let || !sketch->is_named || !sketch->loops[0].is_pure;
  };
  if (lead == group.end() || deepest < 2 || deepest > 3 || std::ranges::any_of(group, is_unfit) ||
      (*lead)->loops[0].trips < 4 * kJammedRows)
    return false;
  if (!Elimination(draft, group, **lead).run()) return false;
  for (Sketch* sketch : group) sketch->is_scheduled = true;
  return true;
}

// Threads on the outermost loop that the statements still share, if any can have them.
void thread_shared_loops(Draft& draft, const Group& group) {
  for (const Sketch* sketch : group) {
    if (!sketch->is_named || sketch->is_scheduled || draft.is_threaded(*sketch)) continue;
    for (size_t depth = 0, shared = draft.shared_depth(*sketch); depth < shared; ++depth) {
      const LoopSketch& loop = sketch->loops[depth];
      Group sharing;
      std::ranges::copy_if(group, std::back_inserter(sharing), [&](const Sketch* other) {
        return other->loops.size() > depth && other->loops[depth].var == loop.var;
      });
      const bool is_first = &hottest(sharing) == sketch;
      if (!is_first || !loop.is_pure || loop.trips < static_cast<double>(draft.target.threads) ||
          !draft.is_worth_threads(work_of(sharing, depth)))
        continue;
      if (draft.attempt([&] { draft.add(sketch->name, "parallel", {loop.name}); })) break;
    }
  }
}

// Statements that all stand in one innermost loop take their lanes together.
void vectorize_shared_loop(Draft& draft, const Group& group) {
  for (const Sketch* sketch : group) {
    if (!sketch->is_named || sketch->is_scheduled || sketch->loops.empty() ||
        draft.shared_depth(*sketch) < sketch->loops.size())
      continue;
    const size_t depth = sketch->loops.size() - 1;
    Group sharing;
    std::ranges::copy_if(group, std::back_inserter(sharing), [&](const Sketch* other) {
      return other->loops.size() > depth && other->loops[depth].var == sketch->loops[depth].var;
    });
    const auto is_plain = [&](const Sketch* other) {
      return other->loops.size() == depth + 1 && lane_loop(*other, depth) &&
             std::ranges::all_of(other->statement->indices, is_affine);
    };
    if (!std::ranges::all_of(sharing, is_plain)) continue;
    draft.attempt([&] { draft.add(sketch->name, "vectorize", {sketch->loops[depth].name, draft.lanes(*sketch)}); });
    for (Sketch* other : sharing) other->is_scheduled = true;
  }
}

void schedule_group(Draft& draft, const Group& group) {
  if (group.size() == 1) {
    if (!jam_sweep(draft, *group[0])) isolate_pivots(draft, *group[0]);
    return;
  }
  if (tile_time(draft, group)) return;
  distribute(draft, group, 0);
  const Sketch& hot = hottest(group);
  Group together;
  std::ranges::copy_if(group, std::back_inserter(together),
                       [&](const Sketch* sketch) { return !sketch->is_named || draft.shared_depth(*sketch) > 0; });
  const bool is_tangled = hot.is_named && together.size() == group.size();
  const auto first_loop_takes_threads = [&] {
    return draft.attempt([&] { draft.add(hot.name, "parallel", {hot.loops[0].name}); });
  };
  if (is_tangled && hot.loops[0].is_pure &&
      !(draft.is_worth_threads(work_of(group, 0)) && first_loop_takes_threads()) && schedule_solver(draft, group))
    return;
  if (hot.is_named && !draft.is_threaded(hot)) distribute(draft, group, hot.loops.size());
  thread_shared_loops(draft, group);
  vectorize_shared_loop(draft, group);
}

}  // namespace

void schedule_shared_loops(Draft& draft) {
  Group group;
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_inlined || sketch.is_scheduled) continue;
    if (!group.empty() && (sketch.statement->outer == 0 || sketch.loops[0].var != group[0]->loops[0].var))
      schedule_group(draft, std::exchange(group, {}));
    if (sketch.statement->outer > 0) group.push_back(&sketch);
  }
  if (!group.empty()) schedule_group(draft, group);
}

}  // namespace plait
