// Factorisations, solves and shortest paths: nests whose every step waits for a pivot.
#include <algorithm>

#include "autoschedule/nests.h"
#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

// A factorisation or a solve: each row waits for those above, but only column by column. With every statement sunk into
// the loops of the first update, the nest can be tiled.
class Elimination {
 public:
  Elimination(Draft& draft, const Sketches& group, const Sketch& lead)
      : draft_(draft), group_(group), lead_(lead), row_(lead.loops[0].name), column_(lead.loops[1].name) {}

  bool run() {
    const bool wants_threads = lead_.loops.size() == 3 && draft_.is_worth_threads(lead_.work() / 100);
    for (const bool with_threads : {wants_threads, false}) {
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
      const bool has_columns =
          depth == 1 && other->loops.size() > 1 && other->loops[1].is_pure && lead_.loops[1].is_pure;
      draft_.add(other->name, is_update(*other) || has_columns ? "compute_with" : "sink",
                 {lead_.name, lead_.loops[depth].name});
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
  const Sketches& group_;
  const Sketch& lead_;
  std::string row_;
  std::string column_;
};

}  // namespace

bool isolate_pivots(Draft& draft, const Sketches& group) {
  const Sketch& sketch = *group.back();
  const Exprs& cell = sketch.statement->indices;
  Exprs reads;  // of the arrays that change
  double work = 0;
  for (const Sketch* each : group) {
    if (!each->is_open() || each->variables(each->loops.size()) != sketch.variables(sketch.loops.size())) return false;
    std::ranges::copy_if(each->loads, std::back_inserter(reads), [&](const Expr& read) {
      return std::ranges::any_of(group, [&](const Sketch* writer) {
        return writer->statement->buffer == read->name && writer->statement->indices == cell;
      });
    });
    work += each->work(1);
  }
  if (sketch.loops.size() < 2 || sketch.loops[0].is_pure) return false;
  const LoopSketch& pivot = sketch.loops[0];
  std::vector<std::string> crossing;
  for (const LoopSketch& loop : std::span(sketch.loops).subspan(1)) {
    const size_t dimension = std::ranges::find(cell, loop.var) - cell.begin();
    const auto is_pivot = [&](const Expr& read) { return read[dimension] == pivot.var; };
    if (dimension < cell.size() && std::ranges::any_of(reads, is_pivot)) crossing.push_back(loop.name);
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
        for (const Sketch* each : group) {
          if (each->leading == sketch.loops.size())
            draft.add(each->name, "store_at", {sketch.name, column.name + "_lane"});
        }
      }))
    return false;
  if (sketch.loops.size() > 2 && draft.is_worth_threads(work, pivot.trips)) {
    draft.attempt([&] {
      isolate(sketch.loops[1].name);
      draft.add(sketch.name, "parallel", {sketch.loops[1].name});
    });
  }
  for (Sketch* each : group) each->is_scheduled = true;
  return true;
}

bool schedule_solver(Draft& draft, const Sketches& group) {
  const size_t deepest = hottest(group).loops.size();
  const auto lead = std::ranges::find_if(
      group, [&](const Sketch* sketch) { return sketch->is_reduction() && sketch->loops.size() == deepest; });
  const auto is_unfit = [](const Sketch* sketch) {
    return sketch->is_let || !sketch->is_named || !sketch->loops[0].is_pure;
  };
  if (lead == group.end() || deepest < 2 || deepest > 3 || std::ranges::any_of(group, is_unfit) ||
      (*lead)->loops[0].trips < 4 * kJammedRows)
    return false;
  // A sum of integers does not keep its next step waiting.
  if ((*lead)->statement->combine == Op::Add && !is_float((*lead)->value.scalar())) return false;
  if (draft.choose((*lead)->name + ".jam", {1, 0}, kClearGain) == 0 || !Elimination(draft, group, **lead).run())
    return false;
  for (Sketch* sketch : group) sketch->is_scheduled = true;
  return true;
}

}  // namespace plait
