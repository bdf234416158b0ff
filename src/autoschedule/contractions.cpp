#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/rules.h"
#include "ir/index.h"
#include "lower/dot_products.h"

namespace plait {
namespace {

using Names = std::vector<std::string>;

constexpr double kLatency = 4;
// Up to this many rows, packing would cost about as much as the arithmetic.
constexpr double kFewRows = 8;
constexpr int64_t kLargestSquare = 8;

double rounded_up(double value, double unit) { return std::ceil(value / unit) * unit; }

// The size of even blocks of whole units, no larger than about `most`, whose number is a multiple of `multiple`.
int64_t block_size(double extent, double unit, double most, double multiple) {
  const double blocks = rounded_up(std::max(extent / std::max(most, unit), 1.0), multiple);
  const double even = rounded_up(extent / blocks, unit);
  // Rounding up to whole units can lose a block, and leave a thread idle at the end.
  const auto longest_share = [&](double size) { return std::ceil(std::ceil(extent / size) / multiple) * size; };
  for (const double size : {even + unit, even - unit}) {
    if (multiple > 1 && size > 0 && size <= 1.4 * most && size >= most / 2 &&
        longest_share(size) < 0.95 * longest_share(even))
      return static_cast<int64_t>(size);
  }
  return static_cast<int64_t>(even);
}

class Contraction {
 public:
  // Inside a block of rows, `outer` is where panels that serve all blocks are packed.
  Contraction(Draft& draft, const Sketch& sketch, ContractionShape shape, bool may_thread,
              std::optional<Place> outer = {})
      : draft_(draft),
        target_(draft.target),
        sketch_(sketch),
        shape_(std::move(shape)),
        lanes_(sketch.loops[shape_.lanes]),
        rows_(sketch.loops[shape_.rows]),
        last_step_(sketch.loops[shape_.steps.back()]),
        outer_(std::move(outer)),
        product_(narrow_product(sketch.value, sketch.statement->target(), target_)),
        group_(product_ && last_step_.trips >= product_->group() ? product_->group() : 1),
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
    order.insert(order.end(), {rows_.name, lanes_.name});
    if (group_ > 1) {
      order.push_back(draft_.fresh(last_step_.name + "_dot"));
      draft_.add(stage, "split", {last_step_.name, last_step_.name, order.back(), group_});
      draft_.add(stage, "unroll", {order.back()});
    }
    draft_.reorder(stage, order);
    for (const Expr& panel : with_copies&& packs_ ? shape_.panels : Exprs()) pack(panel, packing_level);
    if (with_copies && !outer_ && shape_.batches.empty() && lanes_.trips >= 256) pack_rows(row_tile);
    const std::string tile = draft_.fresh(stage + "_tile");
    if (with_copies) draft_.add(stage, "cache_write", {tile, tile_});
    // The next tile's cells are far apart, and are needed at its very start.
    const std::string& result = sketch_.statement->buffer;
    if (with_copies && block_steps_ > 0 && !streams_ && !sketch_.is_let && !is_turned() && plain_name(result) == result)
      draft_.add(stage, "prefetch", {result, tile_, 1});
    if (with_copies && !streams_) prefetch_rows(row_tile);
    draft_.add(stage, "vectorize", {lanes_.name});
    draft_.add(stage, "unroll", {rows_.name});
    const int64_t copies = last_step_.trips >= 16.0 * group_ ? (group_ > 1 ? 2 : is_skinny_ && streams_ ? 8 : 4) : 1;
    const int64_t unrolled = draft_.choose(stage + ".unroll", {copies, 1, 2, 4, 8});
    if (unrolled > 1) draft_.add(stage, "unroll", {last_step_.name, unrolled});
    if (!parallel.empty()) draft_.add(stage, "parallel", {parallel});
    if (with_copies) draft_.add(tile, "store_in", {"register"});
    if (!is_turned()) return;
    const Names& dimensions = draft_.problem.algorithm.buffers.at(result).dimensions;
    Names numbered;
    for (size_t d = 0; d < dimensions.size(); ++d) numbered.push_back(fmt::format("d{}", d));
    if (with_copies) put_lanes_last(tile, numbered);
    if (has_epilogue()) put_lanes_last(stage, dimensions);
  }

  // The one stage that reads the result, cell for cell, runs in the tile that finishes it.
  void add_epilogue() {
    if (!has_epilogue()) return;
    Sketch& reader = *draft_.readers_of(sketch_)[0];
    reader.is_scheduled = draft_.attempt([&] {
      const std::string& lanes = reader.loops[shape_.lane_dimension].name;
      draft_.add(reader.name, "compute_at", {sketch_.name, tile_});
      draft_.add(reader.name, "vectorize", {lanes, is_turned() ? vector_ : tile_vectors_ * vector_});
      if (!is_turned()) return;
      // Neighbouring columns are turned in registers.
      const std::string& last = reader.loops.back().name;
      Names order;
      for (const LoopSketch& loop : reader.loops) order.push_back(loop.name);
      if (shape_.rows + 1 == reader.loops.size()) {
        draft_.add(reader.name, "unroll", {last, tile_rows_});
        order.push_back(last + "_copy");
      }
      order.push_back(lanes + "_lane");
      draft_.reorder(reader.name, order);
    });
  }

 private:
  [[nodiscard]] bool is_turned() const { return shape_.lane_dimension + 1 != sketch_.statement->indices.size(); }

  void put_lanes_last(const std::string& buffer, Names dimensions) {
    const auto lanes = dimensions.begin() + static_cast<ptrdiff_t>(shape_.lane_dimension);
    std::rotate(lanes, lanes + 1, dimensions.end());
    draft_.add(buffer, "reorder_storage", {dimensions.begin(), dimensions.end()});
  }

  [[nodiscard]] bool has_epilogue() const {
    if (!sketch_.is_let || outer_ || draft_.caution > 0) return false;
    const std::vector<Sketch*> readers = draft_.readers_of(sketch_);
    if (readers.size() != 1) return false;
    const Sketch& reader = *readers[0];
    const Exprs point = variables_of(reader.statement->loops);
    const auto is_elsewhere = [&](const Expr& read) {
      const Buffer& source = draft_.problem.algorithm.buffers.at(read->name);
      if (source.name == sketch_.statement->buffer) return indices_of(read) != point;
      const auto is_later = [&](const Sketch& other) {
        return other.statement->buffer == source.name && other.statement->order > sketch_.statement->order;
      };
      return std::ranges::any_of(draft_.sketches, is_later);
    };
    return reader.is_named && !reader.is_scheduled && !reader.updates && reader.statement->outer == 0 &&
           point.size() == sketch_.statement->indices.size() && sketch_.statement->outer == 0 &&
           std::ranges::none_of(reader.loads, is_elsewhere);
  }

  [[nodiscard]] Names names_of(const std::vector<size_t>& positions) const {
    Names names;
    for (const size_t i : positions) names.push_back(sketch_.loops[i].name);
    return names;
  }

  [[nodiscard]] double product_of(std::span<const size_t> positions) const { return trips_of(sketch_, positions); }

  // The tile that takes the fewest cycles over the whole result, counting the padding of partial tiles.
  void choose_tile() {
    std::vector<std::pair<double, int64_t>> tiles;
    const auto panels = static_cast<int64_t>(shape_.panels.size());
    // Bytes that no one instruction can multiply need registers for their halves, or for the sum of one sign.
    const bool has_one_instruction =
        group_ < 4 || (has_byte_dots(target_) && product_->left.scalar() != product_->right.scalar());
    const int64_t held = panels + (has_one_instruction ? 0 : 1);
    const int64_t spare = group_ > 1 && !has_byte_dots(target_) ? group_ : has_one_instruction ? 1 : 2;
    // Rows that are a run-time stride apart each take an address register.
    const bool has_strides = std::ranges::any_of(sketch_.loads, [&](const Expr& read) {
      return draft_.problem.algorithm.buffers.at(read->name).is_argument() &&
             stride_along(read, rows_.var) == Stride::Long;
    });
    const int64_t most_rows = has_strides ? 10 : 14;
    for (int64_t vectors = 1; vectors <= 4; ++vectors) {
      for (int64_t rows = 1; ((rows + held) * vectors) + spare <= target_.vector_registers && rows <= most_rows;
           ++rows) {
        const auto loads = static_cast<double>(rows + (vectors * panels));
        const double step =
            std::max({static_cast<double>((rows + held - panels) * vectors) / static_cast<double>(target_.fma_units),
                      loads / 2, kLatency * 1.15}) +
            (loads / 40);
        // Groups are packed quickest in whole registers of bytes.
        const double packing = group_ > 1 && vectors == 3 ? 1.1 : 1;
        tiles.emplace_back(step * packing * std::ceil(rows_.trips / static_cast<double>(rows)) *
                               std::ceil(lanes_.trips / static_cast<double>(vectors * vector_)),
                           (rows * 10) + vectors);
      }
    }
    std::ranges::sort(tiles);
    std::vector<int64_t> best;
    for (const auto& [cycles, tile] : std::span(tiles).first(8)) best.push_back(tile);
    const int64_t chosen = draft_.choose(sketch_.name + ".tile", best);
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
    // A block of rows reads narrow panels as they lie.
    const bool is_reused =
        outer_ ? lanes_.trips > 8.0 * static_cast<double>(vector_) : all_rows > kFewRows && (!is_small || group_ > 1);
    packs_ = draft_.choose(sketch_.name + ".pack", {!is_dense || is_reused ? 1 : 0, 0, 1}) != 0;
    // With few rows the panels come from memory once, and should be read along their length.
    const bool is_skinny =
        !outer_ && all_rows <= 4 * kFewRows && is_dense && panel_bytes > static_cast<double>(target_.l2_bytes);
    streams_ = draft_.choose(sketch_.name + ".stream", {outer_ || (is_skinny && !packs_) ? 1 : 0, 0, 1}) != 0;
    is_skinny_ = is_skinny;
    const double deep = static_cast<double>(target_.l1_bytes) / 16 / (group_ > 1 ? bytes : std::max(bytes, 4.0));
    const auto most_steps = static_cast<double>(
        draft_.choose(sketch_.name + ".depth",
                      {static_cast<int64_t>(is_skinny ? (packs_ ? deep / 2 : 8) : deep), 64, 128, 256, 512, 1024}));
    const bool fits = first.is_constant && first.trips * inner_steps <= most_steps * 1.4;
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
    if (threads_ > 1)
      threads_take_blocks_ = draft_.choose(sketch_.name + ".share_lanes", {threads_take_blocks_ ? 1 : 0, 0, 1}) != 0;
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
    const auto own_dimension = [&](const Expr& var) {
      const auto found = dimension_along(panel, var);
      return found && *found >= source.leading.size() ? fmt::format("d{}", *found - source.leading.size()) : "";
    };
    const std::string lanes = own_dimension(lanes_.var);
    const auto is_same_source = [&](const Expr& read) { return read->name == panel->name; };
    if (lanes.empty() || plain_name(source.name) != source.name || !std::ranges::all_of(indices_of(panel), is_affine))
      return;
    // In a product of an array with itself, only the reads that move with the lanes go to the copy.
    const bool is_alone = std::ranges::count_if(sketch_.loads, is_same_source) == 1;
    const std::string copy = draft_.fresh(source.name + "_packed");
    const int64_t width = tile_vectors_ * vector_;
    std::vector<Directive::Value> arguments = {source.name, copy, level};
    if (!is_alone) arguments.emplace_back(lanes_.name);
    draft_.add(sketch_.name, "cache_read", arguments);
    if (outer_)
      outer_->loop.empty() ? draft_.add(copy, "compute_root")
                           : draft_.add(copy, "compute_at", {outer_->stage, outer_->loop});
    draft_.add(copy, "split_storage", {lanes, "panel", "lane", width});
    const std::string grouped = group_ > 1 ? own_dimension(last_step_.var) : "";
    if (!grouped.empty()) draft_.add(copy, "split_storage", {grouped, grouped, "dot", group_});
    Names others;
    for (size_t d = 0; d < source.dimensions.size(); ++d) others.push_back(fmt::format("d{}", d));
    const std::string last = others.back();
    std::erase(others, lanes);
    std::vector<Directive::Value> layout = {"panel"};
    layout.insert(layout.end(), others.begin(), others.end());
    layout.emplace_back("lane");
    if (!grouped.empty()) layout.emplace_back("dot");
    draft_.add(copy, "reorder_storage", layout);
    if (is_skinny_ && !others.empty()) draft_.add(copy, "prefetch", {source.name, others.back(), 8});
    order_packing(copy, lanes, others, last, grouped);
  }

  // Each tile starts on new rows, which come from memory if their matrix is large.
  void prefetch_rows(const std::string& level) {
    for (const Expr& read : sketch_.loads) {
      const double bytes = rows_.trips * product_of(shape_.steps) * bytes_of(read.scalar());
      const auto is_same_source = [&](const Expr& other) { return other->name == read->name; };
      if (mentions(read, lanes_.var) || stride_along(read, last_step_.var) != Stride::Unit ||
          plain_name(read->name) != read->name || std::ranges::count_if(sketch_.loads, is_same_source) > 1 ||
          bytes <= static_cast<double>(target_.l2_bytes))
        continue;
      if (draft_.choose(sketch_.name + ".prefetch_rows", {0, 1}) != 0)
        draft_.add(sketch_.name, "prefetch", {read->name, level, 1});
    }
  }

  // Rows that lie side by side put each step on a cache line of its own, and those lines evict each other.
  void pack_rows(const std::string& level) {
    for (const Expr& read : sketch_.loads) {
      const Buffer& source = draft_.problem.algorithm.buffers.at(read->name);
      const bool is_across =
          source.rank() == 2 && dimension_along(read, rows_.var) == 1 && dimension_along(read, last_step_.var) == 0;
      if (!is_across || !source.is_timeless() || !source.leading.empty() || plain_name(source.name) != source.name ||
          last_step_.trips < 64 || draft_.choose(sketch_.name + ".pack_rows", {1, 0}) == 0)
        continue;
      const std::string copy = draft_.fresh(source.name + "_rows");
      draft_.add(sketch_.name, "cache_read", {source.name, copy, level, rows_.name});
      draft_.add(copy, "compute_root");
      draft_.add(copy, "split_storage", {"d1", "panel", "row", tile_rows_});
      draft_.add(copy, "reorder_storage", {"panel", "d0", "row"});
      draft_.add(copy, "vectorize", {"d1", tile_rows_});
      draft_.add(copy, "tile", {"d0", "d1", "steps", "panels", "d0", "d1", 16, 16});
      draft_.reorder(copy, {"d1", "d0"});
      if (threads_ > 1) draft_.add(copy, "parallel", {"steps"});
    }
  }

  // The copy's loops follow the source, whose `last` dimension is dense.
  void order_packing(const std::string& copy, const std::string& lanes, Names order, const std::string& last,
                     const std::string& grouped) {
    const int64_t square = std::min<int64_t>(vector_, kLargestSquare);
    if (lanes == last) {
      draft_.add(copy, "vectorize",
                 {lanes, (grouped.empty() ? tile_vectors_ : tile_vectors_ & -tile_vectors_) * vector_});
      if (grouped.empty()) return;
      draft_.add(copy, "unroll", {grouped, group_});
      order.insert(order.end(), {lanes, grouped + "_copy", lanes + "_lane"});
    } else if (last == grouped || (grouped.empty() && last_step_.trips >= 2.0 * static_cast<double>(square))) {
      // Squares are turned in registers; a group moves as one word.
      draft_.add(copy, "unroll", {lanes, square});
      draft_.add(copy, "vectorize", {last, last == grouped ? group_ : square});
      order.insert(order.begin(), lanes);
      order.insert(order.end(), {lanes + "_copy", last + "_lane"});
    } else {
      draft_.add(copy, "vectorize", {lanes, vector_});
      order.insert(order.begin(), lanes);
      order.push_back(lanes + "_lane");
    }
    draft_.reorder(copy, order);
  }

  Draft& draft_;
  const Target& target_;
  const Sketch& sketch_;
  ContractionShape shape_;
  const LoopSketch& lanes_;
  const LoopSketch& rows_;
  const LoopSketch& last_step_;
  std::optional<Place> outer_;
  std::optional<NarrowProduct> product_;
  int group_;  // the steps that one dot instruction takes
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

bool schedule_contraction_in_block(Draft& draft, const Sketch& sketch, size_t from, const Place& packing) {
  const auto shapes = contraction_shapes(sketch, from, draft.target);
  const auto shape = std::ranges::find(shapes, sketch.statement->indices.size() - 1, &ContractionShape::lane_dimension);
  if (shape != shapes.end()) Contraction(draft, sketch, *shape, false, packing).write(true);
  return shape != shapes.end();
}

bool schedule_contraction(Draft& draft, Sketch& sketch) {
  // A loop that only repeats the statement, such as time, stays outside.
  for (size_t from = draft.shared_depth(sketch); from < sketch.loops.size(); ++from) {
    const auto shapes = contraction_shapes(sketch, from, draft.target);
    if (shapes.empty()) return false;
    const bool is_second = shapes.size() > 1 && draft.choose(sketch.name + ".other_lanes", {0, 1}) != 0;
    // A vector multiply-add in a tile takes about as long as this many scalar steps elsewhere.
    const double vectors =
        sketch.points(from) * bytes_of(sketch.value.scalar()) / static_cast<double>(draft.target.vector_bytes);
    const bool may_thread = draft.is_worth_threads(vectors * 12.8) && !draft.is_threaded(sketch);
    Contraction contraction(draft, sketch, shapes[is_second ? 1 : 0], may_thread);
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
