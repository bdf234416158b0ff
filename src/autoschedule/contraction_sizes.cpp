// How large a contraction's register tile and cache blocks are.
#include <algorithm>
#include <cmath>

#include "autoschedule/contraction.h"
#include "lower/pad_tiles.h"

namespace plait {
namespace {

constexpr double kLatency = 4;
// Two at best, but not for long beside two multiply-adds.
constexpr double kLoadsOfACycle = 1.5;
// A window is written out, and its copies need registers for what they share.
constexpr int64_t kRegistersOfAWindow = 4;
// Up to this many rows, packing would cost about as much as the arithmetic.
constexpr double kFewRows = 8;
constexpr double kShortestStream = 2048;  // in bytes
constexpr double kLongestWindow = 7;
// Packing a panel takes about as long as multiplying this many rows by it.
constexpr double kRowsOfAPacking = 24;
constexpr double kLongestLoosePanel = 384;
// To start a tile and to leave its loop, beside its loads and stores.
constexpr double kCyclesOfATile = 24;
// The cycles that each load adds where neither operand stays in L1.
constexpr double kWaitForL2 = 0.125;
constexpr double kPanelsOfARun = 8;
constexpr double kShareOfAPanel = 0.42;

double rounded_up(double value, double unit) { return std::ceil(value / unit) * unit; }

// A loop whose length is not known may well be longer than is typical.
double longest(const LoopSketch& loop) { return loop.trips * (loop.is_constant ? 1 : 4); }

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

// How much longer than an even share the busiest thread works, if they take whole blocks.
double unevenness(double extent, double block, double threads) {
  const double whole = std::floor(extent / block);
  const double rest = extent - (whole * block);
  const double most = (std::ceil(whole / threads) * block) + (std::fmod(whole, threads) == 0 ? rest : 0);
  return (most * threads / extent) - 1;
}

}  // namespace

// With no instruction for bytes, they are widened as they are packed, and go in pairs.
int Contraction::group_of_products() const {
  if (products_.empty() || last_step_.trips < products_[0].group() || sketch_.statement->value.is(Op::Tree)) return 1;
  const Instruction& row = *products_[0].instruction;
  const int64_t pays = row.cost < row.group() ? 1 : 0;
  if (draft_.choose(sketch_.name + ".instruction", {pays, 1 - pays}, 0) == 0) return 1;
  const bool is_reused = rows_.trips * product_of(shape_.more_rows) > 4 * kFewRows && lanes_.trips >= 32;
  // Only whole bytes can be widened as they are packed.
  const bool is_plain = products_.size() == 1 && products_[0].left.is(Op::Load) && products_[0].right.is(Op::Load);
  return is_reused && is_plain ? row.group() : products_[0].group();
}

// A loop over a filter's window is too short to pay for itself.
bool Contraction::has_window() const {
  return group_ == 1 && shape_.steps.size() > 1 && last_step_.is_constant && last_step_.trips > 1 &&
         last_step_.trips <= kLongestWindow;
}

// The tile that takes the fewest cycles over the whole result, counting the padding of partial tiles.
void Contraction::choose_tile() {
  std::vector<std::pair<double, int64_t>> tiles;
  const auto panels = static_cast<int64_t>(shape_.panels.size());
  // Bytes that no one instruction can multiply need registers for their halves.
  const bool has_one_instruction = group_ == 1 || group_ <= products_[0].instruction->group();
  const int64_t held = panels + (has_one_instruction ? 0 : 1);
  const int64_t spare = group_ > 1 && !(has_one_instruction && products_[0].instruction->accumulates) ? group_
                        : has_window() && target_.vector_registers > 16 ? kRegistersOfAWindow
                                                                        : 1;
  // Rows that are a run-time stride apart each take an address register.
  const bool has_strides = std::ranges::any_of(sketch_.loads, [&](const Expr& read) {
    return draft_.problem.algorithm.buffers.at(read->name).is_argument() &&
           stride_along(read, rows_.var) == Stride::Long;
  });
  // If the stride is a multiple of a page, they also share one set of L1.
  const auto collides = [&](const Expr& read) { return draft_.rows_collide(read) && mentions(read, rows_.var); };
  const int64_t most_rows = std::min<int64_t>(
      shape_.rows == kNoRows ? 1
      : has_strides          ? 10
                             : 14,
      std::ranges::any_of(sketch_.loads, collides) ? std::max<int64_t>(target_.l1_bytes / kCacheWayBytes - 2, 6) : 14);
  for (int64_t vectors = 1; vectors <= 4; ++vectors) {
    for (int64_t rows = 1; ((rows + held) * vectors) + spare <= target_.vector_registers && rows <= most_rows; ++rows) {
      const auto step = [&](int64_t height) {
        const auto loads = static_cast<double>(height + (vectors * panels));
        const auto products = static_cast<double>((height + held - panels) * vectors);
        return std::max({products / static_cast<double>(target_.fma_units), loads / kLoadsOfACycle, kLatency * 1.15}) +
               (loads / 40) +
               (outer_ || is_packed_ahead_ ? (kCyclesOfATile / product_of(shape_.steps)) + (loads * kWaitForL2) : 0);
      };
      const auto all_rows = static_cast<int64_t>(rows_.trips);
      // Where the length is not known, some of the last tile is idle.
      const double exact_tiles = rows_.trips / static_cast<double>(rows);
      // A model's rows, like a block's, are most often a round number like the typical one.
      const double tiles_down =
          rows_.is_constant || is_packed_ahead_ || outer_ ? std::ceil(exact_tiles) : exact_tiles + 0.25;
      const int64_t last = rows_.is_constant && deserves_short_tile(all_rows, rows) ? all_rows % rows : rows;
      // Groups are packed quickest in whole registers of bytes.
      const double packing = group_ > 1 && vectors == 3 ? 1.1 : 1;
      // Only the whole tiles fetch the next panel, so with few rows a short one leaves the memory idle.
      const double idle =
          is_packed_ahead_ && last != rows && rows_.trips * product_of(shape_.more_rows) <= 6 * kFewRows ? 2 : 1;
      tiles.emplace_back((((tiles_down - 1) * step(rows)) + (step(last) * idle)) * packing *
                             std::ceil(lanes_.trips / static_cast<double>(vectors * vector_)),
                         (rows * 10) + vectors);
    }
  }
  std::ranges::sort(tiles);
  std::vector<int64_t> best;
  for (const auto& [cycles, tile] : std::span(tiles).first(std::min<size_t>(tiles.size(), 8))) best.push_back(tile);
  const int64_t chosen = draft_.choose(sketch_.name + ".tile", best);
  tile_rows_ = chosen / 10;
  tile_vectors_ = chosen % 10;
}

// A block of the panels fills half of L2, and the rows of one tile stay in L1 while it is swept.
void Contraction::choose_blocks() {
  const double bytes = copied_bytes(shape_.panels[0]);
  const double all_rows = rows_.trips * product_of(shape_.more_rows);
  const double inner_steps = product_of(std::span(shape_.steps).subspan(1));
  const LoopSketch& first = sketch_.loops[shape_.steps[0]];
  const bool is_dense = std::ranges::all_of(
      shape_.panels, [&](const Expr& read) { return stride_along(read, lanes_.var) == Stride::Unit; });
  const double panel_bytes = first.trips * inner_steps * lanes_.trips * bytes;
  // In a small call the panels are large only if the rows are few.
  const bool is_small = lanes_.is_constant && first.is_constant
                            ? panel_bytes <= static_cast<double>(target_.l1_bytes)
                            : sketch_.points() < kUnpackedWork * kLeastParallelInstructions;
  // A block of rows reads narrow panels as they lie, unless they are long.
  const bool is_reused = outer_ ? lanes_.trips > 8.0 * static_cast<double>(vector_) || first.trips > kLongestLoosePanel
                                : all_rows > kFewRows && (!is_small || group_ > 1);
  // With few rows the panels come from memory once, and should be read along their length. Packing them would leave
  // the arithmetic idle meanwhile, so it is kept for those that it converts or groups.
  const bool is_plain = group_ == 1 && lanes_.trips * bytes >= kShortestStream &&
                        std::ranges::none_of(shape_.panels, [&](const Expr& read) { return is_converted(read); });
  const bool has_few_rows = all_rows <= (is_plain || is_packed_ahead_ ? 6 : 4) * kFewRows;
  const bool is_skinny =
      !outer_ && !is_packed_ahead_ && has_few_rows && is_dense && panel_bytes > static_cast<double>(target_.l2_bytes);
  const bool should_pack = is_packed_ahead_ || !is_dense || (is_reused && !(is_skinny && is_plain));
  packs_ = draft_.choose(sketch_.name + ".pack", {should_pack ? 1 : 0, 0, 1}) != 0;
  is_packed_ahead_ = is_packed_ahead_ && packs_;
  const bool should_stream = outer_ || (is_skinny && !packs_) || is_packed_ahead_;
  streams_ = draft_.choose(sketch_.name + ".stream", {should_stream ? 1 : 0, 0, 1}) != 0;
  is_skinny_ = is_skinny;
  const auto tile = static_cast<double>(tile_vectors_ * vector_);
  // Rows that only a tile or two reads need not stay in L1, and a deeper block loads and stores its cells less often.
  const double deep = longest(lanes_) <= 2 * tile && !is_skinny
                          ? static_cast<double>(target_.l2_bytes) / 2 / (rounded_up(lanes_.trips, tile) * bytes)
                          : static_cast<double>(target_.l1_bytes) / 16 / (group_ > 1 ? bytes : std::max(bytes, 4.0));
  // Each step of a block is one more stream from memory, and each block loads and stores the tile again.
  const bool waits_for_memory = all_rows <= 2 * kFewRows && 4 * panel_bytes > static_cast<double>(target_.l3_bytes);
  const double streamed = all_rows < kFewRows || !is_plain ? 8 : waits_for_memory ? 16 : 32;
  // A panel that is packed already stays in L2 beside the next one, which is on its way.
  const double usual_steps = reads_straight() ? static_cast<double>(target_.l2_bytes) * kShareOfAPanel / (tile * bytes)
                             : is_skinny      ? (packs_ ? deep / 2 : streamed)
                                              : deep;
  const auto most_steps = static_cast<double>(
      draft_.choose(sketch_.name + ".depth", {static_cast<int64_t>(usual_steps), 64, 128, 256, 512, 1024}));
  const double longest_inside = inner_steps > 1 ? inner_steps / last_step_.trips * longest(last_step_) : 1;
  // A tree_sum's partial sums last only as long as its tile.
  const bool fits =
      (first.is_constant && first.trips * longest_inside <= most_steps * 1.4) || sketch_.statement->value.is(Op::Tree);
  block_steps_ = fits ? 0 : block_size(longest(first), inner_steps > 1 ? 1 : 4, most_steps / longest_inside, 1);
  const double depth = (fits ? first.trips : static_cast<double>(block_steps_)) * longest_inside;
  const double room = static_cast<double>(target_.l2_bytes) /
                      static_cast<double>(draft_.choose(sketch_.name + ".l2_parts", {2, 4, 1})) / (depth * bytes);
  // Threads take blocks of lanes, each packing its own, unless there are too few to share out evenly.
  const bool has_batches =
      product_of(shape_.batches) >= 4 * threads_ || std::fmod(product_of(shape_.batches), threads_) == 0;
  threads_take_blocks_ =
      !has_batches &&
      (std::ceil(lanes_.trips / tile) >= 4 * threads_ || std::fmod(std::ceil(lanes_.trips / tile), threads_) == 0) &&
      (lanes_.trips * 8 >= all_rows || lanes_.trips >= room * threads_ || reads_straight());
  if (is_small && !lanes_.is_constant && !is_packed_ahead_) threads_take_blocks_ = false;
  // Sharing out rows instead makes each thread pack every panel, which may still be the lesser loss.
  if (threads_take_blocks_ && packs_ && !reads_straight() && lanes_.is_constant && rows_.is_constant) {
    const auto block = static_cast<double>(block_size(lanes_.trips, tile, room, threads_));
    threads_take_blocks_ =
        unevenness(rounded_up(lanes_.trips, tile), block, threads_) <= kRowsOfAPacking * (threads_ - 1) / all_rows;
  }
  if (threads_ > 1)
    threads_take_blocks_ = draft_.choose(sketch_.name + ".share_lanes", {threads_take_blocks_ ? 1 : 0, 0, 1}) != 0;
  // Each thread then takes a run of panels, and helps with the others' once it is done.
  if (reads_straight() && threads_take_blocks_ && lanes_.trips >= kPanelsOfARun * threads_ * tile) {
    block_lanes_ = static_cast<int64_t>(tile);
    return;
  }
  block_lanes_ = block_size(threads_take_blocks_ && threads_ > 1 ? lanes_.trips : longest(lanes_), tile,
                            streams_ ? std::min(room, 2048.0) : room, threads_take_blocks_ ? threads_ : 1);
}

}  // namespace plait
