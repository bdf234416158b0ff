#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

using Names = std::vector<std::string>;

// With fewer steps, a tile does not pay for loading and storing it.
constexpr double kFewestSteps = 10;
constexpr double kLatency = 4;
// Up to this many rows, packing would cost about as much as the arithmetic.
constexpr double kFewRows = 8;

// The loops of a contraction, by position. Panels are the loads that vary along the lanes but not along the rows.
struct Shape {
  size_t lanes = 0;
  size_t rows = 0;
  std::vector<size_t> batches;    // other loops of the cell, on which a panel depends
  std::vector<size_t> more_rows;  // those on which none does
  std::vector<size_t> steps;
  Exprs panels;
};

std::optional<Shape> shape_of(const Sketch& sketch, size_t from) {
  const Exprs& cell = sketch.statement->indices;
  if (!sketch.is_reduction() || cell.empty() || !std::ranges::all_of(cell, is_affine)) return std::nullopt;
  if (contains(inside(sketch.statement->loops), Op::Load)) return std::nullopt;
  const auto own = std::span(sketch.loops).subspan(from);
  const auto lanes =
      std::ranges::find_if(own, [&](const LoopSketch& loop) { return factor_of(cell.back(), loop.var) == 1; });
  if (lanes == own.end() || lanes->trips < 4) return std::nullopt;
  Shape shape{.lanes = from + (lanes - own.begin())};
  std::ranges::copy_if(sketch.loads, std::back_inserter(shape.panels),
                       [&](const Expr& read) { return mentions(read, lanes->var); });
  double steps = 1;
  for (size_t i = from; i < sketch.loops.size(); ++i) {
    const LoopSketch& loop = sketch.loops[i];
    const bool moves_a_panel =
        std::ranges::any_of(shape.panels, [&](const Expr& read) { return mentions(read, loop.var); });
    if (i != shape.lanes) (!loop.is_pure ? shape.steps : moves_a_panel ? shape.batches : shape.more_rows).push_back(i);
    if (!loop.is_pure) steps *= loop.trips;
  }
  const auto is_long = [&](size_t i) { return sketch.loops[i].trips > 1; };
  const auto rows = std::find_if(shape.more_rows.rbegin(), shape.more_rows.rend(), is_long);
  if (shape.panels.empty() || rows == shape.more_rows.rend() || steps < kFewestSteps) return std::nullopt;
  shape.rows = *rows;
  std::erase(shape.more_rows, shape.rows);
  return shape;
}

double rounded_up(double value, double unit) { return std::ceil(value / unit) * unit; }

// The size of even blocks of whole units, no larger than about `most`, whose number is a multiple of `multiple`.
int64_t block_size(double extent, double unit, double most, double multiple) {
  const double blocks = rounded_up(std::max(extent / std::max(most, unit), 1.0), multiple);
  return static_cast<int64_t>(rounded_up(extent / blocks, unit));
}

class Contraction {
 public:
  Contraction(Draft& draft, const Sketch& sketch, Shape shape, bool may_thread)
      : draft_(draft),
        target_(draft.target),
        sketch_(sketch),
        shape_(std::move(shape)),
        lanes_(sketch.loops[shape_.lanes]),
        rows_(sketch.loops[shape_.rows]),
        vector_(target_.vector_bytes / bytes_of(sketch.value.scalar())),
        threads_(may_thread ? static_cast<double>(target_.threads) : 1) {
    choose_tile();
    choose_blocks();
  }

  void write(bool with_copies) {
    const std::string& stage = sketch_.name;
    const auto split = [&](const std::string& loop, const std::string& suffix, int64_t n) {
      const std::string outer = draft_.fresh(loop + suffix);
      draft_.add(stage, "split", {loop, outer, loop, n});
      return outer;
    };
    const std::string& first_step = sketch_.loops[shape_.steps[0]].name;
    const std::string block = split(lanes_.name, "c", block_lanes_);
    tile_ = split(lanes_.name, "o", tile_vectors_ * vector_);
    const std::string row_tile = split(rows_.name, "o", tile_rows_);
    Names order = names_of(shape_.batches);
    order.push_back(block);
    if (block_steps_ > 0) order.push_back(split(first_step, "o", block_steps_));
    const std::string packing_level = order.back();
    const size_t outside_tiles = order.size();
    if (streams_) order.push_back(tile_);
    for (const std::string& name : names_of(shape_.more_rows)) order.push_back(name);
    order.push_back(row_tile);
    if (!streams_) order.push_back(tile_);
    tile_ = order.back();
    const std::string parallel = loop_for_threads(order, outside_tiles);
    for (const std::string& name : names_of(shape_.steps)) order.push_back(name);
    const std::string last_step = order.back();
    order.insert(order.end(), {rows_.name, lanes_.name});
    draft_.reorder(stage, order);
    for (const Expr& panel : with_copies&& packs_ ? shape_.panels : Exprs()) pack(panel, packing_level);
    const std::string tile = draft_.fresh(stage + "_tile");
    if (with_copies) draft_.add(stage, "cache_write", {tile, tile_});
    // The next tile's cells are far apart, and are needed at its very start.
    const std::string& result = sketch_.statement->buffer;
    if (with_copies && block_steps_ > 0 && !streams_ && !sketch_.is_let && plain_name(result) == result)
      draft_.add(stage, "prefetch", {result, tile_, 1});
    draft_.add(stage, "vectorize", {lanes_.name});
    draft_.add(stage, "unroll", {rows_.name});
    const int64_t unrolled =
        draft_.choose(stage + ".unroll", {sketch_.loops[shape_.steps.back()].trips >= 16 ? 4 : 1, 2, 8});
    if (unrolled > 1) draft_.add(stage, "unroll", {last_step, unrolled});
    if (!parallel.empty()) draft_.add(stage, "parallel", {parallel});
    if (with_copies) draft_.add(tile, "store_in", {"register"});
  }

  // The one stage that reads the result, cell for cell, runs in the tile that finishes it.
  void add_epilogue() {
    const std::vector<Sketch*> readers = draft_.readers_of(sketch_);
    if (!sketch_.is_let || readers.size() != 1 || draft_.caution > 0) return;
    Sketch& reader = *readers[0];
    const Exprs point = variables_of(reader.statement->loops);
    const auto is_elsewhere = [&](const Expr& read) {
      const Buffer& source = draft_.problem.algorithm.buffers.at(read->name);
      if (source.name == sketch_.statement->buffer) return indices_of(read) != point;
      const auto is_later = [&](const Sketch& other) {
        return other.statement->buffer == source.name && other.statement->order > sketch_.statement->order;
      };
      return std::ranges::any_of(draft_.sketches, is_later);
    };
    if (!reader.is_named || reader.is_scheduled || reader.updates || reader.statement->outer > 0 || point.empty() ||
        std::ranges::any_of(reader.loads, is_elsewhere))
      return;
    reader.is_scheduled = draft_.attempt([&] {
      draft_.add(reader.name, "compute_at", {sketch_.name, tile_});
      draft_.add(reader.name, "vectorize", {reader.loops.back().name, tile_vectors_ * vector_});
    });
  }

 private:
  [[nodiscard]] Names names_of(const std::vector<size_t>& positions) const {
    Names names;
    for (const size_t i : positions) names.push_back(sketch_.loops[i].name);
    return names;
  }

  [[nodiscard]] double product_of(std::span<const size_t> positions) const {
    double product = 1;
    for (const size_t i : positions) product *= sketch_.loops[i].trips;
    return product;
  }

  // The tile that takes the fewest cycles over the whole result, counting the padding of partial tiles.
  void choose_tile() {
    std::vector<std::pair<double, int64_t>> tiles;
    const auto panels = static_cast<int64_t>(shape_.panels.size());
    for (int64_t vectors = 1; vectors <= 4; ++vectors) {
      for (int64_t rows = 1; (rows + panels) * vectors + 1 <= target_.vector_registers && rows <= 14; ++rows) {
        const auto loads = static_cast<double>(rows + (vectors * panels));
        const double step = std::max({static_cast<double>(rows * vectors) / static_cast<double>(target_.fma_units),
                                      loads / 2, kLatency * 1.15}) +
                            (loads / 40);
        tiles.emplace_back(step * std::ceil(rows_.trips / static_cast<double>(rows)) *
                               std::ceil(lanes_.trips / static_cast<double>(vectors * vector_)),
                           (rows * 10) + vectors);
      }
    }
    std::ranges::sort(tiles);
    const int64_t chosen = draft_.choose(sketch_.name + ".tile", {tiles[0].second, tiles[1].second, tiles[2].second});
    tile_rows_ = chosen / 10;
    tile_vectors_ = chosen % 10;
  }

  // A block of the panels fills half of L2, and the rows of one tile stay in L1 while it is swept.
  void choose_blocks() {
    const double bytes = bytes_of(shape_.panels[0].scalar());
    const double all_rows = rows_.trips * product_of(shape_.more_rows);
    const double inner_steps = product_of(std::span(shape_.steps).subspan(1));
    const LoopSketch& first = sketch_.loops[shape_.steps[0]];
    const bool is_dense = std::ranges::all_of(
        shape_.panels, [&](const Expr& read) { return stride_along(read, lanes_.var) == Stride::Unit; });
    const double panel_bytes = first.trips * inner_steps * lanes_.trips * bytes;
    const bool is_small =
        panel_bytes <= static_cast<double>(target_.l1_bytes) && lanes_.is_constant && first.is_constant;
    packs_ =
        draft_.choose(sketch_.name + ".pack", {!is_dense || (all_rows > kFewRows && !is_small) ? 1 : 0, 0, 1}) != 0;
    // With few rows the panels come from memory once, and should be read along their length.
    const bool is_skinny = all_rows <= 4 * kFewRows && is_dense && panel_bytes > static_cast<double>(target_.l2_bytes);
    streams_ = is_skinny && !packs_;
    is_skinny_ = is_skinny;
    const double deep = static_cast<double>(target_.l1_bytes) / 16 / std::max(bytes, 4.0);
    const auto most_steps = static_cast<double>(draft_.choose(
        sketch_.name + ".depth", {static_cast<int64_t>(is_skinny ? (packs_ ? deep / 2 : 8) : deep), 128, 256}));
    const bool fits = first.is_constant && first.trips * inner_steps <= most_steps * 1.25;
    block_steps_ = fits ? 0 : block_size(first.trips, inner_steps > 1 ? 1 : 4, most_steps / inner_steps, 1);
    const double depth = (fits ? first.trips : static_cast<double>(block_steps_)) * inner_steps;
    const double room = static_cast<double>(target_.l2_bytes) /
                        static_cast<double>(draft_.choose(sketch_.name + ".l2_parts", {2, 4, 1})) / (depth * bytes);
    const auto tile = static_cast<double>(tile_vectors_ * vector_);
    // Threads take blocks of lanes, each packing its own, unless there are too few to share out evenly.
    const bool has_batches =
        product_of(shape_.batches) >= 4 * threads_ || std::fmod(product_of(shape_.batches), threads_) == 0;
    threads_take_blocks_ =
        !has_batches &&
        (std::ceil(lanes_.trips / tile) >= 4 * threads_ || std::fmod(std::ceil(lanes_.trips / tile), threads_) == 0) &&
        (lanes_.trips * 8 >= all_rows || lanes_.trips >= room * threads_);
    block_lanes_ =
        block_size(lanes_.trips, tile, streams_ ? std::min(room, 2048.0) : room, threads_take_blocks_ ? threads_ : 1);
  }

  std::string loop_for_threads(const Names& order, size_t outside_tiles) {
    if (threads_ == 1) return "";
    if (threads_take_blocks_) return order[shape_.batches.size()];
    const auto is_long = [&](size_t i) { return sketch_.loops[i].trips >= threads_; };
    if (const auto batch = std::ranges::find_if(shape_.batches, is_long); batch != shape_.batches.end())
      return sketch_.loops[*batch].name;
    const auto rows = std::ranges::find_if(shape_.more_rows, is_long);
    return rows != shape_.more_rows.end() ? sketch_.loops[*rows].name
                                          : order[outside_tiles + (streams_ ? 0 : shape_.more_rows.size())];
  }

  // Stores a block of `panel` so that each tile reads it from start to end.
  void pack(const Expr& panel, const std::string& level) {
    const Buffer& source = draft_.problem.algorithm.buffers.at(panel->name);
    const Exprs all = indices_of(panel);
    const auto cell = std::span(all).subspan(source.leading.size());
    const auto along = std::ranges::find_if(
        cell, [&](const Expr& index) { return constant_difference(index, lanes_.var).has_value(); });
    const auto is_same_source = [&](const Expr& read) { return read->name == panel->name; };
    if (along == cell.end() || plain_name(source.name) != source.name || !std::ranges::all_of(cell, is_affine)) return;
    // In a product of an array with itself, only the reads that move with the lanes go to the copy.
    const bool is_alone = std::ranges::count_if(sketch_.loads, is_same_source) == 1;
    const std::string copy = draft_.fresh(source.name + "_packed");
    const std::string lanes = fmt::format("d{}", along - cell.begin());
    const int64_t width = tile_vectors_ * vector_;
    std::vector<Directive::Value> arguments = {source.name, copy, level};
    if (!is_alone) arguments.emplace_back(lanes_.name);
    draft_.add(sketch_.name, "cache_read", arguments);
    draft_.add(copy, "split_storage", {lanes, "panel", "lane", width});
    Names others;
    for (size_t d = 0; d < cell.size(); ++d) {
      if (&cell[d] != &*along) others.push_back(fmt::format("d{}", d));
    }
    std::vector<Directive::Value> layout = {"panel"};
    layout.insert(layout.end(), others.begin(), others.end());
    layout.emplace_back("lane");
    draft_.add(copy, "reorder_storage", layout);
    draft_.add(copy, "vectorize", {lanes, width});
    if (is_skinny_ && !others.empty()) draft_.add(copy, "prefetch", {source.name, others.back(), 8});
    others.insert(others.begin(), lanes);
    others.push_back(lanes + "_lane");
    if (along + 1 != cell.end()) draft_.reorder(copy, others);
  }

  Draft& draft_;
  const Target& target_;
  const Sketch& sketch_;
  Shape shape_;
  const LoopSketch& lanes_;
  const LoopSketch& rows_;
  int64_t vector_;
  double threads_;
  int64_t tile_rows_ = 1;
  int64_t tile_vectors_ = 1;
  int64_t block_lanes_ = 1;
  int64_t block_steps_ = 0;  // 0 if one block holds them all
  bool packs_ = false;
  bool is_skinny_ = false;
  bool streams_ = false;  // the rows run inside the tiles of lanes
  bool threads_take_blocks_ = false;
  std::string tile_;  // the innermost loop outside a tile
};

}  // namespace

bool is_contraction(const Sketch& sketch, size_t from) { return shape_of(sketch, from).has_value(); }

bool schedule_contraction(Draft& draft, Sketch& sketch) {
  // A loop that only repeats the statement, such as time, stays outside.
  for (size_t from = draft.shared_depth(sketch); from < sketch.loops.size(); ++from) {
    const auto shape = shape_of(sketch, from);
    if (!shape) return false;
    // The model counts a multiply-add as work and loads; in a tile it is one instruction.
    const bool may_thread = draft.is_worth_threads(sketch.points(from) * 1.6) && !draft.is_threaded(sketch);
    Contraction contraction(draft, sketch, *shape, may_thread);
    for (const bool with_copies : {draft.caution < 2, false}) {
      if (!draft.attempt_on(sketch, from, [&] { contraction.write(with_copies); })) continue;
      sketch.is_scheduled = true;
      contraction.add_epilogue();
      return true;
    }
    if (from >= sketch.statement->outer) break;
  }
  return false;
}

}  // namespace plait
