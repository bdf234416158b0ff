#include "autoschedule/transposes.h"

#include <algorithm>

#include "lower/large_outputs.h"
#include "model/model.h"

namespace plait {
namespace {

using Names = std::vector<std::string>;

constexpr int64_t kStagedRunBytes = 1024;

// A matrix that outgrows the cache is turned a large tile at a time, so that it is both read and written in long runs.
bool stage_transpose(Draft& draft, const Sketch& sketch, Names order, const LoopSketch& rows,
                     const LoopSketch& columns) {
  const auto is_turned = [&](const Expr& read) { return mentions(read, rows.var) && mentions(read, columns.var); };
  const int64_t bytes = bytes_of(sketch.value.scalar());
  const int64_t run = kStagedRunBytes / bytes;
  if (draft.caution > 0 || std::ranges::count_if(sketch.loads, is_turned) != 1 ||
      columns.trips < static_cast<double>(run) || rows.trips < 4 * kTransposeTile ||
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
  draft.add(sketch.name, "cache_read", {matrix->name, copy, columns.name, rows.name});
  draft.add(copy, "reorder_storage", {*along, *down});
  draft.add(copy, "vectorize", {*along, std::min<int64_t>(square, 16)});
  draft.add(copy, "unroll", {*down, std::min<int64_t>(square, 16)});
  draft.reorder(copy, {*down, *along, *down + "_copy", *along + "_lane"});
  return true;
}

}  // namespace

const LoopSketch* loop_read_across(const Sketch& sketch, const LoopSketch& lanes, const std::string& name) {
  const LoopSketch& other = *std::ranges::find(sketch.loops, name, &LoopSketch::name);
  const auto is_across = [&](const Expr& read) {
    return stride_along(read, lanes.var) == Stride::Long && stride_along(read, other.var) == Stride::Unit;
  };
  return other.trips >= kTransposeTile && std::ranges::any_of(sketch.loads, is_across) ? &other : nullptr;
}

bool turn_in_registers(Draft& draft, const Sketch& sketch, Names order, const LoopSketch& rows,
                       const LoopSketch& columns) {
  const auto is_dense = [&](const Expr& read) { return stride_along(read, rows.var) <= Stride::Unit; };
  if (sketch.updates || operations_in(sketch.value) > 8 || columns.trips < kTransposeTile ||
      !std::ranges::all_of(sketch.loads, is_dense))
    return false;
  if (stage_transpose(draft, sketch, order, rows, columns)) return true;
  const int64_t line = std::min<int64_t>(draft.target.cache_line_bytes / bytes_of(sketch.value.scalar()), 16);
  draft.add(sketch.name, "vectorize",
            {rows.name, draft.choose(sketch.name + ".square", {std::min<int64_t>(draft.lanes(sketch), 8), 4, 16})});
  draft.add(sketch.name, "unroll", {columns.name, line});
  order.insert(order.end(), {columns.name, columns.name + "_copy", rows.name + "_lane"});
  draft.reorder(sketch.name, order);
  return true;
}

}  // namespace plait
