#include "autoschedule/transposes.h"

#include <algorithm>

#include "lower/large_outputs.h"
#include "model/model.h"

namespace plait {
namespace {

constexpr int64_t kStagedRunBytes = 1024;
constexpr double kFewestStagedRows = 64;

}  // namespace

bool stage_transpose(Draft& draft, const Sketch& sketch, const Tiling& tiling) {
  if (sketch.loops.size() < 2 || sketch.updates || sketch.operations > 8 || sketch.statement->outer > 0 ||
      tiling.order.size() != sketch.loops.size())
    return false;
  const LoopSketch& columns = sketch.loops.back();
  const auto is_across = [&](const LoopSketch& loop) {
    return std::ranges::any_of(sketch.loads, [&](const Expr& read) {
      return stride_along(read, columns.var) == Stride::Long && stride_along(read, loop.var) == Stride::Unit;
    });
  };
  const auto found = std::ranges::find_if(sketch.loops, is_across);
  if (found == sketch.loops.end()) return false;
  const LoopSketch& rows = *found;
  std::vector<std::string> order;
  for (const LoopSketch& loop : sketch.loops) {
    if (&loop != &rows && &loop != &columns) order.push_back(loop.name);
  }
  order.push_back(rows.name);
  const auto is_turned = [&](const Expr& read) { return mentions(read, rows.var) && mentions(read, columns.var); };
  const int64_t bytes = bytes_of(sketch.value.scalar());
  const int64_t run = kStagedRunBytes / bytes;
  if (draft.caution > 0 || std::ranges::count_if(sketch.loads, is_turned) != 1 ||
      columns.trips < static_cast<double>(run) || rows.trips < kFewestStagedRows ||
      sketch.points() * static_cast<double>(bytes) < static_cast<double>(large_output_bytes(draft.target)))
    return false;
  const Expr& matrix = *std::ranges::find_if(sketch.loads, is_turned);
  const auto along = draft.copy_dimension(matrix, rows.var);
  const auto down = draft.copy_dimension(matrix, columns.var);
  if (!along || !down || draft.choose(sketch.name + ".staged", {1, 0}) == 0) return false;
  const std::string row = draft.fresh(rows.name + "i");
  const std::string column = draft.fresh(columns.name + "i");
  const std::string copy = draft.fresh(matrix->name + "_turned");
  const int64_t height = std::min<int64_t>(draft.target.l2_bytes / 2 / kStagedRunBytes, 256);
  const int64_t square =
      std::min<int64_t>(draft.target.vector_bytes, 32) / std::min<int64_t>(bytes_of(matrix.scalar()), 8);
  draft.add(sketch.name, "split", {rows.name, rows.name, row, height});
  draft.add(sketch.name, "split", {columns.name, columns.name, column, run});
  order.insert(order.end(), {columns.name, row, column});
  draft.reorder(sketch.name, order);
  draft.add(sketch.name, "vectorize", {column, draft.lanes(sketch)});
  const bool has_batches = order.size() > 4 && sketch.loops[0].trips >= 4.0 * static_cast<double>(draft.target.threads);
  if (tiling.threads) draft.add(sketch.name, "parallel", {has_batches ? order[0] : rows.name});
  draft.add(sketch.name, "cache_read", {matrix->name, copy, columns.name, rows.name});
  draft.add(copy, "reorder_storage", {*along, *down});
  draft.add(copy, "vectorize", {*along, std::min<int64_t>(square, 16)});
  draft.add(copy, "unroll", {*down, std::min<int64_t>(square, 16)});
  draft.reorder(copy, {*down, *along, *down + "_copy", *along + "_lane"});
  return true;
}

}  // namespace plait
