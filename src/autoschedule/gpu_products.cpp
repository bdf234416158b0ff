#include <fmt/format.h>

#include <algorithm>

#include "autoschedule/gpu_rules.h"
#include "autoschedule/grouper.h"

namespace plait {
namespace {

using Names = std::vector<std::string>;

// Smaller products do not fill a tile.
constexpr double kShortestSide = 32;
constexpr double kFewestSteps = 16;
// With fewer large tiles than this, processors would stand idle.
constexpr double kFewestLargeTiles = 64;
constexpr int64_t kThreadsAlongASide = 16;

class StagedProduct {
 public:
  StagedProduct(Draft& draft, const Sketch& sketch)
      : draft_(draft), sketch_(sketch), stage_(sketch.name), pure_(sketch.statement->pure) {}

  // Two loads, one without the rows and one without the columns, each indexed by plain loops.
  [[nodiscard]] bool matches() const {
    if (!sketch_.is_reduction() || pure_ < 2 || sketch_.loops.size() != pure_ + 1 || sketch_.statement->outer > 0 ||
        sketch_.loads.size() != 2 || rows().trips < kShortestSide || columns().trips < kShortestSide ||
        steps().trips < kFewestSteps)
      return false;
    const auto is_panel = [&](const Expr& read, const LoopSketch& own, const LoopSketch& other) {
      const Exprs cell = indices_of(read);
      return plain_name(read->name) == read->name && mentions(read, own.var) && mentions(read, steps().var) &&
             !mentions(read, other.var) &&
             std::ranges::all_of(cell, [](const Expr& index) { return index.is(Op::Var); });
    };
    const Exprs& loads = sketch_.loads;
    return (is_panel(loads[0], rows(), columns()) && is_panel(loads[1], columns(), rows())) ||
           (is_panel(loads[1], rows(), columns()) && is_panel(loads[0], columns(), rows()));
  }

  [[nodiscard]] bool suits_matrix_unit() const {
    return draft_.target.gpu.matrix_unit != Gpu::MatrixUnit::None && sketch_.statement->reorderable &&
           sketch_.value.scalar() == Scalar::F32 && is_half(sketch_.loads[0].scalar());
  }

  // The one stage that reads the result cell for cell, if there is one.
  [[nodiscard]] Sketch* epilogue() const {
    const std::vector<Sketch*> readers = draft_.readers_of(sketch_);
    if (!sketch_.is_let || readers.size() != 1) return nullptr;
    Sketch* reader = readers[0];
    const auto is_elsewhere = [&](const Expr& read) {
      return read->name == sketch_.statement->buffer && indices_of(read) != variables_of(reader->statement->loops);
    };
    const bool fits = reader->is_named && !reader->is_scheduled && reader->statement->outer == 0 &&
                      std::ranges::none_of(reader->loads, is_elsewhere);
    return fits ? reader : nullptr;
  }

  void write(bool on_matrix_unit, const Sketch* epilogue) {
    on_matrix_unit_ = on_matrix_unit;
    const bool is_large =
        sketch_.points() / steps().trips >= kFewestLargeTiles * 128 * 128 && bytes_of(sketch_.value.scalar()) <= 4;
    side_ = draft_.choose(stage_ + ".side", is_large ? std::vector<int64_t>{128, 64} : std::vector<int64_t>{64, 128});
    std::vector<LoopSketch> grid(sketch_.loops.begin(), sketch_.loops.begin() + static_cast<ptrdiff_t>(pure_ - 2));
    grid.push_back(split_off(draft_, stage_, rows(), side_));
    grid.push_back(split_off(draft_, stage_, columns(), side_));
    const int64_t depth =
        on_matrix_unit ? draft_.choose(stage_ + ".steps", {32, 64}) : draft_.choose(stage_ + ".steps", {16, 8});
    const std::string turn = split_off(draft_, stage_, steps(), depth).name;
    Names order;
    for (const LoopSketch& loop : grid) order.push_back(loop.name);
    order.insert(order.end(), {turn, rows().name, columns().name, steps().name});
    draft_.reorder(stage_, order);
    const std::string level = bind_to_blocks(draft_, stage_, grid);
    spread_tile(stage_, rows(), columns(), steps().name);
    for (const Expr& read : sketch_.loads) stage_panel(read, turn);
    const int64_t buffers = draft_.target.gpu.has_async_copies ? draft_.choose(stage_ + ".buffers", {3, 2, 4, 1})
                                                               : draft_.choose(stage_ + ".buffers", {2, 1});
    draft_.add(stage_, "pipeline", {turn, buffers});
    if (epilogue != nullptr) {
      draft_.add(stage_, "store_in", {"register"});
      draft_.add(epilogue->name, "compute_at", {stage_, level});
      return spread_tile(epilogue->name, epilogue->loops[pure_ - 2], epilogue->loops[pure_ - 1], "");
    }
    const std::string tile = draft_.fresh(stage_ + "_tile");
    draft_.add(stage_, "cache_write", {tile, level});
    draft_.add(tile, "store_in", {"register"});
  }

 private:
  [[nodiscard]] const LoopSketch& rows() const { return sketch_.loops[pure_ - 2]; }
  [[nodiscard]] const LoopSketch& columns() const { return sketch_.loops[pure_ - 1]; }
  [[nodiscard]] const LoopSketch& steps() const { return sketch_.loops[pure_]; }

  // The epilogue, which has no steps, divides the tile among threads just as the product does.
  void spread_tile(const std::string& stage, const LoopSketch& i, const LoopSketch& j, const std::string& k) {
    if (on_matrix_unit_) {
      const int64_t warps =
          draft_.target.gpu.matrix_unit == Gpu::MatrixUnit::Mma ? draft_.choose(stage_ + ".warps", {2, 4}) : 4;
      const Names outer = {split_off(draft_, stage, i, side_ / 2).name,
                           split_off(draft_, stage, j, side_ / warps).name};
      draft_.reorder(stage, {outer[0], outer[1], i.name, j.name});
      draft_.add(stage, "bind", {outer[0], "thread_z"});
      draft_.add(stage, "bind", {outer[1], "thread_y"});
      return k.empty() ? draft_.add(stage, "mma", {i.name, j.name}) : draft_.add(stage, "mma", {i.name, j.name, k});
    }
    // Neighbouring threads have neighbouring rows, and neighbouring groups of four columns.
    const std::string own_rows = split_off(draft_, stage, i, kThreadsAlongASide).name;
    const std::string groups = split_off(draft_, stage, j, 4 * kThreadsAlongASide).name;
    const std::string x = split_off(draft_, stage, j, 4).name;
    Names order = {i.name, x, k, own_rows, groups, j.name};
    std::erase(order, "");
    draft_.reorder(stage, order);
    draft_.add(stage, "bind", {i.name, "thread_y"});
    draft_.add(stage, "bind", {x, "thread_x"});
    draft_.add(stage, "vectorize", {j.name});
    // Some OpenCL compilers take minutes over so long a body.
    const int64_t unrolls = draft_.target.gpu.driver == Gpu::Driver::OpenCl ? 0 : 1;
    if (!k.empty() && draft_.choose(stage_ + ".unroll", {unrolls, 1 - unrolls}) != 0) draft_.add(stage, "unroll", {k});
  }

  void stage_panel(const Expr& read, const std::string& turn) {
    const std::string copy = draft_.fresh(read->name + "_shared");
    const Exprs cell = indices_of(read);
    std::vector<Directive::Value> arguments = {read->name, copy, turn};
    if (sketch_.loads[0]->name == sketch_.loads[1]->name)
      arguments.emplace_back(mentions(read, rows().var) ? rows().name : columns().name);
    draft_.add(stage_, "cache_read", arguments);
    const std::string last = fmt::format("d{}", cell.size() - 1);
    const int64_t lanes = draft_.target.vector_bytes / bytes_of(read.scalar());
    const bool is_transposed = !on_matrix_unit_ && mentions(read, columns().var) && cell.back() == steps().var;
    draft_.add(copy, "store_in", {"shared"});
    if (is_transposed) draft_.add(copy, "reorder_storage", {last, fmt::format("d{}", cell.size() - 2)});
    if (on_matrix_unit_ || is_transposed) draft_.add(copy, "swizzle_storage", {lanes});
    draft_.add(copy, "vectorize", {last, lanes});
    draft_.add(copy, "fuse", {fmt::format("d{}", cell.size() - 2), last, "cells"});
    draft_.add(copy, "bind", {"cells", "threads"});
  }

  Draft& draft_;
  const Sketch& sketch_;
  const std::string& stage_;
  size_t pure_;
  bool on_matrix_unit_ = false;
  int64_t side_ = 0;
};

}  // namespace

bool schedule_staged_product(Draft& draft, Sketch& sketch) {
  StagedProduct product(draft, sketch);
  if (draft.caution > 1 || !product.matches()) return false;
  for (const bool on_matrix_unit : {product.suits_matrix_unit(), false}) {
    Sketch* epilogue = product.epilogue();
    const auto write_fused = [&] { product.write(on_matrix_unit, epilogue); };
    if ((epilogue != nullptr && offer(draft, {{}, {epilogue}, write_fused})) ||
        draft.attempt([&] { product.write(on_matrix_unit, nullptr); }))
      return sketch.is_scheduled = true;
  }
  return false;
}

}  // namespace plait
