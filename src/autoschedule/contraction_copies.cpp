// How a contraction's operands are packed, converted and fetched ahead.
#include <fmt/format.h>

#include <algorithm>

#include "autoschedule/contraction.h"

namespace plait {
namespace {

constexpr int64_t kLargestSquare = 8;

}  // namespace

// The size of a cell in a copy of what `read` reads.
int Contraction::copied_bytes(const Expr& read) const {
  return group_ == 2 ? 2 : bytes_of(conversions_.at(read).scalar());
}

bool Contraction::is_converted(const Expr& read) const {
  return conversions_.at(read) != read || copied_bytes(read) != bytes_of(read.scalar());
}

bool Contraction::is_only_read(const Expr& read) const { return sketch_.loads_of(read->name) == 1; }

// Whether loops of the text stand around the product and do not change `panel`, as time does not change weights.
bool Contraction::serves_every_iteration(const Expr& panel) const {
  const Statement& statement = *sketch_.statement;
  const Exprs& around = shape_.around;
  const size_t shared = around.size();
  const Buffer& source = draft_.problem.algorithm.buffers.at(panel->name);
  return shared > 0 && source.is_timeless() && source.leading.empty() && !mentions_any(panel, around) &&
         !mentions_any(inside(std::span(statement.loops).subspan(shared)), around) &&
         sketch_.points() > 2 * sketch_.points(shared);
}

// Stores a block of `panel` so that each tile reads it from start to end.
void Contraction::pack(const Expr& panel, const std::string& level) {
  const Buffer& source = draft_.problem.algorithm.buffers.at(panel->name);
  const std::string lanes = draft_.copy_dimension(panel, lanes_.var, shape_.around).value_or("");
  if (lanes.empty()) return;
  const std::string copy = draft_.fresh(source.name + "_packed");
  const int64_t width = tile_vectors_ * vector_;
  std::vector<Directive::Value> arguments = {source.name, copy, level};
  // In a product of an array with itself, only the reads that move with the lanes go to the copy.
  if (!is_only_read(panel)) arguments.emplace_back(lanes_.name);
  draft_.add(sketch_.name, "cache_read", arguments);
  const bool is_at_root = is_packed_ahead_ || (outer_ ? outer_->loop.empty() : serves_every_iteration(panel));
  if (is_at_root) draft_.add(copy, "compute_root");
  if (outer_ && !is_at_root) draft_.add(copy, "compute_at", {outer_->stage, outer_->loop});
  draft_.add(copy, "split_storage", {lanes, "panel", "lane", width});
  const std::string grouped =
      group_ > 1 ? draft_.copy_dimension(panel, last_step_.var, shape_.around).value_or("") : "";
  if (!grouped.empty()) draft_.add(copy, "split_storage", {grouped, grouped, "dot", group_});
  Names others;
  for (size_t d = 0; d < source.dimensions.size(); ++d) others.push_back(fmt::format("d{}", d));
  const std::string last = others.back();
  std::erase(others, lanes);
  // The steps read it in the order of their loops.
  Names stored = others;
  for (const size_t step : shape_.steps) {
    const auto dimension =
        std::ranges::find(stored, draft_.copy_dimension(panel, sketch_.loops[step].var, shape_.around));
    if (dimension != stored.end()) std::rotate(dimension, dimension + 1, stored.end());
  }
  std::vector<Directive::Value> layout = {"panel"};
  layout.insert(layout.end(), stored.begin(), stored.end());
  layout.emplace_back("lane");
  if (!grouped.empty()) layout.emplace_back("dot");
  draft_.add(copy, "reorder_storage", layout);
  if (is_skinny_ && !others.empty()) draft_.add(copy, "prefetch", {source.name, others.back(), 8});
  const std::string outermost = order_packing(source, copy, lanes, others, last, grouped);
  if (shares_panels() ||
      (is_at_root && draft_.is_worth_threads(draft_.problem.arrays.strides.at(source.name).back() * 4)))
    draft_.add(copy, "parallel", {outermost});
}

// A panel that is read where it lies, in more rows at once than the processor follows by itself.
void Contraction::prefetch_stream(const Expr& panel, const std::string& level) {
  if (!is_skinny_ || packs_ || !streams_ || block_steps_ <= 8 ||
      !draft_.copy_dimension(panel, lanes_.var, shape_.around))
    return;
  if (const int64_t distance = draft_.choose(sketch_.name + ".prefetch_panels", {2, 0, 1, 4}))
    draft_.add(sketch_.name, "prefetch", {panel->name, level, distance});
}

// The operand that runs along the rows, where `level` steps from one tile's rows to the next.
void Contraction::prepare_rows(const Expr& read, const std::string& level) {
  const auto rows = draft_.copy_dimension(read, rows_.var, shape_.around);
  const auto steps = draft_.copy_dimension(read, last_step_.var, shape_.around);
  if (mentions(read, lanes_.var) || !rows || !steps) return;
  if (stride_along(read, last_step_.var) != Stride::Unit) return pack_rows(read, level);
  if (streams_ || block_lanes_ < 2 * tile_vectors_ * vector_) return;
  // Each tile starts on new rows, which come from memory if their matrix is large.
  const double bytes = rows_.trips * product_of(shape_.steps) * bytes_of(read.scalar());
  const bool is_far = bytes > static_cast<double>(target_.l2_bytes) && is_only_read(read);
  if (is_converted(read) && last_step_.trips >= 16 && draft_.choose(sketch_.name + ".convert_rows", {1, 0}) != 0) {
    const std::string copy = draft_.fresh(read->name + "_rows");
    draft_.add(sketch_.name, "cache_read", {read->name, copy, level, rows_.name});
    draft_.add(copy, "vectorize", {*steps, target_.vector_bytes / std::min(copied_bytes(read), 4)});
  }
  if (is_far && draft_.choose(sketch_.name + ".prefetch_rows", {1, 0}) != 0)
    draft_.add(sketch_.name, "prefetch", {read->name, level, 1});
}

// Rows that lie side by side put each step on a cache line of its own, and those lines evict each other. A dot
// instruction cannot read them at all.
void Contraction::pack_rows(const Expr& read, const std::string& level) {
  const Buffer& source = draft_.problem.algorithm.buffers.at(read->name);
  if (!shape_.around.empty() || outer_ || !shape_.batches.empty() || lanes_.trips < (group_ > 1 ? 32 : 256) ||
      source.rank() != 2 || !source.is_timeless() || last_step_.trips < (group_ > 1 ? 16 : 64) ||
      draft_.choose(sketch_.name + ".pack_rows", {1, 0}) == 0)
    return;
  const std::string copy = draft_.fresh(source.name + "_rows");
  draft_.add(sketch_.name, "cache_read", {source.name, copy, level, rows_.name});
  draft_.add(copy, "compute_root");
  if (group_ > 1) {
    draft_.add(copy, "reorder_storage", {"d1", "d0"});
    draft_.add(copy, "vectorize", {"d1", 16});
    draft_.add(copy, "unroll", {"d0", 16});
    draft_.reorder(copy, {"d1", "d0", "d0_copy", "d1_lane"});
    if (threads_ > 1) draft_.add(copy, "parallel", {"d1"});
    return;
  }
  draft_.add(copy, "split_storage", {"d1", "panel", "row", tile_rows_});
  draft_.add(copy, "reorder_storage", {"panel", "d0", "row"});
  draft_.add(copy, "vectorize", {"d1", tile_rows_});
  draft_.add(copy, "tile", {"d0", "d1", "steps", "panels", "d0", "d1", 16, 16});
  draft_.reorder(copy, {"d1", "d0"});
  if (threads_ > 1) draft_.add(copy, "parallel", {"steps"});
}

// The copy's loops follow the source, whose `last` dimension is dense.
std::string Contraction::order_packing(const Buffer& source, const std::string& copy, const std::string& lanes,
                                       Names order, const std::string& last, const std::string& grouped) {
  const int64_t square = std::min<int64_t>(vector_, kLargestSquare);
  if (lanes == last) {
    draft_.add(copy, "vectorize",
               {lanes, (grouped.empty() ? tile_vectors_ : tile_vectors_ & -tile_vectors_) * vector_});
    if (grouped.empty()) return order.empty() ? lanes : order[0];
    draft_.add(copy, "unroll", {grouped, group_});
    order.insert(order.end(), {lanes, grouped + "_copy", lanes + "_lane"});
  } else if (const auto channels = source.extents.empty() ? std::nullopt : source.extents.back().integer();
             grouped.empty() && channels && *channels <= kShortLoop) {
    // Interleaved channels are taken apart in registers.
    draft_.add(copy, "vectorize", {lanes, vector_});
    draft_.add(copy, "unroll", {last});
    order.insert(order.end() - 1, lanes);
    order.push_back(lanes + "_lane");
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
  return order[0];
}

}  // namespace plait
