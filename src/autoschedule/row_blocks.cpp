// Products whose results feed row-wise stages and further products, as in attention, run a block of rows at a time. The
// matrices between them then never leave the cache. So do stages around an ordered sum, which needs several rows at
// once.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/ordered_sums.h"
#include "autoschedule/rules.h"

namespace plait {
namespace {

// Blocks are whole register tiles of the usual heights.
constexpr int64_t kRowUnit = 24;
constexpr int64_t kSummedRows = 8;
constexpr double kUsableCache = 0.8;
constexpr double kRowsLikeAPanel = 256;

class RowBlocks {
 public:
  RowBlocks(Draft& draft, Sketch& root) : draft_(draft), root_(root), outer_(root.statement->outer) {}

  void run() {
    Exprs cell = root_.statement->indices;
    std::erase_if(cell, [&](const Expr& index) {
      return outer_ > 0 && !mentions_any(index, variables_of(std::span(root_.statement->loops).subspan(outer_)));
    });
    if (cell.empty() || outer_ + cell.size() != root_.statement->pure) return;
    // A row is the last long dimension, with any channels after it.
    const ptrdiff_t in_row = cell.size() > 2 && is_short(root_.loops[outer_ + cell.size() - 1]) ? 2
                             : cell.size() > 1                                                  ? 1
                                                                                                : 0;
    keys_[&root_] = {cell.begin(), cell.end() - in_row};
    std::set<std::string> sources = root_.sources;
    for (Sketch& let : std::views::reverse(std::span(draft_.sketches.data(), &root_))) {
      if (!let.is_let || !stands_alone(draft_, let) || let.statement->outer != outer_ ||
          std::ranges::none_of(sources, [&](const std::string& name) { return let.writes(name); }))
        continue;
      if (outer_ > 0 || !is_rewritten_later(draft_, let)) join(let);
      if (keys_.contains(&let)) sources.insert(let.sources.begin(), let.sources.end());
    }
    const auto row = row_key();
    if (!row) return;
    for (auto& [member, keys] : keys_) std::rotate(keys.begin() + *row, keys.begin() + *row + 1, keys.end());
    if (is_worth_it())
      offer(draft_, {{root_.name + ".blocks", has_products_ && !has_rows_in_lanes() ? kSlightGain : 0},
                     members(),
                     [this] { write(); }});
  }

  static bool stands_alone(const Draft& draft, const Sketch& sketch) {
    return sketch.is_open() && draft.shared_depth(sketch) == sketch.statement->outer;
  }

 private:
  [[nodiscard]] std::vector<Sketch*> members() const {
    std::vector<Sketch*> all;
    for (const auto& [member, keys] : std::views::reverse(keys_)) all.push_back(member);
    return all;
  }

  // A let joins if every read of it passes the reader's keys on as whole indices.
  void join(Sketch& let) {
    Exprs own;
    for (Sketch* reader : draft_.readers_of(let)) {
      if (!keys_.contains(reader)) return;
      for (const Read& each : reader->reads()) {
        const Expr& read = each.load;
        if (!let.writes(read->name)) continue;
        Exprs keys;
        for (const Expr& key : keys_.at(reader)) {
          const auto place = std::ranges::find(read->args, key);
          if (place == read->args.end()) return;
          keys.push_back(let.statement->indices[place - read->args.begin()]);
        }
        if (!own.empty() && own != keys) return;
        own = std::move(keys);
      }
    }
    if (!own.empty()) keys_[&let] = std::move(own);
  }

  [[nodiscard]] static const LoopSketch& loop_of(const Sketch& sketch, const Expr& var) {
    return *std::ranges::find(sketch.loops, var, &LoopSketch::var);
  }

  // The key along which every product reuses its panels, or has its lanes.
  [[nodiscard]] std::optional<ptrdiff_t> row_key() const {
    std::map<const Sketch*, ContractionShape> products;
    for (const auto& [member, keys] : keys_) {
      const auto is_loop = [&](const Expr& var) {
        return std::ranges::count(member->loops, var, &LoopSketch::var) == 1;
      };
      if (!std::ranges::all_of(keys, is_loop)) return std::nullopt;
      const auto shapes = contraction_shapes(*member, outer_, draft_.target);
      const auto upright =
          std::ranges::find(shapes, member->statement->indices.size() - 1, &ContractionShape::lane_dimension);
      if (!shapes.empty()) products.emplace(member, upright != shapes.end() ? *upright : shapes[0]);
    }
    for (size_t key = keys_.at(&root_).size(); key-- > 0;) {
      const auto reuses = [&](const auto& entry) {
        const auto product = products.find(entry.first);
        const auto is_key = [&](size_t loop) {
          return loop != kNoRows && entry.first->loops[loop].var == entry.second[key];
        };
        return product == products.end() || is_key(product->second.rows) || is_key(product->second.lanes);
      };
      if (std::ranges::all_of(keys_, reuses)) return key;
    }
    return std::nullopt;
  }

  // A lone product with a pointwise reader has an epilogue instead, and large panels need blocks of their own.
  bool is_worth_it() {
    const double rows = loop_of(root_, keys_.at(&root_).back()).trips;
    double all_rows = 1;
    for (const Expr& key : keys_.at(&root_)) all_rows *= loop_of(root_, key).trips;
    int reductions = 0;
    bool has_inner_product = false;
    bool has_ordered_sum = false;
    for (const Sketch* member : members()) {
      const auto bytes = static_cast<double>(bytes_of(member->value.scalar()));
      const bool is_product = !contraction_shapes(*member, outer_, draft_.target).empty();
      reductions += member->is_reduction() ? 1 : 0;
      has_inner_product = has_inner_product || (is_product && member != &root_);
      has_products_ = has_products_ || is_product;
      has_ordered_sum = has_ordered_sum || (member != &root_ && as_row_sums(draft_, *member, outer_));
      if (is_product) panel_bytes_ += bytes * member->points(outer_) / all_rows;
      double cells = 1;
      for (const LoopSketch& loop : std::span(member->loops).subspan(outer_)) cells *= loop.is_pure ? loop.trips : 1;
      if (member != &root_) row_bytes_ += bytes * cells / all_rows;
      work_ += member->work(outer_);
    }
    if (!has_products_) return has_ordered_sum && root_.loops.size() + keys_.size() > outer_ + 3;
    // However long attention's rows are, the alternative is to store all of them.
    return has_inner_product && reductions >= 2 && rows >= (has_rows_in_lanes() ? kShortLoop : kRowUnit) &&
           panel_bytes_ <= std::max(4 * static_cast<double>(draft_.target.l2_bytes), kRowsLikeAPanel * row_bytes_);
  }

  [[nodiscard]] bool has_rows_in_lanes(Sketch* member) const {
    return member->statement->indices.back() == keys_.at(member).back();
  }
  // Sums along a row then need no shuffles, and keep their order at no cost.
  [[nodiscard]] bool has_rows_in_lanes() const {
    return std::ranges::any_of(members(), [&](Sketch* member) {
      return has_rows_in_lanes(member) && !contraction_shapes(*member, outer_, draft_.target).empty();
    });
  }

  // Whole vectors, of which few are idle in the last block.
  [[nodiscard]] int64_t rows_in_lanes(const LoopSketch& rows) const {
    const int64_t vector = draft_.target.vector_bytes / bytes_of(root_.value.scalar());
    const auto time = [&](int64_t height) {
      const auto each = static_cast<double>(height);
      return std::ceil(rows.trips / each) * (each + (static_cast<double>(vector) / 4));
    };
    return std::ranges::min({4 * vector, 3 * vector, 2 * vector, vector}, {}, time);
  }

  // `member` with its keys outermost and one block of rows.
  [[nodiscard]] Sketch in_block(Sketch& member, int64_t height) const {
    const Exprs& keys = keys_.at(&member);
    Sketch block = member;
    std::ranges::stable_sort(std::span(block.loops).subspan(outer_), {},
                             [&](const LoopSketch& loop) { return std::ranges::find(keys, loop.var); });
    for (size_t i = 0; i < outer_ + keys.size(); ++i) block.loops[i].trips = 1;
    block.loops[outer_ + keys.size() - 1].trips = static_cast<double>(height);
    block.pieces = member.points() / block.points();
    return block;
  }

  void write() {
    const Exprs& keys = keys_.at(&root_);
    const size_t row = keys.size() - 1;
    const LoopSketch& rows = loop_of(root_, keys.back());
    // If the panels can stay in the cache beside a block, the block leaves them room.
    const auto l2_bytes = static_cast<double>(draft_.target.l2_bytes);
    const double beside = (kUsableCache * l2_bytes - panel_bytes_) / row_bytes_;
    const double fitting = std::min(l2_bytes / 2 / row_bytes_, beside >= kRowUnit ? beside : rows.trips);
    const auto units = static_cast<int64_t>(std::clamp(std::min(fitting, rows.trips / 4) / kRowUnit, 1.0, 4.0));
    const bool fits_l1 = 4 * kSummedRows * row_bytes_ <= static_cast<double>(draft_.target.l1_bytes);
    const int64_t height =
        has_rows_in_lanes() ? draft_.choose(root_.name + ".block_rows", {rows_in_lanes(rows), 32, 48, 64})
        : has_products_     ? draft_.choose(root_.name + ".block_rows", {units * kRowUnit, kRowUnit, 4 * kRowUnit})
                            : draft_.choose(root_.name + ".block_rows", {kSummedRows * (fits_l1 ? 2 : 1), 8, 16, 32});
    const std::string block = draft_.fresh(rows.name + "b");
    const auto threads = static_cast<double>(draft_.target.threads);
    const bool has_threads = !draft_.is_threaded(root_) && draft_.is_worth_threads(work_);
    const auto shares_evenly = [&](const Expr& key) {
      const double trips = loop_of(root_, key).trips;
      return key == keys.back()
                 ? threads <= kFewThreads || is_even_share(std::ceil(trips / static_cast<double>(height)), threads)
                 : trips >= 8 * threads || std::fmod(trips, threads) == 0;
    };
    // If no one loop has enough tasks, the threads take those of all.
    const auto shared = std::ranges::find_if(keys, shares_evenly);
    const size_t inside = has_threads && shared == keys.end() ? 0 : row;
    const Place packing{root_.name, inside > 0   ? loop_of(root_, keys[row - 1]).name
                                    : outer_ > 0 ? root_.loops[outer_ - 1].name
                                                 : ""};
    for (Sketch* member : members()) {
      Sketch sketch = in_block(*member, height);
      std::vector<std::string> order;
      for (const LoopSketch& loop : sketch.loops) order.push_back(loop.name);
      if (!std::ranges::equal(order, member->loops, {}, {}, &LoopSketch::name)) draft_.reorder(member->name, order);
      if (member == &root_) {
        draft_.add(root_.name, "split", {rows.name, block, rows.name, height});
      } else {
        draft_.add(member->name, "compute_at", {root_.name, block});
      }
      const bool takes_lanes = has_rows_in_lanes() && has_rows_in_lanes(member);
      if (schedule_contraction_in_block(draft_, sketch, outer_ + row, takes_lanes ? Place{root_.name, block} : packing))
        continue;
      if (!takes_lanes) {
        schedule_statement(draft_, sketch, outer_ + row, false);
        continue;
      }
      draft_.add(member->name, "vectorize", {order[outer_ + row], height});
      order.push_back(order[outer_ + row] + "_lane");
      draft_.reorder(member->name, {order.begin() + static_cast<ptrdiff_t>(outer_ + row), order.end()});
    }
    Sketch& heaviest = *std::ranges::max(members(), {}, [](const Sketch* member) { return member->work(); });
    if (!has_products_ && !heaviest.is_reduction())
      prefetch_rows(draft_, heaviest, loop_of(heaviest, keys_.at(&heaviest).back()), height);
    for (size_t key = row; key-- > inside;)
      draft_.add(root_.name, "fuse", {loop_of(root_, keys[key]).name, block, block});
    if (has_threads)
      draft_.add(root_.name, "parallel", {shared >= keys.end() - 1 ? block : loop_of(root_, *shared).name});
  }

  Draft& draft_;
  Sketch& root_;
  size_t outer_;                   // the loops of the text around all members
  std::map<Sketch*, Exprs> keys_;  // each member's loops that follow the root's; once the row is found, it is last
  double row_bytes_ = 0;
  double panel_bytes_ = 0;
  double work_ = 0;
  bool has_products_ = false;
};

}  // namespace

void fuse_by_row_blocks(Draft& draft) {
  for (Sketch& sketch : std::views::reverse(draft.sketches)) {
    if (RowBlocks::stands_alone(draft, sketch)) RowBlocks(draft, sketch).run();
  }
}

}  // namespace plait
