#include "autoschedule/contraction.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "autoschedule/grouper.h"
#include "autoschedule/ordered_sums.h"
#include "lower/copy_conversions.h"

namespace plait {
namespace {

constexpr double kMostRowsOfAPart = 640;
constexpr double kRowsThatHideLoads = 4;
// The cost is kinder to a product without packing than the processor is.
constexpr double kGainOverATile = 0.45;

}  // namespace

Contraction::Contraction(Draft& draft, const Sketch& sketch, ContractionShape shape, bool may_thread,
                         std::optional<Place> outer)
    : draft_(draft),
      target_(draft.target),
      sketch_(sketch),
      shape_(std::move(shape)),
      lanes_(sketch.loops[shape_.lanes]),
      rows_(rows_of(sketch, shape_)),
      last_step_(sketch.loops[shape_.steps.back()]),
      outer_(std::move(outer)),
      products_(narrow_products(sketch.value, sketch.statement->target(), sketch.statement->is_relaxed, target_)),
      conversions_(conversions_in(sketch.value, draft.problem.algorithm.signature)),
      is_packed_ahead_(are_panels_packed_ahead(sketch, shape_)),
      group_(group_of_products()),
      vector_(target_.vector_bytes / (is_half(sketch.value.scalar()) ? 4 : bytes_of(sketch.value.scalar()))),
      threads_(may_thread ? static_cast<double>(target_.threads) : 1) {
  for (auto& [read, converted] : conversions_) {
    const bool is_kept = is_packed_ahead_ && std::ranges::count(shape_.panels, read) > 0;
    if (is_kept || (group_ > 1 && is_float(converted.scalar()))) converted = read;
  }
  choose_tile();
  choose_blocks();
}

void Contraction::write(bool with_copies) {
  const std::string& stage = sketch_.name;
  const auto split = [&](const std::string& loop, const std::string& suffix, int64_t n) {
    const std::string outer = draft_.fresh(loop + suffix);
    draft_.add(stage, "split", {loop, outer, loop, n});
    return outer;
  };
  const std::string& first_step = sketch_.loops[shape_.steps[0]].name;
  const std::string block = split(lanes_.name, "c", block_lanes_);
  tile_ = split(lanes_.name, "o", tile_vectors_ * vector_);
  const bool has_rows = shape_.rows != kNoRows;
  const std::string row_tile = has_rows ? split(rows_.name, "o", tile_rows_) : tile_;
  Names order = names_of(shape_.batches);
  order.push_back(block);
  const std::string step_block = block_steps_ > 0 ? split(first_step, "o", block_steps_) : "";
  if (block_steps_ > 0 && !reads_straight()) order.push_back(step_block);
  const std::string packing_level = order.back();
  const size_t outside_tiles = order.size();
  const std::string lane_tile = tile_;
  if (streams_) order.push_back(tile_);
  if (block_steps_ > 0 && reads_straight()) order.push_back(step_block);
  for (const std::string& name : names_of(shape_.more_rows)) order.push_back(name);
  if (has_rows) order.push_back(row_tile);
  if (!streams_) order.push_back(tile_);
  tile_ = order.back();
  std::string parallel = loop_for_threads(order, outside_tiles);
  const bool fuses_rows = shares_panels() && !streams_ && !shape_.more_rows.empty();
  if (shares_panels()) parallel = fuses_rows || shape_.more_rows.empty() ? row_tile : parallel;
  if (const int64_t part = with_copies && !shares_panels() ? part_with_own_panels(parallel, row_tile) : 0) {
    parallel = split(parallel, "p", part);
    order.insert(order.begin() + std::ssize(shape_.batches), parallel);
  }
  for (const std::string& name : names_of(shape_.steps)) order.push_back(name);
  if (has_rows) order.push_back(rows_.name);
  order.push_back(lanes_.name);
  if (group_ > 1) {
    order.push_back(draft_.fresh(last_step_.name + "_dot"));
    draft_.add(stage, "split", {last_step_.name, last_step_.name, order.back(), group_});
    draft_.add(stage, "unroll", {order.back()});
  }
  draft_.reorder(stage, order);
  for (const size_t i :
       std::views::reverse(std::span(shape_.more_rows).first(fuses_rows ? shape_.more_rows.size() : 0)))
    draft_.add(stage, "fuse", {sketch_.loops[i].name, row_tile, row_tile});
  std::set<std::string> packed;
  for (const Expr& panel : with_copies&& packs_ ? shape_.panels : Exprs()) {
    if (packed.insert(panel->name).second) pack(panel, packing_level);
  }
  for (const Expr& read : with_copies ? sketch_.loads : Exprs()) prepare_rows(read, row_tile);
  const std::string tile = draft_.fresh(stage + "_tile");
  if (with_copies) draft_.add(stage, "cache_write", {tile, tile_});
  // The next rows' cells are far apart, and are needed at the very start of their tiles.
  const std::string& result = sketch_.statement->buffer;
  if (with_copies && block_steps_ > 0 && !streams_ && !sketch_.is_let && !is_turned() && plain_name(result) == result)
    draft_.add(stage, "prefetch", {result, row_tile, 1});
  const int64_t copies = last_step_.trips >= 16.0 * group_ && !sketch_.statement->value.is(Op::Tree)
                             ? (group_ > 1               ? 2
                                : is_skinny_ && streams_ ? 8
                                                         : 4)
                             : 1;
  const int64_t unrolled = draft_.choose(stage + ".unroll", {copies, 1, 2, 4, 8});
  for (const Expr& panel : with_copies ? shape_.panels : Exprs()) prefetch_stream(panel, lane_tile);
  draft_.add(stage, "vectorize", {lanes_.name});
  if (has_rows) draft_.add(stage, "unroll", {rows_.name});
  if (unrolled > 1) draft_.add(stage, "unroll", {last_step_.name, unrolled});
  if (unrolled == 1 && has_window()) draft_.add(stage, "unroll", {last_step_.name});
  if (!parallel.empty()) draft_.add(stage, "parallel", {parallel});
  if (with_copies) draft_.add(tile, "store_in", {"register"});
  if (!is_turned()) return;
  const Names& dimensions = draft_.problem.algorithm.buffers.at(result).dimensions;
  Names numbered;
  for (size_t d = 0; d < dimensions.size(); ++d) numbered.push_back(fmt::format("d{}", d));
  if (with_copies) put_lanes_last(tile, numbered);
  if (has_epilogue()) put_lanes_last(stage, dimensions);
}

void Contraction::add_epilogue() {
  if (!has_epilogue()) return;
  Sketch& reader = *draft_.readers_of(sketch_)[0];
  const auto write = [&] {
    const std::string& lanes = reader.loops[shape_.lane_dimension].name;
    draft_.add(reader.name, "compute_at", {sketch_.name, tile_});
    if (block_steps_ == 0) draft_.add(sketch_.name, "store_at", {sketch_.name, tile_});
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
  };
  offer(draft_, {{}, {&reader}, write});
}

void Contraction::put_lanes_last(const std::string& buffer, Names dimensions) {
  const auto lanes =
      dimensions.end() - static_cast<ptrdiff_t>(sketch_.statement->indices.size() - shape_.lane_dimension);
  std::rotate(lanes, lanes + 1, dimensions.end());
  draft_.add(buffer, "reorder_storage", {dimensions.begin(), dimensions.end()});
}

bool Contraction::has_epilogue() const {
  if (!sketch_.is_let || sketch_.is_known_ahead() || outer_ || !is_wanted(draft_, {})) return false;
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
  return reader.is_named && reader.siblings.empty() && !reader.is_scheduled && !reader.updates &&
         reader.statement->outer == sketch_.statement->outer && point.size() == sketch_.statement->indices.size() &&
         draft_.shared_depth(reader) == reader.statement->outer && std::ranges::none_of(reader.loads, is_elsewhere);
}

Contraction::Names Contraction::names_of(const std::vector<size_t>& positions) const {
  Names names;
  for (const size_t i : positions) names.push_back(sketch_.loops[i].name);
  return names;
}

// Many threads that share out rows read one copy of the panels, which they also pack together.
bool Contraction::shares_panels() const {
  const auto is_long = [&](size_t i) { return is_even_share(sketch_.loops[i].trips, threads_); };
  return threads_ > kFewThreads && !threads_take_blocks_ && std::ranges::none_of(shape_.batches, is_long);
}

std::string Contraction::loop_for_threads(const Names& order, size_t outside_tiles) {
  if (threads_ == 1) return "";
  if (threads_take_blocks_) return order[shape_.batches.size()];
  // Threads that took neighbouring elements would write to the same lines.
  const auto is_long = [&](size_t i) {
    return sketch_.loops[i].trips >= threads_ && !mentions(sketch_.statement->indices.back(), sketch_.loops[i].var);
  };
  if (const auto batch = std::ranges::find_if(shape_.batches, is_long); batch != shape_.batches.end())
    return sketch_.loops[*batch].name;
  const auto rows = std::ranges::find_if(shape_.more_rows, is_long);
  return rows != shape_.more_rows.end() ? sketch_.loops[*rows].name
                                        : order[outside_tiles + (streams_ ? 0 : shape_.more_rows.size())];
}

// If the threads share out rows, each may as well pack its own panels: that takes no longer than waiting for one thread
// to do it, and no line passes between cores. Returns the iterations of `parallel` in one thread's part, or 0.
int64_t Contraction::part_with_own_panels(const std::string& parallel, const std::string& row_tile) {
  const auto more = std::ranges::find(shape_.more_rows, parallel, [&](size_t i) { return sketch_.loops[i].name; });
  if (!packs_ || is_packed_ahead_ || (parallel != row_tile && more == shape_.more_rows.end()) ||
      !std::ranges::all_of(sketch_.loops, &LoopSketch::is_constant))
    return 0;
  const double trips =
      parallel == row_tile ? std::ceil(rows_.trips / static_cast<double>(tile_rows_)) : sketch_.loops[*more].trips;
  // With many rows, packing hardly counts, and small pieces keep the threads even.
  const bool is_short = rows_.trips * product_of(shape_.more_rows) <= kMostRowsOfAPart * threads_;
  if (draft_.choose(sketch_.name + ".own_panels", {is_short ? 1 : 0, 0, 1}) == 0) return 0;
  return static_cast<int64_t>(std::ceil(trips / threads_));
}

bool schedule_contraction_in_block(Draft& draft, const Sketch& sketch, size_t from, const Place& packing,
                                   std::optional<size_t> lane_dimension) {
  const auto shapes = contraction_shapes(sketch, from, draft.target);
  const auto shape = std::ranges::find(shapes, lane_dimension.value_or(sketch.statement->indices.size() - 1),
                                       &ContractionShape::lane_dimension);
  if (shape != shapes.end()) Contraction(draft, sketch, *shape, false, packing).write(true);
  return shape != shapes.end();
}

bool schedule_contraction(Draft& draft, Sketch& sketch) {
  // A loop that only repeats the statement, such as time, stays outside.
  for (size_t from = draft.shared_depth(sketch); from < sketch.loops.size(); ++from) {
    const auto shapes = contraction_shapes(sketch, from, draft.target);
    if (shapes.empty()) return false;
    const bool is_packed = are_panels_packed_ahead(sketch, shapes[0]);
    const int64_t usual = !is_packed && as_row_sums(draft, sketch, from) ? 0 : 1;
    // The cost sees neither dot instructions, nor the conversions that lowering moves into copies, nor free copies.
    const bool is_converted =
        std::ranges::any_of(conversions_in(sketch.value, draft.problem.algorithm.signature),
                            [](const auto& entry) { return entry.first != entry.second; }) ||
        !narrow_products(sketch.value, sketch.statement->target(), sketch.statement->is_relaxed, draft.target).empty();
    const double gain = usual == 0 ? kLargeGain : is_converted || is_packed ? 0 : kGainOverATile;
    if (draft.choose(sketch.name + ".product", {usual, 1 - usual}, gain) == 0) return false;
    const bool is_second =
        shapes.size() > 1 && draft.choose(sketch.name + ".other_lanes", {0, 1}, is_packed ? 0 : kLargeGain) != 0;
    // A vector multiply-add in a tile takes about as long as this many scalar steps elsewhere.
    const double vectors =
        sketch.points(from) * bytes_of(sketch.value.scalar()) / static_cast<double>(draft.target.vector_bytes);
    // With few rows it waits for its panels instead, and threads bring their own caches for those.
    const double rows = rows_of(sketch, shapes[0]).trips * trips_of(sketch, shapes[0].more_rows);
    const double wait = is_packed ? std::max(kRowsThatHideLoads / rows, 1.0) : 1;
    const bool may_thread = draft.is_worth_threads(vectors * wait * 12.8) && !draft.is_threaded(sketch);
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
