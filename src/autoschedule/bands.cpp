// Statements that pass a large array along, each part of it on its own, run band by band. A band then stays in the
// cache from the first to the last, and is all of a var that exists.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/nests.h"
#include "autoschedule/rules.h"
#include "poly/order.h"

namespace plait {
namespace {

Exprs accesses_of(const Sketch& sketch, const std::string& buffer) {
  Exprs accesses = sketch.loads;
  accesses.push_back(sketch.statement->target());
  if (sketch.start_value)
    for (const Read& read : reads_in(sketch.start_value)) accesses.push_back(read.load);
  std::erase_if(accesses, [&](const Expr& access) { return access->name != buffer; });
  return accesses;
}

// The loop that is the whole index of every access to this dimension.
std::optional<size_t> band_loop(const Sketch& sketch, const std::string& buffer, size_t dimension) {
  const Exprs accesses = accesses_of(sketch, buffer);
  const auto loop = std::ranges::find(sketch.loops, accesses[0][dimension], &LoopSketch::var);
  const auto agrees = [&](const Expr& access) { return access[dimension] == loop->var; };
  if (loop == sketch.loops.end() || !loop->is_pure || !std::ranges::all_of(accesses, agrees)) return std::nullopt;
  return loop - sketch.loops.begin();
}

// The runs of neighbours that use `buffer`, each with its loops to itself.
std::vector<Group> runs_of_users(Draft& draft, const Buffer& buffer) {
  std::vector<Group> runs(1);
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_inlined) continue;
    const bool is_fit = !accesses_of(sketch, buffer.name).empty() && sketch.is_open() &&
                        !(sketch.is_let && sketch.updates) &&
                        contraction_shapes(sketch, draft.shared_depth(sketch), draft.target).empty();
    const auto is_beside = [&](const Sketch& other) {
      const size_t shared = draft.shared_depth(sketch);
      return draft.shared_depth(other) == shared && loops_in_common(*other.statement, *sketch.statement) == shared;
    };
    if (!runs.back().empty() && (!is_fit || !is_beside(*runs.back().back()))) runs.emplace_back();
    if (is_fit) runs.back().push_back(&sketch);
  }
  std::erase_if(runs, [&](const Group& run) {
    return run.size() < 2 || std::ranges::none_of(run, [&](const Sketch* user) { return user->writes(buffer.name); });
  });
  return runs;
}

void write_bands(Draft& draft, const Buffer& buffer, const std::vector<Sketch*>& users, size_t dimension,
                 int64_t width) {
  const std::string band = draft.fresh("band");
  const size_t shared = draft.shared_depth(*users[0]);
  const bool may_thread = !draft.is_threaded(*users[0]);
  double work = 0;
  for (size_t i = 0; i < users.size(); ++i) {
    const size_t position = band_loop(*users[i], buffer.name, dimension).value_or(0);
    Sketch sketch = *users[i];
    LoopSketch& loop = sketch.loops[position];
    draft.add(sketch.name, "split", {loop.name, band, loop.name, width});
    std::vector<std::string> order = {band};
    for (size_t outer = shared; outer < position; ++outer) order.push_back(sketch.loops[outer].name);
    draft.reorder(sketch.name, order);
    if (i > 0) draft.add(sketch.name, "compute_with", {users[i - 1]->name, band});
    work += sketch.work(shared);
    loop.trips = static_cast<double>(width);
    loop.is_constant = true;
    if (sketch.statement->outer <= shared || !run_in_lockstep(draft, {&sketch}, shared, false))
      schedule_statement(draft, sketch, shared, false);
  }
  const auto is_outside = [&](const Sketch& other) {
    return !other.is_inlined && (other.writes(buffer.name) || other.sources.contains(buffer.name)) &&
           std::ranges::count(users, &other) == 0;
  };
  if (buffer.kind == BufferKind::Var && std::ranges::none_of(draft.sketches, is_outside))
    draft.add(buffer.name, "store_at", {users.back()->name, band});
  if (may_thread && draft.is_worth_threads(work)) draft.add(users.back()->name, "parallel", {band});
}

void try_bands(Draft& draft, const Buffer& buffer, const Group& users) {
  const size_t shared = draft.shared_depth(*users[0]);
  double cells = 0;
  for (const Sketch* user : users) cells = std::max(cells, user->writes(buffer.name) ? user->points(shared) : 0);
  // The lets that feed a scatter would be stored whole, and are usually the larger.
  const auto is_fed_scatter = [&](const Sketch* user) {
    const auto feeds = [&](const Sketch& let) {
      return let.is_let && !let.is_inlined && user->sources.contains(let.statement->buffer);
    };
    return !std::ranges::all_of(user->statement->indices, is_affine) && std::ranges::any_of(draft.sketches, feeds);
  };
  if (std::ranges::any_of(users, is_fed_scatter)) return;
  const double bytes = cells * bytes_of(buffer.scalar);
  const auto l2 = static_cast<double>(draft.target.l2_bytes);
  for (size_t dimension = 0; bytes > l2 / 2 && dimension < buffer.rank(); ++dimension) {
    const auto has_loop = [&](const Sketch* user) { return band_loop(*user, buffer.name, dimension) >= shared; };
    if (!std::ranges::all_of(users, has_loop)) continue;
    const double extent = users[0]->loops[band_loop(*users[0], buffer.name, dimension).value_or(0)].trips;
    // Columns come in runs of a few cache lines; rows in groups that can take lanes or run side by side.
    const int64_t run = cells > extent ? 4 * draft.target.cache_line_bytes : draft.target.l1_bytes / 16;
    const int64_t unit = dimension + 1 == buffer.rank() ? run / bytes_of(buffer.scalar) : 16;
    const bool is_thick = bytes / extent * static_cast<double>(unit) > 2 * l2 && dimension + 1 < buffer.rank();
    const int64_t usual =
        is_thick || (extent < static_cast<double>(2 * unit * draft.target.threads) && dimension + 1 < buffer.rank())
            ? 1
            : unit;
    if (extent < static_cast<double>(2 * usual * draft.target.threads)) continue;
    const int64_t width = draft.choose(users[0]->name + ".band", {usual, 0}, kLargeGain);
    if (width == 0) return;
    if (!draft.attempt([&] { write_bands(draft, buffer, users, dimension, width); })) continue;
    for (Sketch* user : users) user->is_scheduled = true;
    return;
  }
}

}  // namespace

void fuse_by_bands(Draft& draft) {
  for (const auto& [name, buffer] : draft.problem.algorithm.buffers) {
    if (!buffer.is_mutable() || !buffer.leading.empty() || plain_name(name) != name) continue;
    for (const Group& users : runs_of_users(draft, buffer)) try_bands(draft, buffer, users);
  }
}

}  // namespace plait
