// Statements that pass a large var along, each part of it on its own, run band by band. A band then stays in the cache
// from the first to the last, and is all of the var that exists.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/nests.h"
#include "autoschedule/rules.h"

namespace plait {
namespace {

Exprs accesses_of(const Sketch& sketch, const std::string& buffer) {
  Exprs accesses = sketch.loads;
  accesses.push_back(sketch.statement->target());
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

// The statements that use `buffer`, if they follow each other and each has its loops to itself.
std::vector<Sketch*> users_of(Draft& draft, const Buffer& buffer) {
  std::vector<Sketch*> users;
  bool has_gap = false;
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_inlined) continue;
    if (accesses_of(sketch, buffer.name).empty()) {
      has_gap = !users.empty();
      continue;
    }
    if (has_gap || (sketch.is_let && sketch.updates) || !sketch.siblings.empty() || !sketch.is_named ||
        sketch.is_scheduled || draft.shared_depth(sketch) > 0 || !contraction_shapes(sketch, 0, draft.target).empty())
      return {};
    users.push_back(&sketch);
  }
  return users;
}

void write_bands(Draft& draft, const Buffer& buffer, const std::vector<Sketch*>& users, size_t dimension,
                 int64_t width) {
  const std::string band = draft.fresh("band");
  double work = 0;
  for (size_t i = 0; i < users.size(); ++i) {
    const size_t position = band_loop(*users[i], buffer.name, dimension).value_or(0);
    Sketch sketch = *users[i];
    LoopSketch& loop = sketch.loops[position];
    draft.add(sketch.name, "split", {loop.name, band, loop.name, width});
    std::vector<std::string> order = {band};
    for (size_t outer = 0; outer < position; ++outer) order.push_back(sketch.loops[outer].name);
    draft.reorder(sketch.name, order);
    if (i > 0) draft.add(sketch.name, "compute_with", {users[i - 1]->name, band});
    work += sketch.work();
    loop.trips = static_cast<double>(width);
    loop.is_constant = true;
    if (sketch.statement->outer == 0 || !run_in_lockstep(draft, {&sketch}, 0, false))
      schedule_statement(draft, sketch, 0, false);
  }
  draft.add(buffer.name, "store_at", {users.back()->name, band});
  if (draft.is_worth_threads(work)) draft.add(users.back()->name, "parallel", {band});
}

void try_bands(Draft& draft, const Buffer& buffer) {
  const std::vector<Sketch*> users = users_of(draft, buffer);
  double cells = 0;
  for (const Sketch* user : users) {
    if (user->statement->buffer == buffer.name) cells = std::max(cells, user->points());
  }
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
  for (size_t dimension = 0; users.size() > 1 && bytes > l2 && dimension < buffer.rank(); ++dimension) {
    const auto has_loop = [&](const Sketch* user) { return band_loop(*user, buffer.name, dimension).has_value(); };
    if (!std::ranges::all_of(users, has_loop)) continue;
    const double extent = users[0]->loops[band_loop(*users[0], buffer.name, dimension).value_or(0)].trips;
    // Columns come in runs of a few cache lines; rows in groups that can take lanes or run side by side.
    const int64_t unit =
        dimension + 1 == buffer.rank() ? 4 * draft.target.cache_line_bytes / bytes_of(buffer.scalar) : 16;
    const bool is_thick = bytes / extent * static_cast<double>(unit) > 2 * l2 && dimension + 1 < buffer.rank();
    const int64_t width = draft.choose(buffer.name + ".band", {is_thick ? 1 : unit, 0, 2 * unit, unit / 2}, kClearGain);
    if (width == 0 || extent < static_cast<double>(2 * width * draft.target.threads)) continue;
    if (!draft.attempt([&] { write_bands(draft, buffer, users, dimension, width); })) continue;
    for (Sketch* user : users) user->is_scheduled = true;
    return;
  }
}

}  // namespace

void fuse_by_bands(Draft& draft) {
  for (const auto& [name, buffer] : draft.problem.algorithm.buffers) {
    if (buffer.kind == BufferKind::Var && buffer.leading.empty() && plain_name(name) == name) try_bands(draft, buffer);
  }
}

}  // namespace plait
