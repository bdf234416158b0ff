// Stencils that are swept again and again, or in place.
#include <algorithm>
#include <bit>
#include <cmath>

#include "autoschedule/nests.h"
#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

constexpr int64_t kFewestTimeSteps = 4;

// How far a stencil's reads reach along its loop at `depth`, if every read of a written array is its own cell moved by
// constants.
std::optional<int64_t> stencil_radius(const Sketches& group, size_t depth) {
  int64_t radius = 0;
  for (const Sketch* sketch : group) {
    const Exprs& cell = sketch->statement->indices;
    const auto space = std::span(sketch->loops).subspan(1);
    if (sketch->is_let || !sketch->is_named || depth > space.size() || cell.size() < space.size() ||
        cell.size() > space.size() + 1 ||
        !std::ranges::equal(std::span(cell).last(space.size()), space, {}, {}, &LoopSketch::var))
      return std::nullopt;
    // The first index may choose between buffers that take turns.
    const size_t d = depth - 1 + cell.size() - space.size();
    for (const Expr& read : sketch->loads) {
      if (std::ranges::none_of(group, [&](const Sketch* writer) { return writer->statement->buffer == read->name; }))
        continue;
      const auto offset = read->args.size() == cell.size() + 1 ? constant_difference(read[d], cell[d]) : std::nullopt;
      if (!offset) return std::nullopt;
      radius = std::max(radius, std::abs(*offset));
    }
  }
  return radius;
}

// Threads work on different tiles of time, so there should be as many for each, of at most `most` steps.
int64_t even_steps(const LoopSketch& time, int64_t most, int64_t threads) {
  if (!time.is_constant)
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(most, 2, 8))));
  const double rounds = std::ceil(time.trips / static_cast<double>(std::max<int64_t>(most, 2) * threads));
  return std::max<int64_t>(std::llround(std::ceil(time.trips / (rounds * static_cast<double>(threads)))), 2);
}

}  // namespace

bool tile_time(Draft& draft, const Sketches& all) {
  // A statement that sets a row just outside the next sweep, or the last, can join that sweep.
  Sketches group;
  const size_t deepest = hottest(all).loops.size();
  std::ranges::copy_if(all, std::back_inserter(group),
                       [&](const Sketch* sketch) { return sketch->loops.size() == deepest; });
  const auto radius = stencil_radius(group, 1);
  Sketch& first = *group[0];
  const bool takes_turns =
      first.statement->indices.size() == first.loops.size() && contains(first.statement->indices[0], Op::Mod);
  if (!radius || (group.size() < 2 && !takes_turns) ||
      (first.statement->indices.size() == first.loops.size() && !takes_turns) ||
      !std::ranges::all_of(all, &Sketch::is_named) || first.loops.size() < 3 || first.loops[0].trips < 4)
    return false;
  const double row_bytes =
      first.points(2) * bytes_of(first.value.scalar()) * static_cast<double>(std::max<size_t>(group.size(), 2));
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
  if (draft.choose(first.name + ".tile_time", {is_large && steps >= 2 ? 1 : 0, 0, 1},
                   has_slabs ? kClearGain : kLargeGain) == 0)
    return false;
  const size_t cut = has_slabs ? 2 : 1;
  const double share = first.loops[1].trips / 16 / static_cast<double>(draft.target.threads);
  const auto rows_in_a_tile =
      static_cast<int64_t>(has_slabs ? static_cast<uint64_t>(std::max(slab, 4.0))
                                     : std::bit_ceil(static_cast<uint64_t>(std::max(share, 8.0))));
  const std::string time = first.loops[0].name;
  const std::string row = first.loops[1].name;
  const std::string tiled = first.loops[cut].name;
  const auto join_and_tile = [&] {
    for (const Sketch* border : all) {
      const auto next = std::ranges::upper_bound(group, border);
      const Sketch& sweep = next == group.end() ? *group.back() : **next;
      if (std::ranges::count(group, border) == 0) draft.add(border->name, "sink", {sweep.name, sweep.loops[1].name});
    }
    for (size_t i = 1; i < group.size(); ++i) {
      draft.add(group[i]->name, "compute_with", {first.name, tiled});
      for (size_t depth = 1; depth <= cut; ++depth)
        draft.add(group[i]->name, "shift", {group[i]->loops[depth].name, static_cast<int64_t>(i) * *radius});
    }
    const std::string times = draft.fresh(time + "o");
    const std::string tiles = draft.fresh(tiled + "o");
    for (size_t depth = 1; depth <= cut; ++depth) draft.add(first.name, "skew", {first.loops[depth].name, time, slope});
    draft.add(
        first.name, "split",
        {time, times, time,
         draft.choose(first.name + ".time_steps", {even_steps(first.loops[0], steps, draft.target.threads), 4, 8})});
    draft.add(first.name, "split",
              {tiled, tiles, tiled, draft.choose(first.name + ".rows", {rows_in_a_tile, 32, 128})});
    draft.reorder(first.name, {times, tiles, row, time});
    if (draft.is_worth_threads(first.work())) add_wavefront(draft, first.name, times, tiles, 1);
    for (size_t i = 1; has_slabs && i < group.size(); ++i) draft.add(group[i]->name, "fission", {tiled});
  };
  return draft.attempt_together([&] {
    if (!draft.attempt(join_and_tile)) return false;
    for (Sketch* sketch : all)
      schedule_statement(draft, *sketch, std::ranges::count(group, sketch) > 0 ? cut + 1 : 1, false);
    return true;
  });
}

bool jam_sweep(Draft& draft, const Sketches& group, bool may_thread) {
  const auto waits_for = [&](const Sketch* writer) {
    const Exprs& cell = writer->statement->indices;
    // One colour of a chequerboard reads only the other.
    const int64_t stride =
        cell.empty() ? 1 : std::max<int64_t>(factor_of(cell.back(), writer->loops.back().var).value_or(1), 1);
    const int64_t direction = writer->statement->loops.back().reversed ? -1 : 1;
    const auto is_just_written = [&](const Expr& read) {
      return read->name == writer->statement->buffer && std::equal(cell.begin(), cell.end() - 1, read->args.begin()) &&
             constant_difference(read[cell.size() - 1], cell.back()).value_or(0) * direction <= -stride;
    };
    return !cell.empty() && !contains(writer->statement->condition, Op::Mod) &&
           std::ranges::any_of(
               group, [&](const Sketch* reader) { return std::ranges::any_of(reader->loads, is_just_written); });
  };
  const auto waiting = std::ranges::find_if(group, waits_for);
  if (waiting == group.end()) return false;
  const Sketch& sketch = **waiting;
  const size_t count = sketch.loops.size();
  const auto is_beside = [&](const Sketch* other) {
    return other->loops.size() == count && other->loops.back().var == sketch.loops.back().var;
  };
  if (count < 2 || !sketch.is_named || !sketch.loops[count - 1].is_pure || !sketch.loops[count - 2].is_pure ||
      !std::ranges::all_of(group, is_beside))
    return false;
  const LoopSketch& row = sketch.loops[count - 2];
  const LoopSketch& column = sketch.loops[count - 1];
  if (row.trips < 2 * kJammedRows || column.trips < 8 * kJammedRows) return false;
  for (const int64_t lag : {2, 3, 5}) {
    const bool is_jammed = draft.attempt([&] {
      draft.add(sketch.name, "unroll",
                {row.name, draft.choose(sketch.name + ".chains", {group.size() > 1 ? 4 : kJammedRows, 4, 8, 12})});
      draft.add(sketch.name, "skew", {column.name, row.name + "_copy", lag});
      draft.reorder(sketch.name, {column.name, row.name + "_copy"});
    });
    if (!is_jammed) continue;
    if (may_thread && count > 2 && draft.is_worth_threads(sketch.work(1))) {
      draft.attempt([&] {
        const std::string rows = draft.fresh(sketch.loops[1].name + "o");
        draft.add(sketch.name, "split", {sketch.loops[1].name, rows, sketch.loops[1].name, 4});
        add_wavefront(draft, sketch.name, sketch.loops[0].name, rows, 2);
      });
    }
    for (Sketch* each : group) each->is_scheduled = true;
    return true;
  }
  return false;
}

}  // namespace plait
