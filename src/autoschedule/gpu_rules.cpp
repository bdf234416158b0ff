#include "autoschedule/gpu_rules.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

using Loops = std::vector<LoopSketch>;

constexpr double kWarp = 32;
// With this many iterations on threads of their own, a GPU is busy.
constexpr double kPlenty = 16384;
constexpr int64_t kStepsInABlock = 8192;

double trips_of(const Loops& loops) {
  double trips = 1;
  for (const LoopSketch& loop : loops) trips *= loop.trips;
  return trips;
}

void reorder(Draft& draft, const std::string& stage, const std::vector<Loops>& groups) {
  std::vector<std::string> names;
  for (const LoopSketch& loop : std::views::join(groups)) names.push_back(loop.name);
  draft.reorder(stage, names);
}

// How many neighbouring iterations one thread should load at once: several only where every access is aligned alike.
int64_t lanes_along(Draft& draft, const Sketch& sketch, const LoopSketch& loop) {
  Exprs accesses = sketch.loads;
  accesses.push_back(sketch.statement->target());
  int widest = 1;
  for (const Expr& access : accesses) {
    const Stride stride = stride_along(access, loop.var);
    if (stride != Stride::None && (stride != Stride::Unit || indices_of(access).back() != loop.var)) return 1;
    widest = std::max(widest, bytes_of(access.scalar()));
  }
  const int64_t lanes = std::min<int64_t>(draft.target.vector_bytes / widest, 8);
  return loop.trips < kWarp * static_cast<double>(lanes) ? 1 : draft.choose(sketch.name + ".lanes", {lanes, 1});
}

void bind_to_threads(Draft& draft, const Sketch& sketch, const LoopSketch& loop) {
  if (const int64_t lanes = &loop == &sketch.loops.back() ? lanes_along(draft, sketch, loop) : 1; lanes > 1)
    draft.add(sketch.name, "vectorize", {loop.name, lanes});
  draft.add(sketch.name, "bind", {loop.name, "threads"});
}

// One thread for each iteration of `spread`, with the loops of `serial` inside.
void spread_over_grid(Draft& draft, const Sketch& sketch, Loops spread, Loops serial) {
  const std::string& stage = sketch.name;
  // A few channels stay with their pixel.
  while (spread.size() > 1 && spread.back().is_constant && spread.back().trips <= 4) {
    serial.insert(serial.begin(), spread.back());
    spread.pop_back();
  }
  const LoopSketch x = spread.back();
  spread.pop_back();
  const int64_t lanes = serial.empty() ? lanes_along(draft, sketch, x) : 1;
  const int64_t threads = draft.choose(stage + ".threads", {256, 128, 512});
  const auto fitted = [](const LoopSketch& loop, int64_t per_thread, int64_t most) {
    const auto needed = static_cast<uint64_t>(std::ceil(loop.trips / static_cast<double>(per_thread)));
    return loop.is_constant ? std::min<int64_t>(most, std::bit_ceil(needed)) : most;
  };
  // Neighbouring rows of a stencil meet in the cache.
  const bool is_square = !spread.empty() && lanes == 1;
  const int64_t width = fitted(x, lanes, is_square ? draft.choose(stage + ".width", {64, 32, 128}) : threads);
  const int64_t height = spread.empty() ? 1 : fitted(spread.back(), 1, threads / width);
  Loops inner = {x};
  if (height > 1) {
    inner.insert(inner.begin(), spread.back());
    spread.back() = split_off(draft, stage, spread.back(), height);
  }
  spread.push_back(split_off(draft, stage, x, width * lanes));
  reorder(draft, stage, {spread, inner, serial});
  bind_to_blocks(draft, stage, spread);
  if (lanes > 1) draft.add(stage, "vectorize", {x.name, lanes});
  draft.add(stage, "bind", {x.name, "thread_x"});
  if (height > 1) draft.add(stage, "bind", {inner[0].name, "thread_y"});
  for (const LoopSketch& loop : serial) {
    if (loop.is_constant && trips_of(serial) <= 25) draft.add(stage, "unroll", {loop.name});
  }
}

// A block for each cell, whose threads share its steps. Where cells are few, several blocks share them.
void reduce_in_blocks(Draft& draft, const Sketch& sketch, Loops cells, Loops steps) {
  const std::string& stage = sketch.name;
  const bool is_parted = trips_of(cells) < kWarp && draft.caution < 2 &&
                         (!steps[0].is_constant || trips_of(steps) > 4 * kStepsInABlock) && sketch.start != nullptr;
  if (!is_parted) {
    reorder(draft, stage, {cells, steps});
    if (!cells.empty()) bind_to_blocks(draft, stage, cells);
    return bind_to_threads(draft, sketch, *std::ranges::find(sketch.loops, steps.back().name, &LoopSketch::name));
  }
  Sketch partial = sketch;
  partial.name = draft.fresh(stage + "_part");
  const LoopSketch part = steps.size() > 1 ? steps[0] : split_off(draft, stage, steps[0], kStepsInABlock);
  draft.add(stage, "rfactor", {part.name, partial.name});
  draft.add(stage, "bind", {part.name, "threads"});
  cells.push_back(part);
  bind_to_blocks(draft, partial.name, cells);
  bind_to_threads(draft, partial, partial.loops.back());
}

void schedule_from(Draft& draft, const Sketch& sketch, size_t from) {
  Loops cells;
  Loops steps;
  for (const LoopSketch& loop : std::span(sketch.loops).subspan(from)) (loop.is_pure ? cells : steps).push_back(loop);
  const Statement& statement = *sketch.statement;
  if (statement.reorderable && !std::ranges::all_of(statement.indices, is_affine)) {
    draft.add(sketch.name, "atomic");
    return spread_over_grid(draft, sketch, {sketch.loops.begin() + static_cast<ptrdiff_t>(from), sketch.loops.end()},
                            {});
  }
  const auto runs_along_steps = [&](const Expr& read) { return stride_along(read, steps.back().var) == Stride::Unit; };
  const bool is_long = statement.reorderable && !steps.empty() && steps.back().trips >= 2 * kWarp;
  const auto is_reused = [&](const Expr& read) {
    return !cells.empty() && stride_along(read, cells.back().var) == Stride::Unit;
  };
  if (is_long && (trips_of(cells) < 8 * kWarp || (std::ranges::any_of(sketch.loads, runs_along_steps) &&
                                                  std::ranges::none_of(sketch.loads, is_reused))))
    return reduce_in_blocks(draft, sketch, cells, steps);
  if (!cells.empty()) spread_over_grid(draft, sketch, cells, steps);
}

// The loops that a proof keeps in order are left outside, to the host, or else inside, to each thread.
void schedule_alone(Draft& draft, const Sketch& sketch, size_t from) {
  if (from >= sketch.loops.size()) return;
  if (draft.attempt_on(sketch, from, [&] { schedule_from(draft, sketch, from); })) return;
  for (size_t i = sketch.loops.size(); i-- > from;) {
    Loops others(sketch.loops.begin() + static_cast<ptrdiff_t>(from), sketch.loops.end());
    others.erase(others.begin() + static_cast<ptrdiff_t>(i - from));
    if (sketch.loops[i].is_pure && sketch.loops[i].trips >= kWarp &&
        draft.attempt([&] { spread_over_grid(draft, sketch, {sketch.loops[i]}, others); }))
      return;
  }
  schedule_alone(draft, sketch, from + 1);
}

void schedule_within_block(Draft& draft, const Sketch& sketch, size_t from) {
  for (size_t i = sketch.loops.size(); i-- > from;) {
    const LoopSketch& loop = sketch.loops[i];
    if ((loop.is_pure || sketch.statement->reorderable) && loop.trips >= kWarp / 4 &&
        draft.attempt([&] { bind_to_threads(draft, sketch, loop); }))
      return;
  }
}

// Of the loops that hold several statements, the outermost that allows it goes to the grid.
class SharedLoops {
 public:
  explicit SharedLoops(Draft& draft) : draft_(draft) {
    for (const Sketch& sketch : draft.sketches) {
      if (sketch.is_named && !sketch.is_inlined) depths_[&sketch] = draft.shared_depth(sketch);
    }
  }

  void run(Sketch& sketch) {
    const size_t depth = depths_.at(&sketch);
    for (size_t i = 0; i < depth; ++i) {
      const auto [entry, is_new] = fates_.try_emplace(sketch.loops[i].var, Fate::Host);
      if (is_new) entry->second = decide(sketch, i);
      if (entry->second == Fate::Blocks) return schedule_within_block(draft_, sketch, depth);
      if (entry->second == Fate::Threads) return;
    }
    if (depth > 0 || !schedule_staged_product(draft_, sketch)) schedule_alone(draft_, sketch, depth);
  }

 private:
  enum class Fate : uint8_t { Host, Blocks, Threads };

  Fate decide(const Sketch& sketch, size_t position) {
    const LoopSketch& loop = sketch.loops[position];
    const bool has_work_inside = std::ranges::any_of(depths_, [&](const auto& entry) {
      const auto& [other, depth] = entry;
      return depth > position && other->loops[position].var == loop.var && other->points(depth) >= kWarp &&
             (other->loops.back().is_pure || other->statement->reorderable);
    });
    // Threads could not wait for each other inside a loop that each leaves by itself.
    const bool may_stop = std::ranges::any_of(depths_, [&](const auto& entry) {
      const std::vector<Range>& loops = entry.first->statement->loops;
      return entry.second > position && loops[position].var == loop.var &&
             contains(inside(std::span(loops).subspan(position)), Op::Trips);
    });
    const Fate fate = has_work_inside && !may_stop && loop.trips < kPlenty ? Fate::Blocks : Fate::Threads;
    const bool is_legal = draft_.attempt([&] {
      bind_to_blocks(draft_, sketch.name, {fate == Fate::Blocks ? loop : split_off(draft_, sketch.name, loop, 64)});
      if (fate == Fate::Threads) draft_.add(sketch.name, "bind", {loop.name, "thread_x"});
    });
    return is_legal ? fate : Fate::Host;
  }

  Draft& draft_;
  std::map<const Sketch*, size_t> depths_;
  ExprMap<Fate> fates_;
};

// Whether every reader of `let` is in `group`, and reads only its own row.
bool follows_rows(Draft& draft, const Sketch& let, const std::vector<Sketch*>& group, size_t rows) {
  const Statement& statement = *let.statement;
  if (!let.is_let || !let.is_named || let.is_inlined || let.is_scheduled || statement.outer > 0 ||
      statement.pure < rows || (let.is_reduction() && !statement.reorderable))
    return false;
  const std::vector<Sketch*> readers = draft.readers_of(let);
  return !readers.empty() && std::ranges::all_of(readers, [&](Sketch* reader) {
    const auto stays = [&](const Expr& read) {
      return read->name != statement.buffer ||
             std::ranges::equal(std::span(read->args).first(rows), std::span(reader->loops).first(rows), {}, {},
                                &LoopSketch::var);
    };
    return std::ranges::count(group, reader) > 0 && std::ranges::all_of(reader->loads, stays);
  });
}

// A stage and the reductions over its own row, such as a softmax's, share a block for each row.
void fuse_rows(Draft& draft, Sketch& root) {
  const size_t pure = root.statement->pure;
  if (root.statement->outer > 0 || pure < 2 || root.loops.size() != pure || root.loops.back().trips < 2 * kWarp) return;
  const size_t rows = pure - 1;
  std::vector<Sketch*> group = {&root};
  for (Sketch& sketch : std::views::reverse(draft.sketches)) {
    if (follows_rows(draft, sketch, group, rows)) group.push_back(&sketch);
  }
  const auto sums_a_row = [&](const Sketch* member) {
    return member->is_reduction() && member->statement->pure == rows;
  };
  const auto is_product = [&](const Sketch* member) { return !contraction_shapes(*member, 0, draft.target).empty(); };
  if (std::ranges::none_of(group, sums_a_row) || std::ranges::any_of(group, is_product)) return;
  const auto write = [&] {
    const std::string level = bind_to_blocks(draft, root.name, {root.loops.begin(), root.loops.end() - 1});
    for (Sketch* member : group) {
      if (member != &root) draft.add(member->name, "compute_at", {root.name, level});
      if (member->loops.size() > rows) bind_to_threads(draft, *member, member->loops.back());
    }
  };
  offer(draft, {{root.name + ".fuse"}, group, write});
}

}  // namespace

LoopSketch split_off(Draft& draft, const std::string& stage, const LoopSketch& loop, int64_t n) {
  LoopSketch outer = loop;
  outer.name = draft.fresh(loop.name + "o");
  outer.trips = std::ceil(loop.trips / static_cast<double>(n));
  draft.add(stage, "split", {loop.name, outer.name, loop.name, n});
  return outer;
}

// Only block_x is long enough for any size, so a loop that might be too long for another axis is fused into it.
std::string bind_to_blocks(Draft& draft, const std::string& stage, const Loops& loops) {
  std::string innermost = loops.back().name;
  size_t outside = loops.size() - 1;
  const auto fits = [&](const LoopSketch& loop) {
    return loop.is_constant && loop.trips <= static_cast<double>(draft.target.gpu.most_along[1]);
  };
  for (; outside > 2 || !std::ranges::all_of(std::span(loops).first(outside), fits); --outside) {
    const std::string fused = draft.fresh("block");
    draft.add(stage, "fuse", {loops[outside - 1].name, innermost, fused});
    innermost = fused;
  }
  draft.add(stage, "bind", {innermost, "block_x"});
  for (size_t i = 0; i < outside; ++i)
    draft.add(stage, "bind", {loops[i].name, i + 1 == outside ? "block_y" : "block_z"});
  return innermost;
}

void write_gpu_schedule(Draft& draft) {
  SharedLoops shared(draft);
  for (Sketch& sketch : std::views::reverse(draft.sketches)) {
    if (sketch.is_open()) fuse_rows(draft, sketch);
  }
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_open()) shared.run(sketch);
  }
}

}  // namespace plait
